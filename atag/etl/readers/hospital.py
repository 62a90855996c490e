"""A hospital's own table or folder, with optional patients, splits and images."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from atag.archives import names_under
from atag.errors import AtagError
from atag.etl.readers.images import SUFFIXES
from atag.etl.readers.reports import Report, scan_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Reading, Study, View, parse_split, parse_view

_PATIENT_COLUMNS = ("patient", "patient_id", "subject_id", "subject", "mrn")
_IMAGE_COLUMNS: dict[str, View | None] = {
    "frontal": "frontal",
    "lateral": "lateral",
    **dict.fromkeys(["image", "images", "image_path"]),
}


def read_hospital(source: Source) -> Iterator[Reading]:
    patient_columns = [source.patient_column] if source.patient_column else _PATIENT_COLUMNS
    others = [*patient_columns, *_IMAGE_COLUMNS, "view", "split"]
    root = str(source.image_root)
    named_patients = False
    for report in scan_reports(Path(source.path), source.id_column, source.text_column, others):
        if isinstance(report, Omission):
            yield report
        elif (cells := report.cells) is None:
            yield Study(report.id, report.text, images=_images_beside(report, root))
        else:
            images: dict[str, Image] = {}
            # Paths start at the table's own folder, unless the user has named another.
            base = root if source.images else os.path.join(root, report.file.name, os.pardir)  # noqa: PTH118
            for cell, view in _named_images(cells):
                paths = _files_at(os.path.normpath(Path(base, cell.replace("\\", "/"))))
                if not paths:
                    yield Omission(report.id, "file not found", cell, "image", failed=True)
                for path in paths:
                    images.setdefault(path, Image(path, view))
            patient = next((cells[name] for name in patient_columns if cells[name]), "")
            named_patients |= bool(patient)
            split = parse_split(cells["split"], report.place)
            yield Study(
                report.id, report.text, patient, split, (*images.values(),), (), report.sections
            )
    if source.patient_column and not named_patients:
        raise AtagError(
            f"{source.path} has no column {source.patient_column!r}, or nothing in it. "
            "Check --patient-column."
        )


def _named_images(cells: dict[str, str]) -> Iterator[tuple[str, View | None]]:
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
            if name.lower().endswith(SUFFIXES)
            or (not Path(name).suffix.lstrip(".0123456789") and Path(name).name != "DICOMDIR")
        ]
    return [location] if os.path.isfile(location) else []  # noqa: PTH113


def _images_beside(report: Report, root: str) -> tuple[Image, ...]:
    """A text file's images have its name, or lie in a folder of its name."""
    stem = f"{root}/{report.file.stem}"
    for location in (f"{stem}/", *(stem + each for each in (*SUFFIXES, *map(str.upper, SUFFIXES)))):
        if paths := _files_at(location):
            return tuple(Image(os.path.normpath(path)) for path in paths)
    return ()
