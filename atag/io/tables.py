"""Users' tables in, by the names of their columns, and CSV out."""

import csv
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol

from atag.console import logger
from atag.errors import AtagError
from atag.io import formats
from atag.io.archives import File, members
from atag.io.formats import Nested, Sheet

SUFFIXES = (".csv", ".tsv", *formats.JSON, *formats.EXCEL, *formats.PARQUET)

_HEADING = re.compile(r"(?i:accession|patient|report|text|date|mrn|\bid\b|_id)|[a-z]ID")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LONE_RETURN = re.compile("\r(?!\n)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


class Frame(Protocol):
    """A pandas or Polars data frame."""

    @property
    def columns(self) -> Any: ...


Table = str | PathLike[str] | File | Frame
"""CSV, TSV, XLSX, JSON Lines or Parquet, compressed or not, or a frame."""


class MissingColumnError(AtagError):
    """A table lacks a column that it must have."""


class Record(dict[str, str]):
    """A row's cells, by the names that were asked for."""

    __slots__ = ("columns",)
    columns: Container[str]
    """Those of the names that the table really has."""


def is_frame(table: object) -> bool:
    return not isinstance(table, str | PathLike | File) and hasattr(type(table), "columns")


def location(table: Table) -> str:
    """How messages name a table."""
    return "The frame" if is_frame(table) else str(getattr(table, "location", table))


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Headers match whatever their case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def read_rows(
    table: Table,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    any_of: Sequence[str] = (),
    verbatim: Sequence[str] = (),
) -> Iterator[Record]:
    """Stream the named columns of each row that is not empty.

    At least one column of `any_of` must exist. Columns that do not exist read as "". Cells are
    stripped, except in the columns of `verbatim`.
    """
    rows = read_numbered_rows(table, required, optional, any_of=any_of, verbatim=verbatim)
    return (row for _, row in rows)


def read_numbered_rows(
    table: Table,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    any_of: Sequence[str] = (),
    verbatim: Sequence[str] = (),
    only: bool = False,
) -> Iterator[tuple[int, Record]]:
    """As `read_rows`, with each row's number as an editor or a spreadsheet shows it.

    With `only`, a column that was not asked for is an error.
    """
    names = [*required, *any_of, *optional]
    for sheet in find_sheets(table, required, any_of if required or any_of else optional):
        known = {"", *map(column_key, names)}
        if only and (unknown := [name for name in sheet.header if column_key(name) not in known]):
            raise AtagError(
                f"{sheet.location} has an unknown column, {unknown[0][:40]!r}. Remove it, or "
                f"rename it to one of {', '.join(names)}."
            )
        yield from records(sheet, names, verbatim)


def read_header(table: Table, any_of: Sequence[str]) -> list[str]:
    """The names of the columns, or [] if none of `any_of` is among them.

    Those that hold a list or an object in the first row are left out, as they cannot be read.
    """
    with suppress(MissingColumnError):
        for sheet in find_sheets(table, (), any_of):
            first = () if sheet.separator else next(sheet.rows, (0, ()))[1]
            nested = {place for place, cell in enumerate(first) if isinstance(cell, Nested)}
            return [name.strip() for place, name in enumerate(sheet.header) if place not in nested]
    return []


def read_cells(table: Table) -> Iterator[list[str]]:
    """Stream a table that has no header. Empty rows are kept, as []."""
    if is_frame(table):
        yield from (cells for _, cells in formats.frame_sheet(table, "", bool).rows)
    for file in _files(table):
        yield from (cells for _, cells in formats.headerless_rows(file))


def find_sheets(table: Table, required: Sequence[str], any_of: Sequence[str]) -> Iterator[Sheet]:
    """Each part of a table that has the columns. Their header may lie under title rows."""
    if is_frame(table):
        search = _HeaderSearch(required, any_of)
        sheet = formats.frame_sheet(table, location(table), search)
        if not sheet.header:
            raise search.failure(sheet.location)
        yield sheet
    for file in _files(table):
        search, found, skipped = _HeaderSearch(required, any_of), False, []
        for sheet in formats.read_sheets(file, search):
            if sheet.header:
                found = True
                yield sheet
            elif file.suffix in formats.JSON:
                raise search.failure(f"{file.location}, row {next(sheet.rows)[0]}")
            elif search.saw_rows:
                skipped.append(sheet.location)
            search.saw_rows = False
        if not found:
            raise search.failure(file.location)
        for name in skipped:
            logger.warning(f"Skipped {name}: it is hidden, or lacks the other sheets' columns.")


def records(
    sheet: Sheet, names: Sequence[str], verbatim: Container[str] = (), *, keep_empty: bool = False
) -> Iterator[tuple[int, Record]]:
    """The rows of a sheet that are not empty, with their numbers."""
    keys = [*map(column_key, sheet.header)]
    places = {name: keys.index(column_key(name)) for name in names if column_key(name) in keys}
    if twice := [name for name in places if keys.count(column_key(name)) > 1]:
        raise AtagError(f"{sheet.location} has two columns named {twice[0]!r}. Rename one.")
    blank, width = dict.fromkeys(names, ""), len(keys)
    for number, cells in sheet.rows:
        if not keep_empty and not any(map(str.strip, cells)):
            continue
        if cells == sheet.header and width > 1:  # again, where exports were pasted together
            continue
        if sheet.separator and (len(cells) == 1 < width or any(map(str.strip, cells[width:]))):
            raise AtagError(
                f"{sheet.location}, row {number}: the header has {width} cells and this row "
                f"{len(cells)}. Put quotation marks around text that holds a separator or a line "
                "break."
            )
        record = Record(blank)
        record.columns = places
        for name, place in places.items():
            cell = cells[place] if place < len(cells) else ""
            if isinstance(cell, Nested):
                raise AtagError(
                    f"{sheet.location}, row {number}: {name!r} is a list or an object. "
                    "Make it a string."
                )
            record[name] = cell if name in verbatim else cell.strip()
        yield number, record


def _files(table: Table) -> Iterator[File]:
    if isinstance(table, str | PathLike):
        return members(File.at(Path(table)))
    if not isinstance(table, File) and not is_frame(table):
        raise AtagError(f"A table is a path or a data frame, not a {type(table).__name__}.")
    return members(table) if isinstance(table, File) else iter(())


class _HeaderSearch:
    """Tells a header from other rows, and remembers the likeliest for the error message."""

    def __init__(self, required: Sequence[str], any_of: Sequence[str]) -> None:
        self._groups = [[name] for name in required] + [list(any_of)] * bool(any_of)
        self._closest: tuple[float, int, Sequence[str]] = (-1, 0, ())
        self.saw_rows = False
        """Whether a row had several cells, as data has and notes have not."""

    def __call__(self, row: Sequence[str]) -> bool:
        cells = [cell.strip() for cell in row if cell.strip()]
        self.saw_rows |= len(cells) > 1
        if not (lacking := self._lacking(cells)):
            return True
        short = all(len(cell) <= 40 and len(cell.split()) <= 4 for cell in cells)
        heading = short and sum(bool(_HEADING.search(cell)) for cell in cells) > 1
        likeness = len(self._groups) - len(lacking) or heading / 2
        if (likeness, len(cells)) > self._closest[:2]:
            self._closest = likeness, len(cells), cells
        return False

    def failure(self, where: str) -> AtagError:
        likeness, _, header = self._closest
        if not header:
            return AtagError(f"{where} is empty. Export the table again.")
        # The row may be no header at all, and then its cells are report text.
        shape = r"[\w ()/#-]{1,40}" if likeness else r"[\w-]{1,40}"
        named = len(header) > 1 and all(re.fullmatch(shape, cell) for cell in header)
        has = f" Its columns are {', '.join(header[:30])}." if named else ""
        lacking = (" or ".join(map(repr, group[:3])) for group in self._lacking(header))
        return MissingColumnError(
            f"{where} has no column {' and no column '.join(lacking)}.{has} "
            "Add or rename a column in its header."
        )

    def _lacking(self, cells: Sequence[str]) -> list[list[str]]:
        keys = {column_key(cell) for cell in cells if len(cell) <= 100}
        return [group for group in self._groups if keys.isdisjoint(map(column_key, group))]


def write_rows(stream: IO[str], header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in which a spreadsheet finds no formula. None is an empty cell."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = _LONE_RETURN.sub("\n", cell)  # csv would not quote it, and it would start a row
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
