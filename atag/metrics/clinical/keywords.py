"""Keyword accuracy and side accuracy."""

from collections.abc import Iterable, Sequence

import numpy as np

from atag.extract.finding import FindingAttribute
from atag.metrics.clinical.labeler import LabelledText
from atag.metrics.measure import Floats, Measure, Scores, pooled, ratio


def keyword_accuracy(
    references: Sequence[LabelledText], generated: Sequence[LabelledText]
) -> Measure:
    """The share of the references' abnormalities and attributes that are named, even if denied."""
    rows = [
        (len(reference.keywords & other.keywords), len(reference.keywords))
        for reference, other in zip(references, generated, strict=True)
    ]
    return pooled(
        np.array(rows, np.float64),
        lambda totals: {"keywords.accuracy": ratio(*totals.T)},
        per_report=True,
    )


def side_accuracy(references: Sequence[LabelledText], generated: Sequence[LabelledText]) -> Measure:
    """Over the abnormalities that both reports assert, and to which the reference gives a side."""
    rows = np.zeros((len(references), 3))
    for row, reference, other in zip(rows, references, generated, strict=True):
        for name in reference.present.keys() & other.present.keys():
            if true := sides_of(reference.present[name]):
                said = sides_of(other.present[name])
                row += (said == true, bool(said), 1)

    def finish(totals: Floats) -> Scores:
        right, stated, asked = totals.T
        return {"sides.accuracy": ratio(right, stated), "sides.stated": ratio(stated, asked)}

    support = {"sides.support": int(rows[:, 1].sum())}
    return pooled(rows, finish, details=support, per_report=True)


def sides_of(attributes: Iterable[FindingAttribute]) -> set[str]:
    sides = {attribute.name for attribute in attributes if attribute.type == "side"}
    return {"left", "right"} if "bilateral" in sides else sides
