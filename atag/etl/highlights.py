"""Reports with their findings marked, as a page on which to check the extraction by eye."""

from collections.abc import Iterable
from itertools import groupby, islice
from pathlib import Path

from atag.etl.labelling import LabelledReport
from atag.io.atomic import atomic_path
from atag.io.html import render_page

MOST_REPORTS = 1000


def write_highlights(out: Path | str, reports: Iterable[LabelledReport]) -> int:
    """Write the first `MOST_REPORTS` as one offline page, and say how many there were."""
    with atomic_path(Path(out)) as draft:
        marked = [(report, _pieces(report)) for report in islice(reports, MOST_REPORTS)]
        draft.touch(mode=0o600)
        draft.write_text(render_page(__package__, "highlights.html", reports=marked), "utf-8")
    return len(marked)


def _pieces(report: LabelledReport) -> list[tuple[str, str]]:
    """The text in runs of one status, or of none. Where findings overlap, the shorter shows."""
    statuses = [""] * len(report.text)
    for finding in sorted(report.findings, key=lambda finding: finding.start - finding.end):
        statuses[finding.start : finding.end] = [finding.status] * (finding.end - finding.start)
    letters = iter(report.text)
    return [("".join(next(letters) for _ in run), status) for status, run in groupby(statuses)]
