"""A source's studies, whatever its layout."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from atag.errors import AtagError, redact_id
from atag.etl.readers.chexpert_plus import read_chexpert_plus
from atag.etl.readers.hospital import read_hospital
from atag.etl.readers.iu import read_iu
from atag.etl.readers.mimic import read_mimic
from atag.etl.readers.r2gen import read_entries
from atag.etl.readers.source import Layout, Source
from atag.etl.readers.study import REPORT_LIMIT, Omission, StudyOrOmission, parse_split, too_long
from atag.io.archives import File
from atag.io.tables import Frame, read_numbered_rows
from atag.kg.ontology.lexicon import Lexicon
from atag.types import Split

READERS: dict[Layout, Callable[[Source], Iterator[StudyOrOmission]]] = {
    "iu": read_iu,
    "mimic": read_mimic,
    "chexpert-plus": read_chexpert_plus,
    "table": read_hospital,
}


def read_source(
    source: Source, lexicon: Lexicon | None = None, frame: Frame | None = None
) -> Iterator[StudyOrOmission]:
    """Stream the studies, and what was left out. With a split file, only those that it lists."""
    splits = read_splits(Path(source.split_file)) if source.split_file else None
    for study in READERS[source.layout](source) if frame is None else read_hospital(source, frame):
        if isinstance(study, Omission):
            yield study
        elif len(study.text) > REPORT_LIMIT:
            yield too_long(study.id)
        elif splits is None:
            yield study
        elif split := splits.get(study.id):
            yield replace(study, split=split)
        else:
            yield Omission(study.id, "not in the split file")


def read_splits(path: Path) -> dict[str, Split | None]:
    """Each study's split, from a table of `id,split` or from R2Gen's annotation.json."""
    if File.at(path).suffix == ".json":
        return {entry.study: split for split, entry in read_entries(path)}
    splits: dict[str, Split | None] = {}
    for number, row in read_numbered_rows(path, ["id", "split"]):
        split = parse_split(row["split"], f"{path}, row {number}")
        if splits.setdefault(row["id"], split) != split:
            raise AtagError(
                f"{path}, row {number} gives {redact_id(row['id'])!r} a second split. Keep one."
            )
    return splits
