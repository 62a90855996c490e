"""Findings, labels and unmatched phrases of a file of reports, with no catalogue."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import IO, Any

import msgspec

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.readers.details import exam_of
from atag.etl.readers.reports import decoded, read_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import Omission, Report
from atag.extract.chexpert import LABELS
from atag.extract.finding import Extraction, Finding, Labels, Recommendation, SkipReason, Span
from atag.extract.parallel import read_many
from atag.io import tables
from atag.io.ids import name_ids
from atag.io.markup import SpanMap
from atag.kg.ontology.lexicon import Lexicon

_LABELER_CELLS = {1: "1.0", 0: "0.0", -1: "-1.0", None: ""}
_MOST_NAMED = 50  # ids in a message about reports with no labels


@dataclass(slots=True)
class LabelledReport:
    """A report with all that was read in it. It unpacks as `id, text, findings, labels`."""

    id: str = field(repr=False)
    text: str = field(repr=False)
    """What the spans index."""
    findings: list[Finding] = field(repr=False)
    labels: Labels = field(repr=False)
    recommendations: list[Recommendation] = field(default_factory=list, repr=False)
    unread: list[Span] = field(default_factory=list, repr=False)
    skipped: SkipReason | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.id, self.text, self.findings, self.labels))


@dataclass
class ReportFile:
    """A table, a frame, a file of text, or a folder or archive of them, and how to read it.

    Example:
        for report in ReportFile("reports.csv", id_column="Accession").labelled():
            print(report.id, report.labels["Pneumothorax"])
    """

    path: tables.Table = field(repr=False)
    lexicon_file: Path | str | None = None
    radlex: Path | str | None = None
    id_column: str | None = None
    text_column: str | None = None
    header: bool = True
    """False for a table of text alone, or of id and text, as the CheXpert labeler reads."""
    join_rows: bool = False
    """Whether rows that share an id are one report: its lines, or its versions and addenda."""
    omitted: list[Omission] = field(default_factory=list, init=False, repr=False)
    """The reports that could not be read, so far."""
    skipped: dict[SkipReason, list[str]] = field(default_factory=dict, init=False, repr=False)
    """The ids of the reports that got no labels, so far, by the reason."""
    with_unread_text: list[str] = field(default_factory=list, init=False, repr=False)
    """The ids of the reports, so far, that have unread text."""
    _radgraph_gaps: str = field(default="", init=False, repr=False)

    @property
    def unusable(self) -> list[str]:
        """The ids of all the reports that got no labels."""
        return [report_id for ids in self.skipped.values() for report_id in ids]

    def labelled(
        self, radgraph: Path | str | None = None, workers: int | None = None, *, plain: bool = False
    ) -> Iterator[LabelledReport]:
        """Stream each report with its findings and labels, in order.

        Its text is as the file has it, or with `plain` without HL7 escapes, HTML and the like.
        """
        lexicon = self._lexicon()
        reports, ahead = tee(self._reports())
        annotations = None
        if radgraph:
            from atag.extract.radgraph import RadGraph

            annotations = RadGraph(radgraph, lexicon)
            results: Iterator[Extraction] = (
                annotations.read(each.id, each.text, exam_of(each.details)) for each in ahead
            )
        else:
            results = read_many(((r.text, exam_of(r.details)) for r in ahead), lexicon, workers)
        for result, report in zip(results, reports, strict=True):
            if result.skipped:
                self.skipped.setdefault(result.skipped, []).append(report.id)
            if result.unread:
                self.with_unread_text.append(report.id)
            text = report.text
            if report.original and not plain:
                text, result = report.original, result.moved(SpanMap(text, report.original))
            yield LabelledReport(
                report.id,
                text,
                result.findings,
                result.labels,
                result.recommendations,
                result.unread,
                result.skipped,
            )
        self._radgraph_gaps = annotations.warning() if annotations else ""

    def warnings(self) -> list[str]:
        """What a user should know of the reports that were read: which got no labels, and why."""
        lines = [
            f"Reports with no labels ({reason}): {len(ids):,} ({name_ids(ids, _MOST_NAMED)})."
            for reason, ids in self.skipped.items()
        ]
        if ids := self.with_unread_text:
            lines.append(
                f"Reports with unread text, which are never labelled No Finding: {len(ids):,} "
                f"({name_ids(ids)}). `atag-kg extract --html` marks the text."
            )
        return [*lines, self._radgraph_gaps] if self._radgraph_gaps else lines

    def unmatched(self, top: int = 50, min_reports: int = 2) -> list[tuple[str, int]]:
        """The commonest phrases that nothing matched, each with its number of reports."""
        from atag.extract.unmatched import count_unmatched

        counts = count_unmatched((report.text for report in self._reports()), self._lexicon())
        frequent = [(phrase, count) for phrase, count in counts.items() if count >= min_reports]
        return sorted(frequent, key=lambda row: (-row[1], row[0]))[:top]

    def _lexicon(self) -> Lexicon:
        lexicon = Lexicon.builtin()
        if self.radlex:
            from atag.kg.ontology.radlex import read_radlex

            lexicon = lexicon.widened(read_radlex(self.radlex))
        return lexicon.with_file(Path(self.lexicon_file)) if self.lexicon_file else lexicon

    def _reports(self) -> Iterator[Report]:
        self.omitted, self.skipped, self.with_unread_text = [], {}, []
        source = Source(
            path="",
            layout="table",
            id_column=self.id_column or "",
            text_column=self.text_column or "",
            date_column="none",
            join_rows=self.join_rows,
        )
        numbered = bool(self.text_column) or tables.is_frame(self.path)
        rows = (
            read_reports(self.path, source, numbered=numbered)
            if self.header
            else _headerless(self.path)
        )
        for report in rows:
            if isinstance(report, Report):
                yield report
            elif report.failed:
                self.omitted.append(report)
            else:
                logger.warning(f"Skipped {redact_id(report.id)}: {report.reason}.")


def _headerless(path: tables.Table) -> Iterator[Report | Omission]:
    width = 0
    for number, cells in enumerate(tables.read_cells(path), 1):
        width = width or len(cells)
        if len(cells) not in (0, width) or width > 2:
            raise AtagError(
                f"{tables.location(path)}, row {number} has {len(cells)} cells. Without a header, "
                "every row is a report, or an id and a report. Put quotation marks around text "
                "with commas."
            )
        report_id, text = cells if len(cells) == 2 else (str(number), "".join(cells))
        if cells or width == 1:
            yield decoded(Report(report_id, text, tables.location(path), row=number))


class _JsonFinding(msgspec.Struct, gc=False):
    abnormality: str
    concept: str
    status: str
    attributes: Sequence[object]
    attribute_types: Sequence[object]
    start: int
    end: int
    size_mm: float | None
    tip: str | None
    malpositioned: bool | None


def write_findings(
    stream: IO[bytes], reports: Iterable[LabelledReport], *, text: bool = False
) -> None:
    """JSON Lines, a line for each report. With `text`, it has the text that its spans index."""
    encode = msgspec.json.Encoder().encode
    for report in reports:
        findings = [
            _JsonFinding(
                found.abnormality,
                found.concept,
                found.status,
                found.attributes and [attribute.name for attribute in found.attributes],
                found.attributes and [attribute.type for attribute in found.attributes],
                found.start,
                found.end,
                found.size_mm,
                found.tip,
                found.malpositioned,
            )
            for found in report.findings
        ]
        line = {
            "id": report.id,
            "findings": findings,
            "labels": report.labels,
            "recommendations": report.recommendations,
            "unread": [span._asdict() for span in report.unread],
            "skipped": report.skipped,
        }
        stream.write(encode(line | {"text": report.text} if text else line) + b"\n")


def write_labels(stream: IO[str], reports: Iterable[LabelledReport], *, text: bool = False) -> None:
    """CSV as the CheXpert labeler writes it. `Reports` holds the id, or with `text` the report."""
    rows = (
        [report.text if text else report.id, *map(_LABELER_CELLS.get, report.labels.values())]
        for report in reports
    )
    tables.write_rows(stream, ["Reports", *LABELS], rows)
