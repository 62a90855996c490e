"""The formats that tables come in, each as numbered rows of strings."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby, islice, product
from typing import IO, Any, NamedTuple

from atag.errors import AtagError
from atag.io.archives import File, open_zip
from atag.io.encoding import open_text

JSON = (".jsonl", ".ndjson", ".json")
EXCEL = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")

LINE_LIMIT = 16_000_000
"""Characters in one line or cell."""
HEADER_WITHIN = 30
"""Rows of titles and notes may stand above a header."""

_HOLE = "\0" * 512  # what a broken copy or a lost disk sector leaves
_SHEET_ROWS = 1 << 20  # the most that Excel has
_SEPARATORS = (",", ";\t|")  # apart, since a column's name may hold the other kind


class Nested(str):
    """Stands for a list or an object, which is an error only in a column that is read."""


class Quoted(list[str]):
    """The cells of a row whose writer put quotation marks where they were needed."""


Row = tuple[int, list[str]]
HeaderTest = Callable[[Sequence[str]], bool]


class Sheet(NamedTuple):
    """Rows under one header: a file, a worksheet, or JSON objects in a row with the same keys."""

    location: str
    header: Sequence[str]
    """Empty if no row passed the test."""
    rows: Iterator[Row]
    separator: str = ""


def read_sheets(file: File, is_header: HeaderTest) -> Iterator[Sheet]:
    """A sheet's rows can be read until the next sheet is asked for."""
    if file.suffix in (".xls", ".ods", ".numbers"):
        raise AtagError(f"{file.location} is in a format that is not read. Save it as XLSX or CSV.")
    if file.suffix in JSON:
        for keys, run in groupby(_json_objects(file), key=lambda item: tuple(item[1])):
            rows = ((number, [*map(_cell, item.values())]) for number, item in run)
            yield Sheet(file.location, keys if is_header(keys) else (), rows)
    elif file.suffix in PARQUET:
        yield from _parquet(file, is_header)
    elif file.suffix in EXCEL:
        for location, visible, cells in _worksheets(file):
            header = next(filter(is_header, (row for _, row in islice(cells, HEADER_WITHIN))), [])
            yield Sheet(location, header if visible else (), cells)
    else:
        with open_text(file) as text:
            yield _delimited(file, text, is_header)


def frame_sheet(frame: Any, location: str, is_header: HeaderTest) -> Sheet:
    """A pandas or Polars frame. A named pandas index counts as columns."""
    if hasattr(type(frame), "collect"):  # a lazy frame
        frame = frame.collect()
    if hasattr(frame, "iter_rows"):
        values = frame.iter_rows()
    else:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    header = [str(name) for name in frame.columns]
    return Sheet(location, header if is_header(header) else (), _numbered(values))


def _numbered(values: Iterable[Iterable[object]]) -> Iterator[Row]:
    return enumerate(([*map(_cell, row)] for row in values), 1)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):  # one missing value makes floats of a column of whole numbers
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else Nested() if isinstance(value, Iterable) else str(value)


def _parquet(file: File, is_header: HeaderTest) -> Iterator[Sheet]:
    from pyarrow import ArrowException, parquet

    unreadable = AtagError(f"{file.location} is not a readable Parquet file. Save it again.")

    def values() -> Iterator[tuple[object, ...]]:
        try:
            for batch in table.iter_batches(1024):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except (ArrowException, OSError, ValueError, OverflowError):
            raise unreadable from None

    with file.open() as stream:
        try:
            table = parquet.ParquetFile(stream)
            header = table.schema_arrow.names
        except (ArrowException, OSError, ValueError):
            raise unreadable from None
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        file.limit_expansion(sum(group.total_byte_size for group in groups))
        yield Sheet(file.location, header if is_header(header) else (), _numbered(values()))


def _lines(file: File, text: IO[str]) -> Iterator[str]:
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


def _delimited(file: File, text: IO[str], is_header: HeaderTest) -> Sheet:
    """The separator is sniffed from the header alone, since reports are full of commas."""
    lines = _lines(file, text)
    top = list(islice(lines, HEADER_WITHIN))
    for (skipped, line), candidates in product(enumerate(top), _SEPARATORS):
        separator, padded = _sniff(line, candidates)
        rows = _rows(file, chain(top[skipped:], lines), separator, padded, skipped)
        with suppress(csv.Error):
            row = next(csv.reader(top[skipped:], delimiter=separator, skipinitialspace=padded))
            if is_header(row):
                return Sheet(file.location, next(rows)[1], rows, separator)
    return Sheet(file.location, (), iter(()))


def _sniff(line: str, candidates: str) -> tuple[str, bool]:
    """The separator, and whether a space follows each."""
    try:
        dialect = csv.Sniffer().sniff(line[:1000].rstrip("\r\n"), candidates)
    except csv.Error:  # a single column
        return ",", False
    return dialect.delimiter, dialect.skipinitialspace


def headerless_rows(file: File) -> Iterator[Row]:
    if file.suffix in EXCEL:
        yield from chain.from_iterable(rows for _, visible, rows in _worksheets(file) if visible)
    elif file.suffix in (*PARQUET, ".xls", ".ods", ".numbers"):
        yield from chain.from_iterable(sheet.rows for sheet in read_sheets(file, bool))
    else:
        with open_text(file) as text:
            yield from _rows(file, _lines(file, text), "\t" if file.suffix == ".tsv" else ",")


def _rows(
    file: File, lines: Iterable[str], separator: str, padded: bool = False, skipped: int = 0
) -> Iterator[Row]:
    """Each row, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    last_line = ""
    noted = (last_line := line for line in lines)
    reader = csv.reader(noted, delimiter=separator, skipinitialspace=padded, strict=True)
    number = skipped + 1
    try:
        for cells in reader:
            yield number, Quoted(cells) if '"' in last_line else cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise AtagError(
            f"{file.location}, row {number}: a quotation mark is not closed or not doubled, or "
            f"the file is cut short ({error}). Fix that row, or export the table again."
        ) from None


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
            for number, line in enumerate(_lines(file, text), 1):
                if line.strip():
                    yield number, decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise AtagError(
                f"{file.location}, row {number} is not a JSON object ({error}). "
                "Write one object to a line."
            ) from None


def _worksheets(file: File) -> Iterator[tuple[str, bool, Iterator[Row]]]:
    """Each sheet of a workbook: its location, whether it is visible, and its rows."""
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
        for sheet in workbook.worksheets:
            location = file.location + f", sheet {sheet.title!r}" * (len(workbook.worksheets) > 1)
            yield location, sheet.sheet_state == "visible", rows(sheet)


def _as_shown(cell: Any) -> str:
    if isinstance(cell.value, str):
        # Excel stores control characters, such as a carriage return, as _x000D_.
        return re.sub("_x(00[0-9A-F]{2})_", lambda code: chr(int(code[1], 16)), cell.value)
    text = _cell(cell.value)
    padded = text.isdigit() and re.fullmatch("0+", cell.number_format)
    return text.zfill(len(cell.number_format)) if padded else text
