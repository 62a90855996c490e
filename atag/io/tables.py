"""Users' tables in (CSV, TSV, XLSX, JSON Lines, any of them compressed), and CSV out."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

from atag.errors import AtagError
from atag.io.archives import File, members
from atag.io.columns import Columns
from atag.io.columns import Record as Record
from atag.io.encoding import open_text
from atag.io.spreadsheets import QuotingError, Row, delimited_rows, lines, sheets

_JSON = (".jsonl", ".ndjson", ".json")
_EXCEL = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *_JSON, *_EXCEL)

_HEADER_WITHIN = 30  # rows
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LONE_RETURN = re.compile("\r(?!\n)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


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
        columns = Columns(file, required, any_of, [*required, *any_of, *optional], verbatim)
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


def _grid_records(columns: Columns) -> Iterator[tuple[int, Record]]:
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


def _find_header(columns: Columns, rows: Iterator[Row]) -> tuple[int, dict[str, int]] | None:
    with suppress(QuotingError):
        for _, cells in islice(rows, _HEADER_WITHIN):
            if places := columns.locate(cells):
                return len(cells), places
    return None


def _check_width(columns: Columns, number: int, cells: list[str], width: int) -> None:
    if len(cells) == 1 or any(map(str.strip, cells[width:])):
        raise AtagError(
            f"{columns.file.location}, row {number}: the header has {width} cells and this row "
            f"{len(cells)}. Put quotation marks around text that holds a separator or a line break."
        )


def _json_records(columns: Columns) -> Iterator[tuple[int, Record]]:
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
