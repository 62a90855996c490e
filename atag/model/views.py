"""Which of a study's images is the frontal view, and which the lateral."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

from atag.model.sketches import Fit

View = Literal["frontal", "lateral"]
VIEWS: tuple[View, ...] = ("frontal", "lateral")
DICOM_VIEWS: dict[str, View] = {
    **dict.fromkeys(("PA", "AP"), "frontal"),
    **dict.fromkeys(("LL", "RL", "LAT", "LATERAL"), "lateral"),
}
STATED_SCORES: dict[str | None, float] = {"frontal": math.inf, "lateral": -math.inf}

Item = TypeVar("Item")


def frontal_score(fit: Fit, stated: View | None = None) -> float:
    """Positive for a frontal view. A stated view is certain; else the pixels decide."""
    return STATED_SCORES[stated] if stated else fit.frontal - 0.4 * fit.lateral - 0.44


def choose_views(scored: Sequence[tuple[float, Item]]) -> tuple[Item | None, Item | None]:
    """The most clearly frontal and the most clearly lateral image, where there is one."""
    if not scored:
        return None, None
    highest, frontal = max(scored, key=lambda image: image[0])
    lowest, lateral = min(scored, key=lambda image: image[0])
    return (frontal if highest > 0 else None), (lateral if lowest <= 0 else None)
