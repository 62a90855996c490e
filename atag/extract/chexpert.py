"""The 14 CheXpert labels of a report, derived from its findings."""

import re
from collections.abc import Iterable

from atag.extract.finding import Finding
from atag.extract.finding import Labels as Labels
from atag.extract.rulebook import names, rules
from atag.extract.sections import sections
from atag.kg.ontology.lexicon import Lexicon

_RULES = rules("chexpert")

LABELS: tuple[str, ...] = tuple(_RULES["labels"])
"""In the order of the CheXpert labeler's columns."""

_VALUES = {"present": 1, "uncertain": -1, "absent": 0}
_PRECEDENCE = {None: 0, 0: 1, -1: 2, 1: 3}
_LABEL_OF: dict[str, str] = {
    name: label for label, listing in _RULES["labels"].items() for name in names(listing)
}
_LABEL_OF |= dict.fromkeys(names(_RULES["unlabelled"]), "")
_REASSURING = re.compile(rf"\b(?:{'|'.join(names(_RULES['reassuring']))})\b", re.IGNORECASE)
_INCIDENTAL = frozenset(names(_RULES["incidental"]))


def _label(finding: Finding, lexicon: Lexicon) -> str:
    if moves := _RULES["with_attribute"].get(finding.abnormality):
        for attribute in finding.attributes:
            if attribute.name in moves:
                return str(moves[attribute.name])
    return observation_of(finding.concept, lexicon)


def observation_of(concept: str, lexicon: Lexicon) -> str:
    """The label that an abnormality sets, or "" for none."""
    return next(
        (_LABEL_OF[name] for name in lexicon.kinds.get(concept, ()) if name in _LABEL_OF), ""
    )


def chexpert_labels(findings: Iterable[Finding], lexicon: Lexicon | None = None) -> Labels:
    """Present wins over uncertain, and uncertain over absent.

    No Finding is 1 when nothing but devices is present or uncertain. For a report that may be
    empty, which is no evidence of health, use `report_labels`.
    """
    lexicon = lexicon or Lexicon.builtin()
    labels: Labels = dict.fromkeys(LABELS)
    healthy = True
    for finding in findings:
        value = _VALUES[finding.status]
        if (label := _label(finding, lexicon)) and _PRECEDENCE[value] > _PRECEDENCE[labels[label]]:
            labels[label] = value
        if value and finding.abnormality not in _INCIDENTAL:
            healthy = healthy and lexicon.site(finding.concept) == "device"
    labels["No Finding"] = 1 if healthy else None
    return labels


def reassures(text: str) -> bool:
    """Whether a report in which nothing is found is a normal one, and not a placeholder."""
    return any(_REASSURING.search(text, start, end) for _, start, end in sections(text))


def report_labels(text: str, findings: list[Finding], lexicon: Lexicon | None = None) -> Labels:
    """A report's labels. With no usable text there are none, not even No Finding."""
    if findings or reassures(text):
        return chexpert_labels(findings, lexicon)
    return dict.fromkeys(LABELS)
