"""Anyone's reports: a table or a frame, a file of text, or a folder or archive of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from atag.errors import AtagError
from atag.etl.readers import columns
from atag.etl.readers.hl7_messages import hl7_reports, is_hl7
from atag.etl.readers.joining import joined, latest_messages
from atag.etl.readers.report_tables import table_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import REPORT_LIMIT, Omission, Report, Study, report_text, too_long
from atag.io import tables
from atag.io.archives import File, walk
from atag.io.encoding import open_text
from atag.io.ids import UniqueIds
from atag.io.markup import MarkupError, plain_text
from atag.io.tables import Table

_TableReader = Callable[[Table], Iterator[Report]]

_TEXT_SUFFIXES = (".txt", ".text", ".hl7", ".html", ".htm", ".rtf")
_UNREAD_SUFFIXES = (".doc", ".docx", ".pdf", ".tar", ".xls", ".xml", ".zip")
_NOT_REPORTS = ("readme", "license", "licence", "sha256sums", "index")
_HEAD = 4096  # characters from which a text file's kind is told
_TABBED_ROW = re.compile(r'^"?[\w-]*\d[\w-]*"?\t.*[A-Za-z]')
_ID = re.compile(r"id(?![a-z])")
_SEPARATOR = re.compile("[\t;|,]")


def read_reports(
    table: Table, source: Source, *, numbered: bool = False
) -> Iterator[Report | Omission]:
    """Stream the reports in order, as plain text, and what was left out.

    `source` says how to read them. A repeated id is an error, unless it joins rows. If `numbered`,
    a table that has no ids is numbered from 1.
    """
    read_table = partial(table_reports, source=source, numbered=numbered, warned=set())

    def scan() -> Iterator[Report | Omission]:
        return latest_messages(_scan(table, source, read_table))

    ids = UniqueIds(
        "Give each report an id of its own, or pass --join-rows if these are its lines, copies or "
        "addenda."
    )
    for report in joined(scan) if source.join_rows else scan():
        if isinstance(report, Report):
            ids.add(report.id, report.location, report.row)
            yield decoded(report)
        else:
            yield report


def decoded(report: Report) -> Report | Omission:
    """The report without markup. `original` keeps the text as it was given, if that differs."""
    original = report.text
    if len(original) > REPORT_LIMIT:
        return too_long(report.id)
    if is_hl7(original):
        found = list(hl7_reports(original, report.location))
        if len(found) != 1 or not isinstance(inner := found[0], Report):
            return Omission(
                report.id, "an HL7 message with no text, or with several reports", failed=True
            )
        report = report._replace(text=inner.text, details={**inner.details, **report.details})
    try:
        text, sections = _plain(report)
    except MarkupError:
        return Omission(report.id, "damaged RTF", failed=True)
    if text == original:
        return report
    return report._replace(text=text, sections=sections, original=original)


def _plain(report: Report) -> tuple[str, tuple[str, str] | None]:
    """Sections from columns of their own are decoded apart, since each may be a whole document."""
    if report.sections is None:
        return plain_text(report.text), None
    findings, impression = map(plain_text, report.sections)
    rest = report.text.removeprefix(Study.text_of(*report.sections)).removeprefix("\n\n")
    parts = Study.text_of(findings, impression), plain_text(rest)
    return "\n\n".join(filter(None, parts)), (findings, impression)


def _scan(table: Table, source: Source, read_table: _TableReader) -> Iterator[Report | Omission]:
    if not isinstance(table, str | PathLike):
        yield from read_table(table)
        return
    if not (path := Path(table)).exists():
        raise AtagError(f"There is no file or folder at {path}. Check the path.")
    names = (file.stem for file in _report_files(path) if file.suffix in _TEXT_SUFFIXES)
    # A text file is known by its name, or where that is not enough, by its path.
    by_path = max(Counter(map(_last_part, names)).values(), default=1) > 1
    for file in _report_files(path):
        if file.suffix in _UNREAD_SUFFIXES:
            yield Omission(file.name, "not in a format that is read")
        elif file.suffix in tables.SUFFIXES or (source.text_column and file.location == str(path)):
            yield from read_table(file)
        else:
            name = file.stem if by_path else _last_part(file.stem)
            yield from _text_file(file, name, source, read_table)


def _report_files(path: Path) -> Iterator[File]:
    found = False
    for file in walk(path):
        suffix, alone = file.suffix, file.location == str(path)
        stem = _last_part(file.stem).lower()
        if not alone and stem in _NOT_REPORTS and (stem != "index" or suffix == ".html"):
            continue
        if suffix in tables.SUFFIXES or suffix in _TEXT_SUFFIXES or (alone and not suffix):
            found = True
            yield file
        elif suffix in _UNREAD_SUFFIXES and not alone:
            yield file
    if not found:
        raise AtagError(
            f"{path} holds no reports in a format that is read. Give CSV, TSV, XLSX, JSON Lines, "
            "Parquet, HL7, HTML, RTF or .txt files, or a folder or archive of them."
        )


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _text_file(
    file: File, name: str, source: Source, read_table: _TableReader
) -> Iterable[Report | Omission]:
    """One report, unless the file proves to hold a table or HL7 messages."""
    text = report_text(file, name)
    if isinstance(text, Omission):  # too long for one report, but perhaps not for many
        with file.stream() as stream:
            head = stream.read(_HEAD).decode("ascii", "ignore").replace("\0", "")
    else:
        head = text[:_HEAD]
    if is_hl7(head):
        with open_text(file) as stream:
            found = list(hl7_reports(stream.read(), file.location))
        if len(found) == 1 and isinstance(found[0], Report) and not isinstance(text, Omission):
            return [Report(name, text, file.location, file.name, details=found[0].details)]
        return found or [Omission(name, "not a readable HL7 message", file.name, failed=True)]
    if file.suffix.startswith(".htm") and "<mark class=" in str(text):
        return [Omission(file.name, "a page of findings, and not a report")]
    if _is_table(head, source):
        return read_table(file)
    return [text if isinstance(text, Omission) else Report(name, text, file.location, file.name)]


def _is_table(head: str, source: Source) -> bool:
    """Whether there is a header with ids and text, or each line is an id, a tab and words."""
    lowered = head.lower()
    if not (
        source.id_column
        or "\t" in head
        or "accession" in lowered
        or "mrn" in lowered
        or _ID.search(lowered)
    ):
        return False  # quickly, as for most reports
    lines = [line for line in head.splitlines()[:30] if line.strip()]
    if len(lines) > 2 and "\t" in lines[0] and all(map(_TABBED_ROW.match, lines[1:3])):
        return True
    texts = source.text_columns or columns.MAIN_TEXT
    ids = (source.id_column,) if source.id_column else columns.ID_LIKE
    rows = (cells for line in lines if len(cells := _SEPARATOR.split(line)) > 1)
    return any(columns.matching(row, ids) and columns.matching(row, texts) for row in rows)
