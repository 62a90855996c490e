"""A hospital's own table or folder, with optional patients, splits and images."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from atag.errors import AtagError
from atag.etl.readers.reports import scan_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Report, Study, StudyOrOmission, parse_split
from atag.io.archives import names_under
from atag.io.tables import Frame, Record
from atag.types import IMAGE_SUFFIXES, View, parse_view

_PATIENT_COLUMNS = ("patient", "patient_id", "subject_id", "subject", "mrn")
_IMAGE_COLUMNS: dict[str, View | None] = {
    "frontal": "frontal",
    "lateral": "lateral",
    **dict.fromkeys(["image", "images", "image_path"]),
}


def read_hospital(source: Source, frame: Frame | None = None) -> Iterator[StudyOrOmission]:
    others = [source.patient_column] if source.patient_column else [*_PATIENT_COLUMNS]
    others += [*_IMAGE_COLUMNS, "view", "split"]
    root = source.image_root
    # Ids must not be row numbers here, since they have to outlast the table.
    id_column = source.id_column or "id"
    path, text_column = source.path if frame is None else frame, source.text_column
    for report in scan_reports(path, id_column, text_column, others, join_rows=source.join_rows):
        if isinstance(report, Omission):
            yield report
        elif report.cells is None:
            yield Study(report.id, report.text, images=_images_beside(report, root))
        else:
            yield from _row(report, report.cells, source, root)


def _row(report: Report, cells: Record, source: Source, root: Path) -> Iterator[StudyOrOmission]:
    images: dict[str, Image] = {}
    for name, view in _named_images(cells):
        # Paths start at the table's own folder, unless the user has named another.
        folder = root if source.images else root / os.path.dirname(report.name)  # noqa: PTH120
        paths = _files_at(os.path.normpath(folder / name.replace("\\", "/")))
        if not paths:
            yield Omission(report.id, "file not found", name, "image", failed=True)
        for path in paths:
            images.setdefault(path, Image(path, view))
    yield Study(
        report.id,
        report.text,
        patient=_patient(report, cells, source.patient_column),
        split=parse_split(cells["split"], report.place),
        images=tuple(images.values()),
        sections=report.sections,
    )


def _patient(report: Report, cells: Record, column: str) -> str:
    for name in [column] if column else _PATIENT_COLUMNS:
        if name in cells.columns:
            return cells[name] or f"unknown:{report.id}"  # the bare id may be another patient's
    if column:
        raise AtagError(f"{report.location} has no column {column!r}. Check --patient-column.")
    return ""


def _named_images(cells: Record) -> Iterator[tuple[str, View | None]]:
    for column, view in _IMAGE_COLUMNS.items():
        if cells[column]:
            names = [name.strip() for name in re.split("[;|]", cells[column]) if name.strip()]
            stated = parse_view(cells["view"]) if len(names) == 1 else None
            yield from ((name, view or stated) for name in names)


def _files_at(location: str) -> list[str]:
    """The image, or those in the folder. DICOM files often have no suffix, or a UID for a name."""
    if os.path.isdir(location):  # noqa: PTH112 (Path raises on a name that is too long)
        return [
            f"{location}/{name}"
            for name in names_under(Path(location))
            if name.lower().endswith(IMAGE_SUFFIXES)
            or (not Path(name).suffix.lstrip(".0123456789") and Path(name).name != "DICOMDIR")
        ]
    return [location] if os.path.isfile(location) else []  # noqa: PTH113


def _images_beside(report: Report, root: Path) -> tuple[Image, ...]:
    """A text file's images have its name, or lie in a folder of its name."""
    stem = f"{root}/{report.name.rpartition('.')[0]}"
    for location in (
        f"{stem}/",
        *(stem + each for each in (*IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))),
    ):
        if paths := _files_at(location):
            return tuple(Image(os.path.normpath(path)) for path in paths)
    return ()
