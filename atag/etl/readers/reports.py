"""Anyone's reports: a table, a text file, or a folder or archive of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.readers.addenda import joined
from atag.etl.readers.study import REPORT_LIMIT, Omission, Report, Study, report_text, too_long
from atag.io import tables
from atag.io.archives import File, walk
from atag.io.ids import UniqueIds
from atag.io.tables import MissingColumnError, Table

_TEXT_SUFFIXES = (".txt", ".text")
_UNREAD_SUFFIXES = (
    ".doc",
    ".docx",
    ".hl7",
    ".html",
    ".pdf",
    ".rtf",
    ".tar",
    ".xls",
    ".xml",
    ".zip",
)
_NOT_REPORTS = ("readme", "license", "licence", "sha256sums")


def read_reports(
    path: Table,
    id_column: str | None = None,
    text_column: str | None = None,
    omitted: Callable[[Omission], None] | None = None,
    *,
    join_rows: bool = False,
) -> Iterator[tuple[str, str]]:
    """Stream each report's id and text, in order.

    A report that cannot be read, such as one over the limit, is passed to `omitted`, or without
    it is an error. Given `text_column`, a table that has no ids is numbered from 1.
    """
    for report in scan_reports(path, id_column, text_column, join_rows=join_rows):
        if isinstance(report, Report):
            yield report.id, report.text
        elif not report.failed:
            logger.warning(f"Skipped {report.id}: {report.reason}.")
        elif omitted:
            omitted(report)
        else:
            raise AtagError(
                f"Report {redact_id(report.id)!r} is {report.reason}. Fix it or leave it out."
            )


def scan_reports(
    path: Table,
    id_column: str | None,
    text_column: str | None,
    others: Sequence[str] = (),
    *,
    join_rows: bool = False,
) -> Iterator[Report | Omission]:
    """The reports, each with the cells that it has in the `others` columns.

    A repeated id is an error, or with `join_rows` an addendum.
    """
    scan = partial(_scan, path, id_column, text_column, others)
    return joined(scan, others) if join_rows else _without_repeats(scan())


def _scan(
    source: Table, id_column: str | None, text_column: str | None, others: Sequence[str]
) -> Iterator[Report | Omission]:
    if not isinstance(source, str | PathLike):
        yield from _table_reports(source, id_column, text_column, others)
        return
    if not (path := Path(source)).exists():
        raise AtagError(f"There is no file or folder at {path}. Check the path.")
    names = (file.stem for file in _report_files(path) if file.suffix in _TEXT_SUFFIXES)
    # A text file is known by its name, or where that is not enough, by its path.
    by_path = max(Counter(map(_last_part, names)).values(), default=1) > 1
    for file in _report_files(path):
        reports: Iterable[Report | Omission]
        if file.suffix in _UNREAD_SUFFIXES:
            reports = [Omission(file.name, "not in a format that is read")]
        elif file.suffix in tables.SUFFIXES or (text_column and file.location == str(path)):
            reports = _table_reports(file, id_column, text_column, others)
        else:
            reports = [_text_report(file, file.stem if by_path else _last_part(file.stem))]
        try:
            yield from reports
        except MissingColumnError as error:
            raise AtagError(f"{error} Or name yours with --id-column and --text-column.") from None


def _report_files(path: Path) -> Iterator[File]:
    found = False
    for file in walk(path):
        suffix, alone = file.suffix, file.location == str(path)
        if not alone and _last_part(file.stem).lower() in _NOT_REPORTS:
            continue
        if suffix in tables.SUFFIXES or suffix in _TEXT_SUFFIXES or (alone and not suffix):
            found = True
            yield file
        elif suffix in _UNREAD_SUFFIXES and not alone:
            yield file
    if not found:
        raise AtagError(
            f"{path} holds no reports in a format that is read. Give CSV, TSV, XLSX, JSON Lines "
            "or .txt files, or a folder or archive of them."
        )


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _text_report(file: File, report_id: str) -> Report | Omission:
    text = report_text(file, report_id)
    return text if isinstance(text, Omission) else Report(report_id, text, file.location, file.name)


def _table_reports(
    file: Table, id_column: str | None, text_column: str | None, others: Sequence[str]
) -> Iterator[Report | Omission]:
    key, whole = id_column or "id", text_column or "text"
    required = [] if (text_column or tables.is_frame(file)) and not id_column else [key]
    location, name = tables.location(file), file.name if isinstance(file, File) else ""
    parts = () if text_column else ("findings", "impression")
    rows = tables.read_numbered_rows(
        file, required, [key, *others], any_of=[whole, *parts], verbatim=[whole]
    )
    for count, (number, cells) in enumerate(rows, 1):
        report_id = cells[key] if key in cells.columns else str(count)
        if not report_id:
            raise AtagError(f"{location}, row {number} has no {key}. Give it one.")
        text, sections = cells[whole], None
        if parts and not text.strip():
            sections = cells["findings"], cells["impression"]
            text = Study.text_of(*sections)
        if len(text) > REPORT_LIMIT:
            yield too_long(report_id)
        else:
            yield Report(report_id, text, location, name, number, cells, sections)


def _without_repeats(reports: Iterable[Report | Omission]) -> Iterator[Report | Omission]:
    ids = UniqueIds(
        "Give each report an id of its own, or pass --join-rows if these are its lines, copies or "
        "addenda."
    )
    for report in reports:
        if isinstance(report, Report):
            ids.add(report.id, report.location, report.row)
        yield report
