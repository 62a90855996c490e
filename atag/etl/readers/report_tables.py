"""Reports in the rows of a table."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, count

from atag.errors import AtagError
from atag.etl.readers import columns
from atag.etl.readers.details import detail_columns, read_details, sampled, warn_of_unread_text
from atag.etl.readers.source import Source
from atag.etl.readers.study import Report, Study
from atag.io import tables
from atag.io.archives import File
from atag.io.formats import Quoted, Row, Sheet
from atag.io.ids import place
from atag.io.tables import MissingColumnError, Record, Table

_NOTHING = ("", "y", "n", "yes", "no", "true", "false", "0", "1", "none", "null", "n/a", "na")
_UNFINISHED = re.compile(r"\S(?:.*[^.!?\s])?")
_REST_OF_SENTENCE = re.compile(r" [a-z\d].*| \w.*\.|[a-z]+ [a-z ]+\.")


def table_reports(
    table: Table, source: Source, numbered: bool, warned: set[str]
) -> Iterator[Report]:
    """A report for each row. `warned` has the unread columns that the user was told of."""
    key = source.id_column or "id"
    required = [] if numbered and not source.id_column else [key]
    wanted = [source.text_column] if source.text_column else columns.MAIN_TEXT
    name = table.name if isinstance(table, File) else ""
    numbers = map(str, count(1))
    try:
        for sheet in tables.find_sheets(table, required, wanted):
            sample, sheet = sampled(sheet)
            texts = _text_columns(tuple(sheet.header), source.text_column)
            details = detail_columns(sheet, sample, source)
            main = [*chain.from_iterable(texts.values())]
            names = [key, *main, *details.values()]
            if not source.text_column:
                warn_of_unread_text(sheet, sample, names, warned)
            if sheet.separator == ",":
                sheet = sheet._replace(rows=_uncut(sheet, main, names))
            keep = tables.is_frame(table) and not columns.matching(sheet.header, (key,))
            for row, cells in tables.records(sheet, names, texts.get("text", ()), keep_empty=keep):
                report_id = cells[key] if key in cells.columns else next(numbers)
                if not report_id:
                    raise AtagError(f"{place(sheet.location, row)} has no {key}. Give it one.")
                text, sections = _report_text(cells, texts)
                found = read_details(cells, details)
                yield Report(report_id, text, sheet.location, name, row, found, sections)
    except MissingColumnError as error:
        raise AtagError(f"{error} Or name yours with --id-column and --text-column.") from None


@lru_cache(maxsize=64)
def _text_columns(header: tuple[str, ...], chosen: str) -> dict[str, list[str]]:
    roles = {"text": (chosen,)} if chosen else columns.TEXT
    return {role: found for role in roles if (found := columns.matching(header, roles[role]))}


def _report_text(cells: Record, texts: dict[str, list[str]]) -> tuple[str, tuple[str, str] | None]:
    """The whole report, and its two sections if the table keeps them apart.

    Each column adds what the others do not already say.
    """
    parts = {role: "\n".join(filter(None, map(cells.get, names))) for role, names in texts.items()}
    text = parts.pop("text", "")
    if not parts:
        return text, None
    body = parts.pop("body", "")
    if len(body.split()) > 1 or len(texts) == 1:  # or else it is a report's number or file
        text = text if _says(text, body) else f"{text}\n\n{body}".lstrip("\n")
    sections = None
    if not text.strip():
        sections = parts.pop("findings", ""), parts.pop("impression", "")
        text = Study.text_of(*sections)
    for role, part in parts.items():
        if not _says(text, part):
            text += (
                f"\n\n{part}" if part.lower().startswith(role) else f"\n\n{role.upper()}: {part}"
            )
    return text, sections


def _says(text: str, part: str) -> bool:
    """Whether a text has the part, from a sentence's start: "No effusion." lacks "Effusion."."""
    words = "".join(part.lower().split())
    if words in _NOTHING:
        return True
    sentences = ["".join(piece.split()) for piece in re.split(r"(?<=[.:\n])", text.lower())]
    whole = "".join(sentences)
    return any(whole.startswith(words, at) for at in accumulate(map(len, sentences), initial=0))


def _uncut(sheet: Sheet, texts: Sequence[str], read: Sequence[str]) -> Iterator[Row]:
    """Refuse a report that runs on into the next column, which the row's width does not show."""
    places = [index for index, name in enumerate(sheet.header) if name.strip() in texts]
    for number, cells in sheet.rows:
        for index in () if isinstance(cells, Quoted) else places:
            if (
                index + 1 < len(cells)
                and _REST_OF_SENTENCE.fullmatch(cells[index + 1])
                and _UNFINISHED.fullmatch(cells[index])
                and (cells[index + 1][0] == " " or sheet.header[index + 1].strip() not in read)
            ):
                raise AtagError(
                    f"{place(sheet.location, number)}: the text seems to go on after a comma, into "
                    "the next column. Put quotation marks around text that holds a comma."
                )
        yield number, cells
