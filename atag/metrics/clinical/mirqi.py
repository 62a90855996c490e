"""MIRQI (Zhang et al. 2020): its authors' formula, faults included, on our extractor's mentions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from atag.extract.finding import Finding
from atag.metrics.clinical.labeler import LabelledText
from atag.metrics.measure import Measure, averaged, under

_ATTRIBUTE_WEIGHT = 0.3
_NEGATIVE_WEIGHT = 0.2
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
    references: Sequence[LabelledText],
    generated: Sequence[LabelledText],
    label_of: Mapping[str, str],
) -> Measure:
    categories = defaultdict(lambda: "other finding", {**label_of, **_OWN_CATEGORIES})
    pairs = zip(references, generated, strict=True)
    scores = np.array([_report(one.findings, other.findings, categories) for one, other in pairs])
    return averaged(under("mirqi", dict(zip(("precision", "recall", "f1"), scores.T, strict=True))))


def _report(
    reference: Sequence[Finding], generated: Sequence[Finding], categories: Mapping[str, str]
) -> tuple[float, float, float]:
    first = {categories[finding.abnormality]: finding for finding in reversed(reference)}
    right, false, missed, denied = 0.0, 0, 0, 0
    for finding in generated:
        if match := first.get(categories[finding.abnormality]):
            said, true = finding.status != "absent", match.status != "absent"
            if said and true:
                wanted = set(match.attributes)
                found = len(wanted.intersection(finding.attributes)) / (len(wanted) or 1)
                right += 1 - _ATTRIBUTE_WEIGHT + _ATTRIBUTE_WEIGHT * found
            false += said and not true
            missed += true and not said
            denied += not said and not true

    both_normal = all(finding.status == "absent" for finding in (*reference, *generated))
    precision = 1.0 if both_normal else right / (right + false + _EPSILON)
    recall = 1.0 if both_normal else right / (right + missed + _EPSILON)
    if denied:
        precision += _NEGATIVE_WEIGHT * (denied / (denied + missed + _EPSILON) - precision)
        recall += _NEGATIVE_WEIGHT * (denied / (denied + false + _EPSILON) - recall)
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
