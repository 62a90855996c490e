"""A scorecard as one offline page: scores, curves, each finding's errors, and the reports."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from atag.io.html import render_page
from atag.metrics.clinical.labeler import LabelledText
from atag.metrics.report.tables import TITLES, footnotes, label_tables, score_tables
from atag.metrics.results import Results

_FINDINGS = "radrqi.abnormalities"
_LABEL_TABLES = {
    "ce.labels": "CheXpert labels",
    "groups.labels": "IU MeSH groups",
    "classification.abnormalities.labels": "Classifier: abnormalities",
    "classification.attributes.labels": "Classifier: attributes",
}
_CURVES = {
    "curves.roc": ("ROC", "false positive rate", "recall"),
    "curves.precision_recall": ("Precision and recall", "recall", "precision"),
    "reliability": ("Calibration", "probability", "share present"),
}


class Chart(NamedTuple):
    title: str
    across: str
    up: str
    right: float
    """The end of the horizontal axis. The vertical one ends at `top`."""
    top: float
    diagonal: bool
    lines: Mapping[int, Sequence[Sequence[float]]]
    """The points of each system that has some, by its number."""


class Piece(NamedTuple):
    text: str
    verdict: str = ""
    """`agreed`, `missed`, `false`, or nothing for words that assert no finding."""
    abnormality: str = ""


def fragment(card: Results) -> str:
    return render_page(
        __package__, "tables.html", tables=list(score_tables(card)), notes=footnotes(card)
    )


def page(card: Results) -> str:
    shown = card.models
    references = card.labeler.read(card.references)
    readings = [card.labeler.read(system.reports) for system in shown]
    studies = []
    for row, (study, reference) in enumerate(zip(card.ids, references, strict=True)):
        answers = [system[row] for system in readings]
        said = set.intersection(*(set(answer.present) for answer in answers))
        cells = [list(_pieces(card.references.texts[row], reference, said, "missed"))]
        cells += [
            list(_pieces(system.reports.texts[row], answer, set(reference.present), "false"))
            for system, answer in zip(shown, answers, strict=True)
        ]
        studies.append((study, cells))
    return render_page(
        __package__,
        "scorecard.html",
        names=[TITLES.get(system.name, system.name) for system in card.systems],
        shown=[system.name for system in shown],
        tables=list(score_tables(card)),
        notes=footnotes(card),
        charts=[chart for chart in _charts(card) if chart.lines],
        findings=[t for s in shown for t in label_tables(s, {_FINDINGS: f"RadRQI of {s.name}"})],
        labels=[(s.name, table) for s in shown for table in label_tables(s, _LABEL_TABLES)],
        abnormalities=sorted(
            {n for side in (references, *readings) for r in side for n in r.present}
        ),
        studies=studies,
    )


def _charts(card: Results) -> Iterator[Chart]:
    def lines(key: str) -> dict[int, list[list[float]]]:
        return {at: s.values[key] for at, s in enumerate(card.systems) if s.values.get(key)}

    if sweeps := lines("radrqi.sweep"):
        best = max(score for points in sweeps.values() for _, score in points)
        top = min(1, int(best * 10 + 1) / 10)
        yield Chart("RadRQI over K", "K", "F1", len(sweeps[0]), top, False, sweeps)
    for kind in ("abnormalities", "attributes"):
        for key, (title, across, up) in _CURVES.items():
            points = lines(f"classification.{kind}.{key}")
            yield Chart(f"{title}: {kind}", across, up, 1, 1, up != "precision", points)


def _pieces(text: str, reading: LabelledText, others: set[str], fault: str) -> Iterator[Piece]:
    """The text, cut at each present finding. One that `others` lacks has the verdict `fault`."""
    done = 0
    for finding in sorted(reading.findings, key=lambda finding: finding.start):
        if finding.status == "present":
            start, end = max(done, finding.start), max(done, finding.end)
            verdict = "agreed" if finding.abnormality in others else fault
            yield Piece(text[done:start])
            yield Piece(text[start:end], verdict, finding.abnormality)
            done = end
    yield Piece(text[done:])
