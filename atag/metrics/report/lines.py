"""How each score is named and shown, and in which table."""

import math
from collections.abc import Collection
from typing import NamedTuple

from atag.metrics.settings import EXTRA

CONTROL_TITLES = {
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
    least: float = 0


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
            for labels in ("14", "13", "5")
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
    "IU MeSH groups": [
        Line("IU 13-group F1", "groups.micro.f1"),
        Line("IU 13-group precision", "groups.micro.precision"),
        Line("IU 13-group recall", "groups.micro.recall"),
        Line("Image-free baseline F1", "groups.blind.f1", 0),
        Line("Ratio to that baseline", "groups.blind.ratio", most=math.inf),
        Line("References' F1 (ceiling)", "groups.reference.micro.f1", 0),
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
    "Pointing": [
        Line("Peak inside the box", "pointing.inside"),
        Line("Fixed point inside", "pointing.fixed.inside", 0),
        Line("Gain in being inside", "pointing.gain.inside", least=-1),
        Line("Peak on the box's side", "pointing.side"),
        Line("Fixed point on its side", "pointing.fixed.side", 0),
        Line("Gain in the side", "pointing.gain.side", least=-1),
    ],
    "Default wording": [
        Line("F1, hedges counted", "wording.reported.micro.f1"),
        Line("IU 13-group F1, hedges counted", "wording.groups.micro.f1"),
        Line("True cases denied", "wording.hidden", -1),
    ],
}

_LINES = {line.key: line for lines in SECTIONS.values() for line in lines}
_LINES["ce.14.f1"] = Line("CE-14 F1", "ce.14.f1")  # of one report
_WORDS = {
    "bertscore": "BERTScore",
    "radrqi": "RadRQI",
    "mirqi": "MIRQI",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "per_report": "per report",
    **dict.fromkeys([EXTRA, "labels", "classification", "abnormalities"], ""),
}
_ERRORS = ("missed", "false", "hidden", "cases_denied", "omitted", "unplanned")


def line_of(key: str, lower_is_better: Collection[str] = ()) -> Line:
    """For any key. One that no table lists has a title made from its steps, and no bounds."""
    steps = key.split(".")
    if steps[0] == "datasets" and len(steps) > 2:
        line = line_of(".".join(steps[2:]), lower_is_better)
        return line._replace(title=f"{line.title} ({steps[1]})", key=key)
    if key in _LINES:
        return _LINES[key]
    lower = {name.casefold() for name in lower_is_better} & {*map(str.casefold, [key, *steps])}
    better = -1 if lower or steps[-1] in _ERRORS or "errors" in steps else 1
    title = " ".join(filter(None, (_WORDS.get(step, step) for step in steps)))
    title = title.replace("ce ", "CE-", 1) if steps[0] == "ce" else title
    if steps[-1] in ("precision", "recall", "f1") and steps[0] in ("ce", "radrqi", "groups"):
        return Line(title, key)
    return Line(title, key, better, math.inf, -math.inf)


def distinct_titles(lines: list[Line]) -> list[Line]:
    """Side by side, the attributes' scores must say that they are not the abnormalities'."""
    return [
        line._replace(title=f"Attribute {line.title}")
        if "classification.attributes" in line.key and "attributes" not in line.title
        else line
        for line in lines
    ]
