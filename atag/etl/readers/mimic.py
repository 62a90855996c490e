"""MIMIC-CXR and MIMIC-CXR-JPG as downloaded, or R2Gen's annotation.json for them."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from atag.console import logger
from atag.errors import AtagError
from atag.etl.readers.dates import parse_date, with_time
from atag.etl.readers.images import index_images
from atag.etl.readers.r2gen import read_entries
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Study, StudyOrOmission, parse_split, report_text
from atag.io.archives import File, names_under, walk
from atag.io.tables import read_rows
from atag.types import Split, View, parse_view

_REPORT = re.compile(r"(?:^|/)p(?P<patient>\d+)/s(?P<study>\d+)\.txt$")
_IMAGE = re.compile(r"/p\d+/s(?P<study>\d+)/(?P<image>[^/]+)$")
_TABLE = r"mimic-cxr-[\d.]+-{}\.(csv(\.gz|\.zip)?|xlsx|parquet)"


def read_mimic(source: Source) -> Iterator[StudyOrOmission]:
    path = Path(source.path)
    if path.is_dir():
        archive = source.find(r"mimic-cxr-reports\.zip")
        if archive or not any(_REPORT.search(f"{path}/{name}") for name in names_under(path)):
            path = archive or source.find(r"annotation\.json(\.gz)?") or path
    files = index_images(source, _IMAGE)
    views, dates = _metadata(source)

    def images(study: str) -> tuple[Image, ...]:
        return tuple(Image(path, views.get(name)) for name, path in files.get(study, {}).items())

    is_r2gen = path.is_file() and File.at(path).suffix == ".json"
    for study in _r2gen_studies(path) if is_r2gen else _official_studies(path, source):
        if isinstance(study, Study):
            date = parse_date(dates.get(study.id, ""))
            study = replace(study, images=images(study.id), date=date, patient_column="subject_id")
        yield study


def _official_studies(path: Path, source: Source) -> Iterator[StudyOrOmission]:
    splits = _official_splits(source)
    seen = set()
    is_tree = path.is_dir()  # which may itself be a patient's folder
    for file in walk(path):
        match = _REPORT.search(file.location if is_tree else file.name)
        if match is None:
            continue
        study = match["study"]
        seen.add(study)
        if splits and study not in splits:
            yield Omission(study, "not in the official split")
        elif isinstance(text := report_text(file, study), Omission):
            yield text
        else:
            yield Study(study, text, match["patient"], splits.get(study))
    if not seen:
        raise AtagError(
            f"{source.path} has no MIMIC-CXR reports, which MIMIC-CXR-JPG does not include. "
            "Put mimic-cxr-reports.zip there, or give it as --source with the JPG folder as "
            "--images."
        )
    if not splits:
        logger.warning(
            "Found no mimic-cxr-2.0.0-split.csv.gz, so the split is not the official one."
        )
    yield from (Omission(study, "no report file") for study in splits if study not in seen)


def _r2gen_studies(path: Path) -> Iterator[Study]:
    seen = set()
    for split, entry in read_entries(path):
        if (entry.study, split) not in seen:  # each image repeats its study's report
            seen.add((entry.study, split))
            yield Study(entry.study, entry.report, str(entry.subject_id), split)


def _official_splits(source: Source) -> dict[str, Split | None]:
    table = source.find(_TABLE.format("split"), with_images=True)
    rows = read_rows(table, ["study_id", "split"]) if table else ()
    return {row["study_id"]: parse_split(row["split"], str(table)) for row in rows}


def _metadata(source: Source) -> tuple[dict[str, View | None], dict[str, str]]:
    """Each image's view, and each study's date: that of its first image."""
    table = source.find(_TABLE.format("metadata"), with_images=True)
    coded = "ViewCodeSequence_CodeMeaning"  # often there when ViewPosition is empty
    optional = [coded, "study_id", "StudyDate", "StudyTime"]
    views, dates = {}, dict[str, str]()
    for row in read_rows(table, ["dicom_id", "ViewPosition"], optional) if table else ():
        views[row["dicom_id"]] = parse_view(row["ViewPosition"] or row[coded])
        if source.date_column != "none" and (date := with_time(row["StudyDate"], row["StudyTime"])):
            dates[row["study_id"]] = min(date, dates.get(row["study_id"], date))
    return views, dates
