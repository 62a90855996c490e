"""MIRQI (Zhang et al. 2020): its authors' formula, faults included, on our extractor's mentions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from atag.extract.finding import Finding
from atag.metrics.measure import Measure, averaged
from atag.metrics.reading import Reading

_ATTRIBUTE_WEIGHT = 0.3
_POSITIVE_WEIGHT = 0.8
_EPSILON = 1e-6

# MIRQI's categories beyond CheXpert's labels.
_OWN_CATEGORIES = {
    "airspace disease": "airspace disease",
    "calcification": "calcinosis",
    "diaphragmatic hernia": "hernia",
    "emphysema": "emphysema",
    "hernia": "hernia",
    "hiatal hernia": "hernia",
    "hypoinflation": "hypoinflation",
    "scar": "cicatrix",
    "scoliosis": "scoliosis",
}


def mirqi(
    references: Sequence[Reading],
    generated: Sequence[Reading],
    label_of: Mapping[str, str],
) -> Measure:
    def category(finding: Finding) -> str:
        name = finding.abnormality
        return _OWN_CATEGORIES.get(name) or label_of.get(name, "other finding")

    pairs = zip(references, generated, strict=True)
    scores = np.array([_report(one.findings, other.findings, category) for one, other in pairs])
    return averaged(
        dict(zip(("mirqi.precision", "mirqi.recall", "mirqi.f1"), scores.T, strict=True))
    )


def _report(
    reference: Sequence[Finding], generated: Sequence[Finding], category: Callable[[Finding], str]
) -> tuple[float, float, float]:
    first = {category(finding): finding for finding in reversed(reference)}
    outcomes = Counter[tuple[bool, bool]]()
    right = 0.0
    for finding in generated:
        if match := first.get(category(finding)):
            outcome = (_positive(finding), _positive(match))
            outcomes[outcome] += 1
            if all(outcome):
                wanted = set(match.attributes)
                found = len(wanted.intersection(finding.attributes)) / (len(wanted) or 1)
                right += 1 - _ATTRIBUTE_WEIGHT + _ATTRIBUTE_WEIGHT * found
    false, missed, denied = outcomes[True, False], outcomes[False, True], outcomes[False, False]
    both_normal = not any(map(_positive, (*reference, *generated)))

    def score(errors: int, other_errors: int) -> float:
        positive = 1.0 if both_normal else right / (right + errors + _EPSILON)
        negative = denied / (denied + other_errors + _EPSILON) if denied else positive
        return _POSITIVE_WEIGHT * positive + (1 - _POSITIVE_WEIGHT) * negative

    precision, recall = score(false, missed), score(missed, false)
    return precision, recall, 2 * precision * recall / (precision + recall or 1)


def _positive(finding: Finding) -> bool:
    return finding.status != "absent"
