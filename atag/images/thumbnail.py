"""A small copy of an image, and the measurements that the checks on it share."""

from functools import cache, cached_property

import numpy as np
from PIL import Image

from atag.images.templates import Plane, fit

SIDE = 64
MIDDLE = np.s_[10:54, 10:54]


class Thumbnail:
    def __init__(self, pixels: Plane) -> None:
        """`pixels` has `SIDE` a side, from 0 to 1."""
        self.pixels = np.ascontiguousarray(pixels)

    def turned(self, turns: int) -> "Thumbnail":
        """By quarter turns anticlockwise."""
        return Thumbnail(np.rot90(self.pixels, turns)) if turns else self

    @cached_property
    def halved(self) -> Plane:
        return np.asarray(Image.fromarray(self.pixels).reduce(2))

    @cached_property
    def smooth(self) -> Plane:
        return _gaussian(1) @ self.pixels @ _gaussian(1).T

    @cached_property
    def soft(self) -> Plane:
        return _gaussian(2) @ self.pixels @ _gaussian(2).T

    @cached_property
    def frontal_fit(self) -> float:
        return fit(self.halved, "frontal")

    @cached_property
    def lateral_fit(self) -> float:
        return fit(self.halved, "lateral")

    @property
    def best_fit(self) -> float:
        return max(self.frontal_fit, self.lateral_fit)

    @cached_property
    def hollow(self) -> float:
        """How much darker tissue is than that above and below it, as a lung is."""
        soft = self.soft
        above, below = np.maximum.accumulate(soft), np.maximum.accumulate(soft[::-1])[::-1]
        return float(((np.minimum(above, below) - soft) * (self.pixels > 0.08))[MIDDLE].mean())

    @cached_property
    def air_beside(self) -> float:
        """How much darker the image's sides are than its middle."""
        return float(self.pixels[8:60, 20:44].mean() - self.pixels[:40, np.r_[:6, -6:0]].mean())


@cache
def _gaussian(radius: float) -> Plane:
    places = np.arange(SIDE, dtype=np.float32)
    weights: Plane = np.exp(-(((places[:, None] - places) / radius) ** 2) / 2)
    weights /= weights.sum(1, keepdims=True)
    return weights
