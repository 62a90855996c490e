"""The 14 CheXpert labels of a report, derived from its findings."""

from collections.abc import Iterable

from atag.extract.finding import Finding, Labels
from atag.extract.rulebook import names, rules
from atag.kg.ontology.lexicon import Lexicon

_RULES = rules("chexpert")

LABELS: tuple[str, ...] = tuple(_RULES["labels"])
"""In the order of the CheXpert labeler's columns."""

_NO_LABELS: Labels = dict.fromkeys(LABELS)
_VALUES = {"present": 1, "uncertain": -1, "absent": 0}
_PRECEDENCE = {None: 0, 0: 1, -1: 2, 1: 3}
_LABEL_OF: dict[str, str] = {
    name: label for label, listing in _RULES["labels"].items() for name in names(listing)
}
_LABEL_OF |= dict.fromkeys(names(_RULES["unlabelled"]), "")
_INCIDENTAL = frozenset(names(_RULES["incidental"]))
_UNWANTED = frozenset(names(_RULES["unwanted_devices"]))
_OUTSIDE_THE_LUNG = frozenset(names(_RULES["outside_the_lung"]))
_MOVES: dict[str, dict[str, str]] = _RULES["with_attribute"]
_SUGGESTS: dict[str, str] = _RULES["suggests"]


def observation_of(concept: str, lexicon: Lexicon) -> str:
    """The label that an abnormality sets, or "" for none."""
    for name in lexicon.kinds.get(concept, ()):
        if (label := _LABEL_OF.get(name)) is not None:
            elsewhere = label == "Lung Lesion" and lexicon.site(concept) in _OUTSIDE_THE_LUNG
            return "" if elsewhere else label
    return ""


def is_incidental(concept: str, lexicon: Lexicon) -> bool:
    """Whether a report may assert an abnormality and still have No Finding."""
    name = lexicon.concepts[concept].name if concept in lexicon.concepts else ""
    return name in _INCIDENTAL or (lexicon.site(concept) == "device" and name not in _UNWANTED)


def chexpert_labels(findings: Iterable[Finding], lexicon: Lexicon | None = None) -> Labels:
    """Present wins over uncertain, and uncertain over absent.

    No Finding is 1 when nothing is asserted but incidental findings and well-placed devices. That
    is not enough for a report, which may be empty or partly unread: use `Extractor.labels`.
    """
    lexicon = lexicon or Lexicon.builtin()
    labels = _NO_LABELS.copy()
    healthy = True
    for finding in findings:
        value, label = _VALUES[finding.status], _LABEL_OF.get(finding.abnormality)
        if label is None:
            label = observation_of(finding.concept, lexicon)
        if finding.attributes and (moves := _MOVES.get(finding.abnormality)):
            label = next((moves[a.name] for a in finding.attributes if a.name in moves), label)
        if label and _PRECEDENCE[value] > _PRECEDENCE[labels[label]]:
            labels[label] = value
        if value:
            if (second := _SUGGESTS.get(finding.abnormality)) and labels[second] != 1:
                labels[second] = -1
            healthy = healthy and not finding.malpositioned
            healthy = healthy and is_incidental(finding.concept, lexicon)
    labels["No Finding"] = 1 if healthy else None
    return labels
