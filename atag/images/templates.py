"""Rough drawings of a chest from the front and from the side, and how well an image fits them."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from atag.types import View

SIDE = 32

Plane = NDArray[np.float32]
Template = Callable[[Plane, Plane], tuple[Plane, NDArray[np.bool_]]]
"""Brightness, and where it is known. The lungs span about -1 to 1 in x and in y."""


def fit(thumbnail: Plane, view: View) -> float:
    """The correlation of an image of `SIDE` pixels a side with a template, where that is best."""
    pixels = thumbnail.ravel()
    patterns, weights = _placed(view)
    times = partial(np.einsum, "sp,p->s")  # `@` wakes BLAS threads, which take the backbone's cores
    variances = times(weights, pixels**2) - times(weights, pixels) ** 2
    return float((times(patterns, pixels) / np.sqrt(variances + 1e-3)).max())


def _frontal(x: Plane, y: Plane) -> tuple[Plane, NDArray[np.bool_]]:
    lungs = _oval(abs(x) - 0.55 - 0.12 * y, y - 0.35, 0.38, 1.35) * _step(1 - y)
    heart = _oval(x - 0.1, y - 0.75, 0.45, 0.6)
    spine = np.exp(-((x / 0.2) ** 2))
    trunk = (abs(x) < np.minimum(1.05, 1.25 + 0.6 * y)) & (y > -1.1) & (y < 1.5)
    return 0.12 * y + 0.25 * spine - 0.7 * lungs * (1 - heart), trunk


def _lateral(x: Plane, y: Plane) -> tuple[Plane, NDArray[np.bool_]]:
    lungs = _oval(x, y - 0.25, 1.1, 1.15) * _step(1 - y + 0.25 * x)
    heart = _oval(x + 0.6, y - 0.7, 0.6, 0.55)
    trunk = (abs(x) < np.minimum(0.95, 1.5 + 0.7 * y)) & (y > -1.35) & (y < 1.6)
    return -0.4 * x**2 - lungs * (1 - 0.5 * heart), trunk


def _oval(x: Plane, y: Plane, width: float, height: float) -> Plane:
    return _step(0.7 * (1 - np.hypot(x / width, y / height)))


def _step(distance: Plane) -> Plane:
    step: Plane = (1 + np.tanh(4 * distance)) / 2
    return step


@cache
def _placed(view: View) -> tuple[Plane, Plane]:
    if view == "frontal":
        return _place(_frontal, (0.42, 0.46, 0.5, 0.54, 0.58), (0.3, 0.37, 0.45), 0.12)
    return _place(_lateral, (0.38, 0.46, 0.54, 0.62), (0.22, 0.32, -0.22, -0.32), 0.2)


def _place(
    template: Template, midlines: tuple[float, ...], widths: tuple[float, ...], lean: float
) -> tuple[Plane, Plane]:
    """A row for each place, size and lean: the standardised pattern, and each pixel's weight."""
    down, across = (np.indices((SIDE, SIDE), np.float32).reshape(2, -1) + 0.5) / SIDE
    heights = (0.2, 0.27, 0.35)
    placings = product(midlines, (0.31, 0.39, 0.47, 0.55), widths, heights, (-lean, 0, lean))
    x, y, width, height, slope = np.array(list(placings), np.float32).T[..., None]
    brightness, known = template((across - x - slope * (down - y)) / width, (down - y) / height)
    weights = (known / known.sum(1, keepdims=True)).astype(np.float32)
    brightness -= (weights * brightness).sum(1, keepdims=True)
    spread = np.sqrt((weights * brightness**2).sum(1, keepdims=True))
    return weights * brightness / spread, weights
