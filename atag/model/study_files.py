"""The images of the studies that reports are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from atag.errors import AtagError
from atag.images.formats import ImageFile
from atag.io.ids import UniqueIds
from atag.io.tables import Table, location, read_numbered_rows
from atag.model.study_names import stem
from atag.types import VIEWS, View

MAX_IMAGES = 8
_INDICATION = ("indication", "indications", "clinical_indication", "history", "clinical_history")


@dataclass(frozen=True, slots=True)
class StudyFiles:
    id: str
    images: list[tuple[ImageFile, View | None]]
    """With no view stated, the DICOM header or else the pixels decide."""
    origin: Literal["table", "arguments", "folder"] = "table"
    """What brought the files together. Only a table states that they are one study."""
    indication: str = ""

    def __repr__(self) -> str:
        return f"<StudyFiles of {len(self.images)} images>"

    @classmethod
    def of(cls, images: Sequence[ImageFile]) -> "StudyFiles":
        """One study, named after its first file."""
        if not 0 < len(images) <= MAX_IMAGES:
            raise AtagError(
                f"Name 1 to {MAX_IMAGES} images of one study, not {len(images)}. For several "
                "studies, give their folder, or a table of id, frontal and lateral."
            )
        return cls(stem(images[0]), [(path, None) for path in images], "arguments")


def read_studies(table: Table, images: Path | str | None = None) -> list[StudyFiles]:
    """The studies of a file or frame with the columns `id`, `frontal` and, optionally, `lateral`.

    Relative paths start from `images`, by default the file's folder or the current one.

    >>> studies = read_studies("studies.csv")
    """
    root = Path(images or (Path(table).parent if isinstance(table, str | Path) else ""))
    ids, studies = UniqueIds("Give each study one row."), []
    for number, row in read_numbered_rows(table, ("id", "frontal"), ("lateral", *_INDICATION)):
        ids.add(row["id"], location(table), number)
        files: list[tuple[ImageFile, View | None]] = [
            (root / Path(row[view]).expanduser(), view) for view in VIEWS if row[view]
        ]
        indication = " ".join(filter(None, (row[name] for name in _INDICATION)))
        studies.append(StudyFiles(row["id"], files, indication=indication))
    if not studies:
        raise AtagError(f"{location(table)} has no rows. Give each study one.")
    return studies
