"""Where a dataset is read from, and how."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

Layout = Literal["iu", "mimic", "chexpert-plus", "nih", "table"]

_CROWDED_FOLDER = re.compile(r"p\d+|patient\d+|CXR\d+.*|\..*")


class Source(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Paths are absolute, and "" means not given."""

    path: str
    layout: Layout
    add: bool = False
    """Whether its studies join the dataset's or replace them."""
    images: str = ""
    id_column: str = ""
    text_column: str = ""
    patient_column: str = ""
    join_rows: bool = False
    boxes: str = ""
    """A table of boxes, for a table of images and labels."""
    date_column: str = ""
    """`none` leaves the dates out."""
    date_order: Literal["", "dmy", "mdy"] = ""
    """Settles dates such as 01/02/2024, where the table does not."""

    @property
    def folder(self) -> Path:
        """The source, or if that is a file, the folder around it."""
        path = Path(self.path)
        return path.absolute() if path.is_dir() else path.parent

    @property
    def text_columns(self) -> tuple[str, ...]:
        """`text_column` as one name, and then the names that commas part in it."""
        names = (self.text_column, *map(str.strip, self.text_column.split(",")))
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def image_root(self) -> Path:
        return Path(self.images) if self.images else self.folder

    def find(self, name: str, *, with_images: bool = False) -> Path | None:
        """The nearest file whose name matches a regular expression, in or beside the source.

        `with_images` looks in the images' folder too.
        """
        pattern = re.compile(name, re.IGNORECASE)
        if pattern.fullmatch(Path(self.path).name) and Path(self.path).is_file():
            return Path(self.path)
        found: list[Path] = []
        for root in dict.fromkeys([self.folder, self.image_root if with_images else self.folder]):
            deep = str(root) in (self.path, self.images)
            for folder, inner, files in os.walk(root):
                found += (Path(folder, file) for file in files if pattern.fullmatch(file))
                inner[:] = [each for each in inner if deep and not _CROWDED_FOLDER.fullmatch(each)]
        return min(found, key=lambda path: (len(path.parts), path), default=None)
