"""Findings, labels and unmatched phrases of a file of reports, with no catalogue."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from atag.errors import AtagError
from atag.etl.readers.reports import read_reports
from atag.etl.readers.study import REPORT_LIMIT, Omission, too_long
from atag.extract.chexpert import LABELS, Labels, report_labels
from atag.extract.finding import Finding
from atag.extract.parallel import extract_many
from atag.io import tables
from atag.kg.ontology.lexicon import Lexicon

_LABELER_CELLS = {1: "1.0", 0: "0.0", -1: "-1.0", None: ""}


class LabelledReport(NamedTuple):
    id: str
    text: str
    findings: list[Finding]
    labels: Labels


@dataclass
class ReportFile:
    """A table, a text file, or a folder or archive of them, and how to read it."""

    path: tables.Table = field(repr=False)
    lexicon_file: Path | str | None = None
    radlex: Path | str | None = None
    id_column: str | None = None
    text_column: str | None = None
    header: bool = True
    """False for a table of text alone, or of id and text, as the CheXpert labeler reads."""
    join_rows: bool = False
    """Whether rows that share an id are one report with its addenda."""
    omitted: list[Omission] = field(default_factory=list, init=False)
    """The reports that were too long to read, so far."""
    unusable: list[str] = field(default_factory=list, init=False)
    """The ids of the reports with no usable text, so far. All their labels are None."""

    def labelled(
        self, radgraph: Path | None = None, workers: int | None = None
    ) -> Iterator[LabelledReport]:
        """Stream each report with its findings and labels, in order."""
        lexicon = self._lexicon()
        reports, ahead = tee(self._reports())
        if radgraph:
            from atag.extract.radgraph import RadGraph

            annotated = RadGraph(radgraph, lexicon)
            extracted: Iterator[list[Finding]] = (annotated.findings(*report) for report in ahead)
        else:
            extracted = extract_many((text for _, text in ahead), lexicon, workers)
        for findings, (report_id, text) in zip(extracted, reports, strict=True):
            labels = report_labels(text, findings, lexicon)
            if not findings and not labels["No Finding"]:
                self.unusable.append(report_id)
            yield LabelledReport(report_id, text, findings, labels)

    def unmatched(self, top: int = 50, min_reports: int = 2) -> list[tuple[str, int]]:
        """The commonest phrases that nothing matched, each with its number of reports."""
        from atag.extract.unmatched import count_unmatched

        counts = count_unmatched((text for _, text in self._reports()), self._lexicon())
        frequent = [(phrase, count) for phrase, count in counts.items() if count >= min_reports]
        return sorted(frequent, key=lambda row: (-row[1], row[0]))[:top]

    def _lexicon(self) -> Lexicon:
        lexicon = Lexicon.builtin()
        if self.radlex:
            from atag.kg.ontology.radlex import read_radlex

            lexicon = lexicon.widened(read_radlex(self.radlex))
        return lexicon.with_file(Path(self.lexicon_file)) if self.lexicon_file else lexicon

    def _reports(self) -> Iterator[tuple[str, str]]:
        self.omitted, self.unusable = [], []
        if self.header:
            columns = self.id_column, self.text_column
            return read_reports(self.path, *columns, self.omitted.append, join_rows=self.join_rows)
        return _headerless(self.path, self.omitted.append)


def _headerless(path: tables.Table, omit: Callable[[Omission], None]) -> Iterator[tuple[str, str]]:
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
        if len(text) > REPORT_LIMIT:
            omit(too_long(report_id))
        elif cells or width == 1:
            yield report_id, text


def write_findings(stream: IO[bytes], reports: Iterable[LabelledReport]) -> None:
    """JSON Lines, a line for each report."""
    encode = msgspec.json.Encoder().encode
    for report in reports:
        findings = [
            {
                "abnormality": finding.abnormality,
                "concept": finding.concept,
                "status": finding.status,
                "attributes": [attribute.name for attribute in finding.attributes],
                "attribute_types": [attribute.type for attribute in finding.attributes],
                "start": finding.start,
                "end": finding.end,
            }
            for finding in report.findings
        ]
        line = {"id": report.id, "findings": findings, "labels": report.labels}
        stream.write(encode(line) + b"\n")


def write_labels(stream: IO[str], reports: Iterable[LabelledReport], *, text: bool = False) -> None:
    """CSV as the CheXpert labeler writes it. `Reports` holds the id, or with `text` the report."""
    rows = (
        [report.text if text else report.id, *map(_LABELER_CELLS.get, report.labels.values())]
        for report in reports
    )
    tables.write_rows(stream, ["Reports", *LABELS], rows)
