"""CheXpert Plus: one table with a row for each image."""

import re
from collections.abc import Iterator
from pathlib import Path

from atag.errors import AtagError
from atag.etl.readers.images import index_images
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Study, StudyOrOmission, parse_split
from atag.io.tables import Record, read_numbered_rows
from atag.types import parse_view

_IMAGE = re.compile(r"(?P<study>patient\d+/study\d+)/(?P<image>view\d+_[a-z]+)")
_SECTIONS = ("section_findings", "section_impression")
_HISTORY = ("section_clinical_history", "section_history")


def read_chexpert_plus(source: Source) -> Iterator[StudyOrOmission]:
    table = Path(source.path)
    if table.is_dir():
        table = source.find(r"df_chexpert_plus.*\.(csv(\.gz|\.zip)?|xlsx|parquet)") or table
    if table.is_dir():
        raise AtagError(f"{table} has no df_chexpert_plus_240401.csv. Give that file as --source.")
    files = index_images(source, _IMAGE)

    # A study's rows are scattered, and their copies of the report can differ: take the fullest.
    fullest: dict[str, tuple[int, int]] = {}
    for number, study, row in _rows(table):
        rank = (sum(len(row[name]) for name in _SECTIONS) or min(len(row["report"]), 1), -number)
        fullest[study] = max(rank, fullest.get(study, rank))

    for number, study, row in _rows(table):
        if not study:
            yield Omission(f"row {number}", "no study in path_to_image", failed=True)
        elif fullest[study][1] == -number:
            sections = row["section_findings"], row["section_impression"]
            yield Study(
                study,
                Study.text_of(*sections) or row["report"],
                patient=study.partition("/")[0],
                split=parse_split(row["split"], f"{table}, row {number}"),
                images=tuple(
                    Image(path, parse_view(name.partition("_")[2]))
                    for name, path in files.get(study, {}).items()
                ),
                sections=sections if any(sections) else None,
                indication=" ".join(" ".join(row[name] for name in _HISTORY).split()),
                patient_column="path_to_image",
            )


def _rows(table: Path) -> Iterator[tuple[int, str, Record]]:
    rows = read_numbered_rows(
        table, ["path_to_image"], ["split", *_HISTORY], any_of=[*_SECTIONS, "report"]
    )
    for number, row in rows:
        match = _IMAGE.search(row["path_to_image"])
        yield number, match["study"] if match else "", row
