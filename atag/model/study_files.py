"""The images of the studies that reports are asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atag.errors import AtagError
from atag.model.views import VIEWS, View
from atag.tables import read_rows

MAX_IMAGES = 8


@dataclass(frozen=True, slots=True)
class StudyFiles:
    id: str
    images: list[tuple[Path, View | None]]
    """With no view stated, the DICOM header or else the pixels decide."""

    @classmethod
    def of(cls, images: Sequence[Path]) -> "StudyFiles":
        """One study, named after its first file."""
        if not 0 < len(images) <= MAX_IMAGES:
            raise AtagError(
                f"Name 1 to {MAX_IMAGES} images of one study, not {len(images)}. For several "
                "studies, give --studies a table with the columns id, frontal and lateral."
            )
        return cls(images[0].stem, [(path, None) for path in images])


def read_studies(table: Path) -> list[StudyFiles]:
    """A table of `id,frontal,lateral`, whose paths start from the table's own folder."""
    studies = [
        StudyFiles(row["id"], [(_locate(row[v], table), v) for v in VIEWS if row.get(v)])
        for row in read_rows(table, required=("id", "frontal"), optional=("lateral",))
    ]
    for study, count in Counter(study.id for study in studies).items():
        if count > 1:
            raise AtagError(f"{table} has the id {study!r} {count} times. Give each study one row.")
    return studies


def _locate(cell: str, table: Path) -> Path:
    return table.parent / Path(cell.strip()).expanduser()
