"""A scorecard as tables of strings, which every output format draws."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from atag.metrics.bootstrap import CONFIDENCE, Interval
from atag.metrics.results import Results, System

SIGNIFICANCE = 0.05
BLANK = "-"
TITLES = {
    "constant_bleu": "const BLEU",
    "constant_ce_13": "const CE-13",
    "constant_ce_14": "const CE-14",
}

CONSTANTS_NOTE = "const: one report for all studies, chosen on other studies for that score."


class Line(NamedTuple):
    title: str
    key: str
    better: int = 1
    """1 if higher is better, -1 if lower is, and 0 if neither."""
    most: float = 1


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def _classifier_lines(kind: str) -> list[Line]:
    key = f"classification.{kind}"
    return [
        *(
            Line(f"{title} {average}", f"{key}.{area}.{average}")
            for title, area in (("ROC-AUC", "roc_auc"), ("PR-AUC", "pr_auc"))
            for average in ("micro", "macro")
        ),
        Line("F1 micro", f"{key}.micro.f1"),
        Line("F1 macro", f"{key}.macro.f1"),
        Line("Calibration error", f"{key}.ece", -1),
        Line("Brier score", f"{key}.brier", -1),
    ]


SECTIONS = {
    "Clinical efficacy": [
        *(
            Line(f"CE-{labels} F1 {average.replace('_', ' ')}", f"ce.{labels}.{average}.f1")
            for labels in ("5", "13", "14")
            for average in ("micro", "macro", "per_report")
        ),
        Line("CE-13 precision micro", "ce.13.micro.precision"),
        Line("CE-13 recall micro", "ce.13.micro.recall"),
        Line("CE-14 Hits", "ce.14.hits", most=14),
    ],
    "Text overlap": [
        *(Line(f"BLEU-{order}", f"bleu_{order}") for order in "1234"),
        Line("METEOR", "meteor"),
        Line("ROUGE-L", "rouge_l"),
        Line("CIDEr-D", "cider", most=10),
    ],
    "IU MeSH groups": [
        Line("IU 13-group F1", "groups.micro.f1"),
        Line("IU 13-group precision", "groups.micro.precision"),
        Line("IU 13-group recall", "groups.micro.recall"),
        Line("Image-free baseline F1", "groups.blind.f1", 0),
        Line("Ratio to that baseline", "groups.blind.ratio", most=math.inf),
        Line("References' F1 (ceiling)", "groups.reference.micro.f1", 0),
    ],
    "Findings and attributes": [
        Line("RadRQI-5 F1", "radrqi.5.f1"),
        Line("RadRQI-13 (14-1) F1", "radrqi.13.f1"),
        Line("RadRQI top-K F1", "radrqi.f1"),
        Line("RadRQI top-K Hits", "radrqi.hits", most=math.inf),
        Line("MIRQI F1", "mirqi.f1"),
        Line("Keyword accuracy", "keywords.accuracy"),
        Line("Side accuracy", "sides.accuracy"),
        Line("Side stated", "sides.stated"),
    ],
    "Repetition": [
        Line("Distinct reports", "distinct", 0, math.inf),
        Line("Copied from training", "copied", 0),
        Line("Mention a prior study", "comparisons", 0),
        Line("Agreement with the plan", "plan.agreement"),
    ],
    "Classifier: abnormalities": _classifier_lines("abnormalities"),
    "Classifier: attributes": _classifier_lines("attributes"),
    "Error stages (F1 micro)": [
        Line("Classifier against truth", "stages.classifier_vs_truth.micro.f1"),
        Line("Text against classifier", "stages.text_vs_classifier.micro.f1"),
        Line("Text against truth", "stages.text_vs_truth.micro.f1"),
        Line("Reference against truth", "stages.reference_vs_truth.micro.f1"),
    ],
}

LINES = {line.key: line for lines in SECTIONS.values() for line in lines}


def score_tables(card: Results) -> Iterator[Table]:
    interval = f"{CONFIDENCE:.0%} interval"
    first, *others = card.systems
    header = [first.name, interval]
    for system in others:
        name = TITLES.get(system.name, system.name)
        header += [system.name, "difference", interval, "p"] if card.compared else [name]
    for title, lines in SECTIONS.items():
        if rows := [_row(card, line) for line in lines if line.key in first.values]:
            columns = zip([title, *header], *rows, strict=True)
            filled = [c for at, c in enumerate(columns) if at < 2 or set(c[1:]) != {BLANK}]
            (_, *kept), *rows = map(list, zip(*filled, strict=True))
            yield Table(title, kept, rows)
    if "stages.errors.missed_seen" in first.values:
        rows = [
            [title, *(str(first.values[f"stages.errors.{key}"]) for key in keys)]
            for title, keys in {
                "Missed in the text": ("missed_unseen", "missed_seen"),
                "False in the text": ("false_seen", "false_unseen"),
            }.items()
        ]
        yield Table("Findings in error", ["classifier errors", "decoder errors"], rows)


def label_tables(system: System, titles: Mapping[str, str]) -> Iterator[Table]:
    """Support, errors and scores of each label, for each key of `titles` that `system` has."""
    for key, title in titles.items():
        if labels := system.values.get(key):
            rows = [[name, *map(number, row.values())] for name, row in labels.items()]
            yield Table(title, ["support", "missed", "false", "precision", "recall", "F1"], rows)


def footnotes(card: Results) -> list[str]:
    notes = card.notes
    if card.compared:
        baseline = card.systems[0].name
        notes.append(f"Differences are from {baseline}; p is from a two-sided paired bootstrap.")
    elif len(card.systems) > 1:
        if card.texts:
            notes.append(CONSTANTS_NOTE)
        notes.append(f"*: the model is not better than this control at p < {SIGNIFICANCE}.")
    return [*notes, f"Signature: {card.signature}"]


def number(value: Any, sign: str = "", decimals: int = 3) -> str:
    if value is None or math.isnan(value):
        return BLANK
    return format(value, f"{sign}d" if isinstance(value, int) else f"{sign}.{decimals}f")


def _row(card: Results, line: Line) -> list[str]:
    first, *others = card.systems
    key = line.key
    show = partial(number, decimals=0 if key.endswith("hits") else 3)

    def span(interval: Interval | None, sign: str = "") -> str:
        return " to ".join(show(end, sign) for end in interval) if interval else BLANK

    interval = first.estimates[key].interval if key in first.estimates else None
    cells = [line.title, show(first.values[key]), span(interval)]
    for system in others:
        value = show(system.values.get(key))
        if not card.compared:
            cells.append(value + "*" * _unbeaten(card, system, line))
        elif gap := card.differences[system.name].get(key):
            cells += [value, show(gap.value, "+"), span(gap.interval, "+"), number(gap.p)]
        else:
            cells += [value, BLANK, BLANK, BLANK]
    return cells


def _unbeaten(card: Results, control: System, line: Line) -> bool:
    gap = card.differences[control.name].get(line.key)
    if not line.better or gap is None or gap.p is None:
        return False
    return gap.value * line.better >= 0 or gap.p >= SIGNIFICANCE
