"""A scorecard as one offline page: scores, curves, each finding's errors, and the reports."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from atag.extract.finding import Finding
from atag.io.html import Mark, render_page
from atag.metrics.clinical.keywords import sides_of
from atag.metrics.clinical.labeler import LabelledText
from atag.metrics.report.lines import CONTROL_TITLES, Line, line_of
from atag.metrics.report.tables import (
    Table,
    area_tables,
    footnotes,
    label_tables,
    outside_keys,
    score_tables,
)
from atag.metrics.results import Results, System

_LABEL_TABLES = {
    "radrqi.abnormalities": "RadRQI",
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
_REPORT_SCORES = ("radrqi.f1", "ce.14.f1", "bleu_4", "meteor", "rouge_l", "cider")
_VERDICTS = {"missed": "missed", "false": "false", "side": "wrong side", "agreed": "agreed"}
"""From the worst to the best, each with its name on the page."""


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


class Part(NamedTuple):
    """The scores of all the studies, or of one dataset."""

    title: str
    tables: list[Table]
    notes: list[str]
    charts: list[Chart]
    names: list[str]
    errors: list[tuple[str, Table]]


class Answer(NamedTuple):
    """One system's report for one study."""

    text: str
    marks: list[Mark]
    verdicts: dict[str, str]
    """By abnormality, for all that it or the reference asserts."""
    scores: list[float | None]


def fragment(card: Results) -> str:
    return render_page(__package__, "fragment.html", parts=_parts(card, detailed=False))


def page(card: Results) -> str:
    names = [system.name for system in card.models] if card.compared else [card.name or "model"]
    keys = [k for k in (*_REPORT_SCORES, *outside_keys(card)) if k in card.systems[0].per_report]
    lines = [line_of(key, card.settings.lower_is_better) for key in keys]
    studies = list(_studies(card, names, lines)) if card.texts else []
    found = {name for *_, answers in studies for answer in answers for name in answer.verdicts}
    return render_page(
        __package__,
        "scorecard.html",
        compared=card.compared,
        names=names,
        parts=_parts(card, detailed=True),
        signature=dict(field.partition(":")[::2] for field in card.signature.split("|")),
        lines=lines,
        verdicts=_VERDICTS,
        abnormalities=sorted(found),
        studies=studies,
        hedges_count="uncertain" in card.labeler.counted,
    )


def _parts(card: Results, *, detailed: bool) -> list[Part]:
    return [
        Part(
            title,
            list(score_tables(part)),
            footnotes(part),
            [chart for chart in _charts(part) if chart.lines] if detailed else [],
            [CONTROL_TITLES.get(system.name, system.name) for system in part.systems],
            [(s.name, table) for s in part.models if detailed for table in _error_tables(s)],
        )
        for title, part in (card.datasets or {"": card}).items()
    ]


def _error_tables(system: System) -> list[Table]:
    return [*label_tables(system, _LABEL_TABLES), *area_tables(system)]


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


def _studies(
    card: Results, names: Sequence[str], lines: Sequence[Line]
) -> Iterator[tuple[str, str, list[Mark], list[Answer]]]:
    def asserted(text: LabelledText) -> list[Finding]:
        return [finding for finding in text.findings if finding.status in card.labeler.counted]

    references = card.labeler.read(card.references)
    generated = [card.labeler.read(system.reports) for system in card.models]
    for row, study in enumerate(card.ids):
        true, answers = asserted(references[row]), []
        for system, labelled in zip(card.models, generated, strict=True):
            verdicts = _verdicts(true, said := asserted(labelled[row]))
            marks = [_mark(finding, {"": verdicts[finding.abnormality]}) for finding in said]
            values = (system.per_report.get(line.key) for line in lines)
            scores = [None if v is None or math.isnan(v[row]) else float(v[row]) for v in values]
            answers.append(Answer(system.reports.texts[row], _worst_first(marks), verdicts, scores))
        marks = [
            _mark(
                f, {name: a.verdicts[f.abnormality] for name, a in zip(names, answers, strict=True)}
            )
            for f in true
        ]
        yield study, card.references.texts[row], _worst_first(marks), answers


def _verdicts(true: Sequence[Finding], said: Sequence[Finding]) -> dict[str, str]:
    """A side is wrong where both reports give one and they differ."""
    theirs, ours = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for sides, findings in ((theirs, true), (ours, said)):
        for finding in findings:
            sides[finding.abnormality] |= sides_of(finding.attributes)
    verdicts = dict.fromkeys(theirs, "missed") | dict.fromkeys(ours, "false")
    for name in theirs.keys() & ours.keys():
        wrong = theirs[name] and ours[name] and theirs[name] != ours[name]
        verdicts[name] = "side" if wrong else "agreed"
    return verdicts


def _mark(finding: Finding, verdicts: Mapping[str, str]) -> Mark:
    """It looks like the worst of the systems' verdicts, and its tooltip gives each one's."""
    told = (_VERDICTS[verdict] + f" by {name}" * bool(name) for name, verdict in verdicts.items())
    worst = min(verdicts.values(), key=list(_VERDICTS).index)
    return Mark(finding.start, finding.end, worst, f"{finding.abnormality}: {', '.join(told)}")


def _worst_first(marks: list[Mark]) -> list[Mark]:
    return sorted(marks, key=lambda mark: list(_VERDICTS).index(mark.kind))
