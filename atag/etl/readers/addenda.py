"""Rows that share an id, as one report with its addenda."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from atag.errors import AtagError, redact_id
from atag.etl.readers.study import REPORT_LIMIT, Omission, Report, too_long

Scan = Callable[[], Iterator[Report | Omission]]


def joined(scan: Scan, same: Sequence[str]) -> Iterator[Report | Omission]:
    """Each id once, where it first stands. Its rows must not disagree in the columns `same`."""
    later: dict[str, list[Report]] = defaultdict(list)
    firsts: set[str] = set()
    for report in scan():
        if isinstance(report, Report):
            if report.id in firsts:
                later[report.id].append(report)
            firsts.add(report.id)
    for report in scan():
        if isinstance(report, Omission):
            yield report
        elif report.id in firsts:
            firsts.remove(report.id)
            seen = {"", _spaced(report.text)} if report.id in later else set()
            for addendum in later.pop(report.id, ()):
                _check_agreement(report, addendum, same)
                if (words := _spaced(addendum.text)) not in seen:
                    seen.add(words)
                    report = _with_addendum(report, addendum.text)
            yield too_long(report.id) if len(report.text) > REPORT_LIMIT else report


def _spaced(text: str) -> str:
    return "".join(f"{word} " for word in text.split())


def _with_addendum(report: Report, addendum: str) -> Report:
    earlier, added = _spaced(report.text), _spaced(addendum)
    if not added.startswith(earlier):  # or else it is the whole report anew
        heading = "" if added.upper().startswith("ADDENDUM") else "ADDENDUM: "
        addendum = f"{report.text}\n\n{heading}{addendum}"
    return report._replace(text=addendum, sections=None)


def _check_agreement(report: Report, addendum: Report, columns: Sequence[str]) -> None:
    if report.cells is None or addendum.cells is None:
        return
    for column in columns:
        if addendum.cells[column] not in ("", report.cells[column]):
            raise AtagError(
                f"{report.place} and {addendum.place} share the id {redact_id(report.id)!r} but "
                f"differ in {column!r}. Correct one, or give each an id of its own."
            )
