"""How sure a draft says it is of each finding."""

from typing import Literal, get_args

Wording = Literal["calibrated", "plain"]
"""`calibrated` hedges, and denies only what the model can rule out. `plain` is the papers' style:
every finding is stated flatly, and normal sentences are routine."""
WORDINGS: tuple[Wording, ...] = get_args(Wording)

Grade = Literal["stated", "probable", "possible"]
"""Of a finding that the text says is, or may be, there. The surest comes first."""
GRADES: tuple[Grade, ...] = get_args(Grade)

Certainty = Literal[Grade, "not excluded", "denied", "not assessed"]

CLAIMS: dict[Grade, tuple[float, float]] = {
    "stated": (0.65, 1.0),
    "probable": (0.5, 0.65),
    "possible": (0.15, 0.5),
}
"""How often a finding of each grade should be true."""

_FOLLOWS_FROM = {
    "opacity": {"infiltrate", "consolidation", "pneumonia", "atelectasis", "scar"},
    "hyperinflation": {"emphysema", "chronic obstructive pulmonary disease", "flattened diaphragm"},
    "pulmonary congestion": {"pulmonary edema"},
}


def with_signs(findings: set[str]) -> set[str]:
    """Reports and coders often give a diagnosis without its sign, which is true all the same.

    >>> sorted(with_signs({"atelectasis"}))
    ['atelectasis', 'opacity']
    """
    return findings | {sign for sign, causes in _FOLLOWS_FROM.items() if findings & causes}
