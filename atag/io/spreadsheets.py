"""Delimited text and Excel sheets, as numbered rows of strings."""

import csv
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

from atag.errors import AtagError
from atag.io.archives import File, open_zip

Row = tuple[int, list[str]]

LINE_LIMIT = 16_000_000
"""Characters in one line or cell."""

_HOLE = "\0" * 512  # what a broken copy or a lost disk sector leaves
_SHEET_ROWS = 1 << 20  # the most that Excel has


class QuotingError(AtagError):
    """Quotation marks that do not fit the separator."""


def lines(file: File, text: IO[str]) -> Iterator[str]:
    while line := text.readline(LINE_LIMIT + 1):
        if len(line) > LINE_LIMIT:
            raise AtagError(
                f"{file.location} has a line over the limit of {LINE_LIMIT:,} characters. "
                "Put each report in a row of its own."
            )
        if _HOLE in line:
            raise AtagError(
                f"{file.location} is damaged: it has a stretch of zero bytes. Copy it again."
            )
        yield line


def delimited_rows(file: File, text: IO[str], separator: str, *, padded: bool) -> Iterator[Row]:
    """Each row, with the line on which it starts. If `padded`, a space follows each separator."""
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    reader = csv.reader(
        lines(file, text), delimiter=separator, skipinitialspace=padded, strict=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise QuotingError(
            f"{file.location}, row {number}: a quotation mark is not closed or not doubled, or "
            f"the file is cut short ({error}). Mend that row, or export the table again."
        ) from None


def sheets(file: File) -> Iterator[Iterator[Row]]:
    """The rows of each visible sheet of a workbook."""
    from openpyxl import load_workbook

    unreadable = AtagError(f"{file.location} is not a readable Excel workbook. Save it again.")

    # openpyxl fails on damage with errors of any type, and some of them quote cells.
    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs declare too few rows
        try:
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if number > _SHEET_ROWS:
                    raise unreadable
                yield number, [_as_shown(cell) for cell in cells]
        except Exception:
            raise unreadable from None

    with file.open() as stream:
        open_zip(file, stream)
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
                workbook = load_workbook(stream, read_only=True, data_only=True)
        except Exception:
            raise unreadable from None
        yield from (rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible")


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        # Excel stores control characters, such as a carriage return, as _x000D_.
        return re.sub("_x(00[0-9A-F]{2})_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
