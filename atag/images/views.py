"""Which of a study's images is the frontal view, and which the lateral."""

import math
from collections.abc import Sequence
from typing import TypeVar

from atag.images.thumbnail import Thumbnail

STATED_SCORES: dict[str | None, float] = {"frontal": math.inf, "lateral": -math.inf}

Item = TypeVar("Item")


def frontal_score(image: Thumbnail) -> float:
    """The log odds of a frontal view against a lateral one.

    None of the signs needs two clear lungs, so that a whited-out lung is still seen from the front.
    """
    chest, soft = image.halved[8:18], image.soft
    profile = chest.mean(axis=0)
    ridge = (
        max(  # the bright band of the mediastinum between two darker ones
            profile[middle - 1 : middle + 1].mean()
            - max(profile[middle - 7 : middle - 4].mean(), profile[middle + 4 : middle + 7].mean())
            for middle in range(13, 20)
        )
        / (chest.std() + 1e-6)
    )
    spine = soft[10:50, 24:40].mean(0).max() - soft[10:50, 12:52].mean()
    width = (soft[12:40] > 0.15).mean()
    centred = soft - soft.mean()
    symmetry = (centred * centred[:, ::-1]).mean() / (centred.var() + 1e-9)
    signs = 3.6 * ridge + 36.7 * spine + 28.5 * width + 3.1 * symmetry - 24.2 * image.hollow
    return float(signs - 31.6)


def choose_views(scored: Sequence[tuple[float, Item]]) -> tuple[Item | None, Item | None]:
    """The most clearly frontal and the most clearly lateral image, where there is one."""
    if not scored:
        return None, None
    highest, frontal = max(scored, key=lambda image: image[0])
    lowest, lateral = min(scored, key=lambda image: image[0])
    return (frontal if highest > 0 else None), (lateral if lowest <= 0 else None)
