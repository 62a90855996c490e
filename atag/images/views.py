"""Which of a study's images is the frontal view, and which the lateral."""

import math
from collections.abc import Sequence
from typing import TypeVar

from atag.images.templates import Fit, Plane

STATED_SCORES: dict[str | None, float] = {"frontal": math.inf, "lateral": -math.inf}

Item = TypeVar("Item")


def frontal_score(thumbnail: Plane, fit: Fit) -> float:
    """Positive for a frontal view, from an image of the sketches' size and its fit to them.

    Fluid can spoil the fit, but leaves the bright band of the mediastinum between two dark ones.
    """
    chest = thumbnail[8:18]
    profile = chest.mean(axis=0)
    ridge = max(
        profile[middle - 1 : middle + 1].mean()
        - max(profile[middle - 7 : middle - 4].mean(), profile[middle + 4 : middle + 7].mean())
        for middle in range(13, 20)
    )
    return float(fit.frontal - 0.4 * fit.lateral + 0.1 * ridge / (chest.std() + 1e-6) - 0.51)


def choose_views(scored: Sequence[tuple[float, Item]]) -> tuple[Item | None, Item | None]:
    """The most clearly frontal and the most clearly lateral image, where there is one."""
    if not scored:
        return None, None
    highest, frontal = max(scored, key=lambda image: image[0])
    lowest, lateral = min(scored, key=lambda image: image[0])
    return (frontal if highest > 0 else None), (lateral if lowest <= 0 else None)
