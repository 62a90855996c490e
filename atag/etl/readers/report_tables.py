"""Reports in the rows of a table."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, chain, count

from atag.errors import AtagError
from atag.etl.readers import columns
from atag.etl.readers.details import detail_columns, read_details, sampled
from atag.etl.readers.source import Source
from atag.etl.readers.stray_text import is_clinical, uncut, without_stray_findings
from atag.etl.readers.study import Report, Study
from atag.io import tables
from atag.io.archives import File
from atag.io.ids import place
from atag.io.tables import MissingColumnError, Record, Table

_NOTHING = ("", "y", "n", "yes", "no", "true", "false", "0", "1", "none", "null", "n/a", "na")


def table_reports(
    table: Table, source: Source, numbered: bool, warned: set[str]
) -> Iterator[Report]:
    """A report for each row. `warned` has the unread columns that the user was told of."""
    key = source.id_column or "id"
    required = [] if numbered and not source.id_column else [key]
    name = table.name if isinstance(table, File) else ""
    numbers = map(str, count(1))
    try:
        for sheet in tables.find_sheets(table, required, source.text_columns or columns.MAIN_TEXT):
            sample, sheet = sampled(sheet)
            if not required and tables.is_frame(table):
                key = next(iter(columns.matching(sheet.header, columns.FRAME_ID)), key)
            texts = _text_columns(sheet.location, tuple(sheet.header), source.text_columns)
            details = detail_columns(sheet, sample, source)
            main = [*chain.from_iterable(texts.values())]
            names = [key, *main, *details.values()]
            if sheet.separator == ",":
                sheet = sheet._replace(rows=uncut(sheet, main, names))
            if not source.text_column:
                sheet = sheet._replace(rows=without_stray_findings(sheet, main, names, warned))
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
def _text_columns(
    location: str, header: tuple[str, ...], chosen: tuple[str, ...]
) -> dict[str, list[str]]:
    """The report's columns by their part in it. Several chosen ones keep their usual parts."""
    if whole := columns.matching(header, chosen[:1]):
        return {"text": whole}
    if lacking := [name for name in chosen[1:] if not columns.matching(header, (name,))]:
        raise MissingColumnError(f"{location} has no column {lacking[0]!r}. Check its header.")
    names = columns.matching(header, chosen) if chosen else header
    roles = {role: columns.matching(names, spellings) for role, spellings in columns.TEXT.items()}
    if chosen:
        usual = {*chain.from_iterable(roles.values())}
        roles["comment" if usual else "text"] += (name for name in names if name not in usual)
    return {role: found for role, found in roles.items() if found}


def _report_text(cells: Record, texts: dict[str, list[str]]) -> tuple[str, tuple[str, str] | None]:
    """The whole report, and its two sections if the table keeps them apart.

    Each column adds what the others do not already say.
    """
    if len(names := texts.get("text", [])) == len(texts) == 1:
        return cells[names[0]], None
    parts = {role: "\n".join(filter(None, map(cells.get, names))) for role, names in texts.items()}
    text = parts.pop("text", "")
    body = parts.pop("body", "")
    # A single word is the report's number or file, unless it ends a sentence.
    if (len(body.split()) > 1 or body.endswith(".") or len(texts) == 1) and not _says(text, body):
        gap = "\n\n" if text.rstrip().endswith(".") else "\n"  # which a sentence goes on over
        text = f"{text}{gap}{body}".lstrip("\n")
    if not is_clinical(parts.get("note", "")):  # clerks write there too
        parts.pop("note", None)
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
