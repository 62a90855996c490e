"""Finding the wanted columns in a table's header."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from atag.errors import AtagError
from atag.io.archives import File

_HEADING = re.compile(r"(?i:accession|patient|report|text|date|mrn|\bid\b|_id)|[a-z]ID")


class MissingColumnError(AtagError):
    """A table lacks a column that it must have."""


class Record(dict[str, str]):
    """A row's cells, by the names that were asked for."""

    __slots__ = ("columns",)
    columns: Container[str]
    """Those of the names that the table really has."""


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _is_heading(row: Sequence[str]) -> bool:
    short = all(len(cell) <= 40 and len(cell.split()) <= 4 for cell in row)
    return short and sum(bool(_HEADING.search(cell)) for cell in row) > 1


@dataclass(slots=True)
class Columns:
    """The columns asked of one file."""

    file: File
    required: Sequence[str]
    any_of: Sequence[str]
    names: Sequence[str]
    verbatim: Sequence[str]
    closest: tuple[float, Sequence[str]] = field(default=(-1, ()), init=False)
    """The likeliest header so far, and how many names it matched (a half for mere likeness)."""

    def locate(self, header: Sequence[str]) -> dict[str, int] | None:
        """Where each column lies, if this row is the header."""
        keys = [_key(cell[:100]) for cell in header]
        found = {name: keys.index(_key(name)) for name in self.names if _key(name) in keys}
        matched = len(found.keys() & {*self.required, *self.any_of}) or _is_heading(header) / 2
        if (matched, len(header)) > (self.closest[0], len(self.closest[1])):
            self.closest = (matched, header)
        if not found or self._lacking(found):
            return None
        if twice := [name for name in found if keys.count(_key(name)) > 1]:
            raise AtagError(f"{self.file.location} has two columns named {twice[0]!r}. Rename one.")
        return found

    def record(self, cells: Sequence[str], places: dict[str, int]) -> Record:
        record = Record(dict.fromkeys(self.names, ""))
        record.columns = places
        for name, place in places.items():
            if place < len(cells):
                record[name] = cells[place] if name in self.verbatim else cells[place].strip()
        return record

    def not_found(self, where: str = "") -> AtagError:
        header = [cell.strip() for cell in self.closest[1] if cell.strip()]
        if not header:
            return AtagError(f"{self.file.location}{where} is empty. Export the table again.")
        keys = set(map(_key, header))
        lacking = self._lacking([name for name in self.names if _key(name) in keys])
        # The row may be no header at all, and then its cells are report text.
        shape = r"[\w ()/#-]{1,40}" if self.closest[0] else r"[\w-]{1,40}"
        named = len(header) > 1 and all(re.fullmatch(shape, cell) for cell in header)
        has = f" Its columns are {', '.join(header[:30])}." if named else ""
        return MissingColumnError(
            f"{self.file.location}{where} has no column {' and no column '.join(lacking)}.{has} "
            "Add or rename a column in its header."
        )

    def _lacking(self, found: Iterable[str]) -> list[str]:
        lacking = [repr(name) for name in self.required if name not in found]
        if self.any_of and not any(name in found for name in self.any_of):
            lacking.append(" or ".join(map(repr, self.any_of)))
        return lacking
