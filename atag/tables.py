"""Users' tables in (CSV, TSV, XLSX, JSON Lines, any of them compressed), and CSV out."""

import csv
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from atag.archives import File, members
from atag.errors import AtagError
from atag.grids import Row, delimited_rows, lines, sheets
from atag.texts import open_text

_JSON = (".jsonl", ".ndjson", ".json")
_EXCEL = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *_JSON, *_EXCEL)

_HEADER_WITHIN = 30  # rows
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LONE_RETURN = re.compile("\r(?!\n)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


class Record(dict[str, str]):
    """A row's cells, by the names that were asked for."""

    __slots__ = ("columns",)
    columns: Container[str]
    """Those of the names that the table really has."""


def read_rows(
    table: Path | File,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    any_of: Sequence[str] = (),
    verbatim: Sequence[str] = (),
) -> Iterator[Record]:
    """Stream the named columns of each row that is not empty.

    Headers match whatever their case, spacing and punctuation, and may lie under title rows. At
    least one column of `any_of` must exist. Columns that do not exist read as "". Cells are
    stripped, except in the columns of `verbatim`.
    """
    rows = read_numbered_rows(table, required, optional, any_of=any_of, verbatim=verbatim)
    return (row for _, row in rows)


def read_numbered_rows(
    table: Path | File,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    any_of: Sequence[str] = (),
    verbatim: Sequence[str] = (),
) -> Iterator[tuple[int, Record]]:
    """As `read_rows`, with each row's number as an editor or a spreadsheet shows it."""
    for file in _tables_in(table):
        columns = _Columns(file, required, any_of, [*required, *any_of, *optional], verbatim)
        yield from _json_records(columns) if file.suffix in _JSON else _grid_records(columns)


def read_cells(table: Path | File) -> Iterator[list[str]]:
    """Stream a CSV, TSV or XLSX file that has no header. Empty rows are kept, as []."""
    for file in _tables_in(table):
        for rows in _readings(file, "\t" if file.suffix == ".tsv" else ","):
            yield from (cells for _, cells in rows)
            break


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


def _tables_in(table: Path | File) -> Iterator[File]:
    return members(table if isinstance(table, File) else File.at(table))


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(slots=True)
class _Columns:
    """The columns asked of one file."""

    file: File
    required: Sequence[str]
    any_of: Sequence[str]
    names: Sequence[str]
    verbatim: Sequence[str]
    closest: tuple[int, Sequence[str]] = field(default=(-1, ()), init=False)
    """The likeliest header so far, and how many names it matched."""

    def locate(self, header: Sequence[str]) -> dict[str, int] | None:
        """Where each column lies, if this row is the header."""
        keys = [_key(cell[:100]) for cell in header]
        found = {name: keys.index(_key(name)) for name in self.names if _key(name) in keys}
        if (len(found), len(header)) > (self.closest[0], len(self.closest[1])):
            self.closest = (len(found), header)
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
        return AtagError(
            f"{self.file.location}{where} has no column {' and no column '.join(lacking)}.{has} "
            "Add or rename a column in its header."
        )

    def _lacking(self, found: Iterable[str]) -> list[str]:
        lacking = [repr(name) for name in self.required if name not in found]
        if self.any_of and not any(name in found for name in self.any_of):
            lacking.append(" or ".join(map(repr, self.any_of)))
        return lacking


def _readings(file: File, separators: str = ",;\t|") -> Iterator[Iterator[Row]]:
    """Each way in which the file may hold the table: a sheet, or a separator."""
    if file.suffix in _EXCEL:
        yield from sheets(file)
        return
    if file.suffix in (".xls", ".ods", ".numbers", ".parquet"):
        raise AtagError(f"{file.location} is in a format that is not read. Save it as XLSX or CSV.")
    with open_text(file) as text:
        head = text.read(1 << 14)
        for separator in separators:
            # Only a line without prose shows whether a space belongs to the separator.
            cell = rf'"?[\w ]{{1,40}}"?{re.escape(separator)} '
            padded = len(separators) > 1 and re.search(rf'(^|[\r\n])({cell})+"?\w+"?[\r\n]', head)
            text.seek(0)
            yield delimited_rows(file, text, separator, padded=bool(padded))


def _grid_records(columns: _Columns) -> Iterator[tuple[int, Record]]:
    for rows in _readings(columns.file):
        if header := _find_header(columns, rows):
            width, places = header
            for number, cells in rows:
                if any(map(str.strip, cells)):
                    if len(cells) != width and columns.file.suffix not in _EXCEL:
                        _check_width(columns, number, cells, width)
                    yield number, columns.record(cells, places)
            return
    raise columns.not_found()


def _find_header(columns: _Columns, rows: Iterator[Row]) -> tuple[int, dict[str, int]] | None:
    for _ in range(_HEADER_WITHIN):
        cells = None
        with suppress(AtagError):  # the quotes do not fit this separator
            _, cells = next(rows, (0, None))
        if cells is None:
            break
        if places := columns.locate(cells):
            return len(cells), places
    return None


def _check_width(columns: _Columns, number: int, cells: list[str], width: int) -> None:
    if len(cells) == 1 or any(map(str.strip, cells[width:])):
        raise AtagError(
            f"{columns.file.location}, row {number}: the header has {width} cells and this row "
            f"{len(cells)}. Put quotation marks around text that holds a separator or a line break."
        )


def _json_records(columns: _Columns) -> Iterator[tuple[int, Record]]:
    layouts: dict[tuple[str, ...], dict[str, int] | None] = {}
    number = 0
    for number, item in _json_objects(columns.file):
        keys = tuple(item)
        if keys not in layouts:
            columns.closest = (-1, ())
            layouts[keys] = columns.locate(keys)
        if (places := layouts[keys]) is None:
            raise columns.not_found(f", row {number}")
        cells = list(item.values())
        for name, place in places.items():
            if isinstance(cells[place], list | dict):
                raise AtagError(
                    f"{columns.file.location}, row {number}: {name!r} is a list or an object. "
                    "Make it a string."
                )
        yield number, columns.record(["" if cell is None else str(cell) for cell in cells], places)
    if not number:
        raise columns.not_found()


def _json_objects(file: File) -> Iterator[tuple[int, dict[str, object]]]:
    import msgspec

    number = 1
    with open_text(file) as text:
        is_array = text.read(1024).lstrip().startswith("[")
        text.seek(0)
        try:
            if is_array:
                yield from enumerate(
                    msgspec.json.decode(text.read(), type=list[dict[str, object]]), 1
                )
                return
            decoder = msgspec.json.Decoder(dict[str, object])
            for number, line in enumerate(lines(file, text), 1):
                if line.strip():
                    yield number, decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise AtagError(
                f"{file.location}, row {number} is not a JSON object ({error}). "
                "Write one object to a line."
            ) from None
