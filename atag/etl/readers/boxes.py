"""Tables of boxes that say where findings lie on images."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.readers import columns
from atag.etl.readers.images import image_size, without_suffix
from atag.etl.readers.study import Box
from atag.extract.annotations import label_name
from atag.io import tables
from atag.io.ids import place
from atag.io.tables import Table
from atag.kg.ontology.lexicon import Lexicon

IMAGE_COLUMNS = (
    *("image", "images", "image path", "frontal", "path", "file", "filename", "file path"),
    *("image index", "image name", "image file", "image id", "path to image"),
)
NAME_COLUMNS = (
    "finding labels",
    "finding label",
    "labels",
    "label",
    "finding",
    "abnormality",
    "class name",
    "class",
)

_SIZES = (
    ("x", "left", "x min", "x1", "bbox x"),
    ("y", "top", "y min", "y1"),
    ("w", "width"),
    ("h", "height"),
)
_CORNERS = (*_SIZES[:2], ("right", "x max", "x2"), ("bottom", "y max", "y2"))
_IMAGE_SIZE = ("image width", "image height")
BOX_COLUMNS = (*(name for names in (*_SIZES, *_CORNERS[2:]) for name in names), *_IMAGE_SIZE)
_OVERHANG = 0.02  # of the image, by which a box may reach past its edge
_PERCENT = 100

Size = tuple[float, float]


class _Drawn(NamedTuple):
    box: Box
    """In the table's own units."""
    image_size: Size | None
    place: str


def has_boxes(header: Sequence[str]) -> bool:
    return any(all(columns.matching(header, n) for n in form) for form in (_CORNERS, _SIZES))


class Boxes:
    """Boxes by image. Their units are pixels, or fractions if none reaches past 1."""

    def __init__(self, sources: Iterable[Table], lexicon: Lexicon) -> None:
        self._drawn: dict[str, list[_Drawn]] = defaultdict(list)
        unmapped = {label for table in sources for label in self._read(table, lexicon)}
        if unmapped:
            logger.warning(
                f"Boxes with these labels name no abnormality and are left out: "
                f"{', '.join(sorted(unmapped)[:20])}. Rename them, or map them with --lexicon."
            )
        boxes = [drawn.box for each in self._drawn.values() for drawn in each]
        self._reach = max((max(b.x + b.width, b.y + b.height) for b in boxes), default=0)
        self._used: set[str] = set()

    def of(self, names: Iterable[str], size: Size | str) -> tuple[Box, ...]:
        """The boxes of the image that goes by one of these names, as fractions of it.

        `size` is that at which they were drawn, or the path of an image of that size.
        """
        key = next((key for key in map(_key, names) if key in self._drawn), "")
        self._used.add(key)
        return tuple(_scaled(drawn, self._whole(drawn, size)) for drawn in self._drawn.get(key, ()))

    def warn(self) -> None:
        if unused := [each[0].place for key, each in self._drawn.items() if key not in self._used]:
            logger.warning(
                f"Images that have boxes, and were not found among the studies: {len(unused):,} "
                f"(first: {unused[0]})."
            )

    def _whole(self, drawn: _Drawn, size: Size | str) -> Size:
        """The image's size in the table's units. In the wrong ones, a box would shrink into the
        top left corner, and so give its finding to the upper zone of the right lung.
        """
        if self._reach <= 1 + _OVERHANG:
            return 1, 1
        if max(drawn.box.width, drawn.box.height) <= 1 + _OVERHANG:
            raise AtagError(
                f"{drawn.place}: the box is in fractions of its image, but others reach to "
                f"{self._reach:g}. Give all in pixels, or all in fractions from 0 to 1."
            )
        whole = drawn.image_size or (image_size(size) if isinstance(size, str) else size)
        if not drawn.image_size and self._reach <= _PERCENT * (1 + _OVERHANG) < min(whole) / 2:
            raise AtagError(
                f"{drawn.place}: no box reaches past {_PERCENT}, so they may be percentages. Add "
                f"the columns image_width and image_height: {_PERCENT} if so, or else the pixels."
            )
        return whole

    def _read(self, table: Table, lexicon: Lexicon) -> Iterable[str]:
        """Yields the labels that the lexicon lacks."""
        for sheet in tables.find_sheets(table, (), (*IMAGE_COLUMNS, "id")):
            corners = all(columns.matching(sheet.header, names) for names in _CORNERS)
            form = ((*IMAGE_COLUMNS, "id"), NAME_COLUMNS, *(_CORNERS if corners else _SIZES))
            found = [columns.matching(sheet.header, names) for names in form]
            if not all(found):
                raise AtagError(
                    f"{sheet.location} is not a table of boxes. Give it the columns image, label, "
                    "x, y, width and height."
                )
            image, label, *sides = (names[0] for names in found)
            for number, row in tables.records(sheet, [image, label, *sides, *_IMAGE_SIZE]):
                if all(row[side].lower() in ("", "nan", "na") for side in sides):
                    continue
                where = place(sheet.location, number)
                x, y, width, height = (_number(row[side], where) for side in sides)
                width, height = (width - x, height - y) if corners else (width, height)
                if min(width, height) <= 0:
                    raise AtagError(f"{where}: the box has no area. Correct it.")
                if not row[label]:
                    raise AtagError(f"{where}: the box has no label. Name its abnormality.")
                wide, high = (row[name] and _number(row[name], where) for name in _IMAGE_SIZE)
                if name := label_name(row[label], lexicon):
                    size = (float(wide), float(high)) if wide and high else None
                    drawn = _Drawn(Box(name, x, y, width, height), size, where)
                    self._drawn[_key(row[image])].append(drawn)
                else:
                    yield redact_id(row[label])


def _key(name: str) -> str:
    return without_suffix(name.replace("\\", "/").removeprefix("./"))


def _number(cell: str, where: str) -> float:
    try:
        # A comma may mark decimals, but 1,024 may as well be a whole number.
        number = math.nan if re.fullmatch(r"[1-9],\d{3}", cell) else float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise AtagError(f"{where}: a side of the box is not a plain number. Write it as 1024.5.")
    return number


def _scaled(drawn: _Drawn, size: Size) -> Box:
    box, (wide, high) = drawn.box, size
    edges = box.x / wide, box.y / high, (box.x + box.width) / wide, (box.y + box.height) / high
    left, top, right, bottom = (min(max(edge, 0), 1) for edge in edges)
    if (
        not all(-_OVERHANG <= edge <= 1 + _OVERHANG for edge in edges)
        or left == right
        or top == bottom
    ):
        raise AtagError(
            f"{drawn.place}: the box does not fit its image of {wide:g}×{high:g}. If the images "
            "were resized, give the size that the boxes were drawn at in the columns image_width "
            "and image_height."
        )
    return Box(box.abnormality, left, top, right - left, bottom - top)
