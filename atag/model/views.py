"""Which of a study's images is the frontal view, and which the lateral."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

View = Literal["frontal", "lateral"]
VIEWS: tuple[View, ...] = ("frontal", "lateral")
DICOM_VIEWS: dict[str, View] = {
    **dict.fromkeys(("PA", "AP"), "frontal"),
    **dict.fromkeys(("LL", "RL", "LAT", "LATERAL"), "lateral"),
}
STATED_SCORES: dict[str | None, float] = {"frontal": math.inf, "lateral": -math.inf}

Item = TypeVar("Item")


def frontal_score(pixels: NDArray[np.float32], stated: View | None = None) -> float:
    """Positive for a frontal view. A stated view is certain; else the pixels decide.

    Only from the front does the chest show a bright band, the mediastinum, between two dark ones.
    """
    if stated:
        return STATED_SCORES[stated]
    chest = np.asarray(Image.fromarray(pixels).resize((32, 32), Image.Resampling.BOX))[8:18]
    profile = chest.mean(axis=0)
    ridge = max(
        profile[middle - 1 : middle + 1].mean()
        - max(profile[middle - 7 : middle - 4].mean(), profile[middle + 4 : middle + 7].mean())
        for middle in range(13, 20)
    )
    return float(ridge / (chest.std() + 1e-6)) - 1


def choose_views(scored: Sequence[tuple[float, Item]]) -> tuple[Item | None, Item | None]:
    """The most clearly frontal and the most clearly lateral image, where there is one."""
    if not scored:
        return None, None
    highest, frontal = max(scored, key=lambda image: image[0])
    lowest, lateral = min(scored, key=lambda image: image[0])
    return (frontal if highest > 0 else None), (lateral if lowest <= 0 else None)
