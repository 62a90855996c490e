"""The images of the studies that reports are asked for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atag.errors import AtagError, redact_id
from atag.images.formats import ImageFile
from atag.io.tables import read_rows
from atag.types import IMAGE_SUFFIXES, VIEWS, View

MAX_IMAGES = 8
IMAGE_SUFFIX = re.compile(f"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})$", re.IGNORECASE)
"""Only these are suffixes: DICOM files are often named by numbers with dots."""


@dataclass(frozen=True, slots=True)
class StudyFiles:
    id: str
    images: list[tuple[ImageFile, View | None]]
    """With no view stated, the DICOM header or else the pixels decide."""
    found: bool = False
    """Whether the files were found in a folder, and not named one by one."""

    @classmethod
    def of(cls, images: Sequence[ImageFile]) -> "StudyFiles":
        """One study, named after its first file."""
        if not 0 < len(images) <= MAX_IMAGES:
            raise AtagError(
                f"Name 1 to {MAX_IMAGES} images of one study, not {len(images)}. For several "
                "studies, give their folder, or --studies a table of id, frontal and lateral."
            )
        return cls(IMAGE_SUFFIX.sub("", images[0].name), [(path, None) for path in images])


def read_studies(table: Path) -> list[StudyFiles]:
    """A table of `id,frontal,lateral`, whose paths start from the table's own folder."""
    studies = [
        StudyFiles(row["id"], [(_locate(row[v], table), v) for v in VIEWS if row.get(v)])
        for row in read_rows(table, required=("id", "frontal"), optional=("lateral",))
    ]
    if not studies:
        raise AtagError(f"{table} has no rows. Give each study one.")
    for study, count in Counter(study.id for study in studies).items():
        if count > 1:
            raise AtagError(
                f"{table} has the id {redact_id(study)!r} {count} times. Give each study one row."
            )
    return studies


def _locate(cell: str, table: Path) -> Path:
    return table.parent / Path(cell.strip()).expanduser()
