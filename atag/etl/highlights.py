"""Reports with their findings marked, and the offline page on which to filter and count them."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup
from msgspec import Struct

from atag.console import logger
from atag.etl.labelling import LabelledReport
from atag.extract.finding import Finding, Span
from atag.io.atomic import atomic_path
from atag.io.html import Mark, marked, render_page

MOST_REPORTS = 10_000


class MarkedReport(Struct, frozen=True):
    """What the macros of `report.html` show of one report."""

    id: str
    text: str
    findings: list[Finding]
    unread: list[Span]
    skipped: str | None

    @property
    def html(self) -> Markup:
        found = (
            Mark(f.start, f.end, f.status, f"{f.abnormality}: {f.status}") for f in self.findings
        )
        return marked(
            self.text, [*found, *(Mark(*span, "unread", "not read") for span in self.unread)]
        )

    @property
    def denied(self) -> list[str]:
        """With their attributes, since "no large pneumothorax" leaves a small one open."""
        names = (
            f"{f.abnormality} ({', '.join(a.name for a in f.attributes)})".removesuffix(" ()")
            for f in self.findings
            if f.status == "absent"
        )
        return list(dict.fromkeys(names))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.findings)} findings>"


def write_highlights(out: Path | str, reports: Iterable[LabelledReport]) -> int:
    """Write one offline page of the first `MOST_REPORTS`, and return how many it shows.

    Its table of findings counts every report.

    >>> write_highlights("findings.html", ReportFile("reports.csv").labelled())
    """
    with atomic_path(Path(out)) as draft:
        shown: list[MarkedReport] = []
        counts = Counter[tuple[str, str]]()
        total = 0
        for report in reports:
            total += 1
            counts.update({(finding.abnormality, finding.status) for finding in report.findings})
            if total <= MOST_REPORTS:
                shown.append(
                    MarkedReport(
                        report.id, report.text, report.findings, report.unread, report.skipped
                    )
                )
        page = render_page(
            __package__,
            "highlights.html",
            reports=shown,
            total=total,
            counts=counts,
            statuses=("present", "uncertain", "absent"),
            names=sorted(
                {name for name, _ in counts}, key=lambda name: (-counts[name, "present"], name)
            ),
            index=[_index(report) for report in shown],
        )
        draft.touch(mode=0o600)
        draft.write_text(page, "utf-8")
    if total > len(shown):
        logger.warning(f"{out} counts all {total:,} reports, and shows the first {len(shown):,}.")
    return len(shown)


def _index(report: MarkedReport) -> dict[str, object]:
    """What the page's filters look at."""
    return {
        "id": report.id,
        "unread": bool(report.unread or report.skipped),
        "findings": [
            [f.abnormality, f.status, [a.name for a in f.attributes]] for f in report.findings
        ],
    }
