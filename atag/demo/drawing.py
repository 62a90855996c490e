"""Synthetic radiographs: soft shapes on a unit square, with the patient's left on the right."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from atag.demo.cases import SIDES, Case

SIZE = 128
OUTWARD = {"left": 1, "right": -1}

Plane = NDArray[np.float64]


class _Film:
    """Coordinates with the small shift and zoom of one exposure; x is 0 at the midline."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        y, x = np.mgrid[:SIZE, :SIZE] / SIZE - 0.5
        zoom = rng.uniform(0.95, 1.05)
        self.x = x * zoom + rng.uniform(-0.02, 0.02)
        self.y = y * zoom + rng.uniform(0.48, 0.52)

    def ellipse(self, x: float, y: float, width: float, height: float) -> Plane:
        radius = np.hypot((self.x - x) / width, (self.y - y) / height)
        return _inside((1 - radius) * min(width, height))

    def develop(self, density: Plane) -> Image.Image:
        exposed = density * self.rng.uniform(0.85, 1.0) + self.rng.normal(0, 0.015, density.shape)
        return Image.fromarray((255 * exposed.clip(0, 1)).astype(np.uint8))


def frontal(case: Case, rng: np.random.Generator) -> Image.Image:
    film = _Film(rng)
    x, y = film.x, film.y
    air = np.zeros_like(x)
    for side in SIDES:
        outward = OUTWARD[side] * x
        floor = 0.78 + 2.2 * (outward - 0.17) ** 2  # the dome of the diaphragm
        if case.effusion and side in case.effusion.sides:
            floor = _fluid_level(case, rng) - 0.9 * outward**2  # a meniscus
        air += film.ellipse(OUTWARD[side] * 0.215, 0.56, 0.165, 0.44) * _inside(floor - y)
    heart_width = rng.uniform(0.21, 0.24) if case.cardiomegaly else rng.uniform(0.12, 0.15)
    air *= 1 - film.ellipse(0.04, 0.68, heart_width, 0.15)

    density = 0.6 * film.ellipse(0, 0.65, 0.47, 0.75) - 0.45 * air
    density += 0.05 * air * np.sin(62 * (y - 0.9 * x**2) + rng.uniform(0, 6))  # ribs
    spine = 0.04 * np.sin(7 * y) if case.scoliosis else 0
    density += 0.18 * _inside(0.028 - np.abs(x - spine))
    if case.nodule:
        height = 0.39 if case.nodule.zone == "upper" else 0.55
        across = OUTWARD[case.nodule.side] * rng.uniform(0.2, 0.29)
        radius = rng.uniform(0.028, 0.04)
        density += 0.4 * film.ellipse(across, height + rng.uniform(-0.02, 0.02), radius, radius)
    if case.pacemaker:
        across = OUTWARD[case.pacemaker] * rng.uniform(0.27, 0.32)
        density += film.ellipse(across, rng.uniform(0.22, 0.26), 0.055, 0.04)
    if case.catheter:
        course = OUTWARD[case.catheter] * (0.16 - 0.25 * y)
        density += 0.5 * _inside(0.006 - np.abs(x - course)) * _inside(0.42 - y)
    return film.develop(density)


def lateral(case: Case, rng: np.random.Generator) -> Image.Image:
    """Shows the heart's size and fluid, but not the side."""
    film = _Film(rng)
    floor = _fluid_level(case, rng) + 0 * film.x if case.effusion else 0.8 + 0.2 * film.x
    air = film.ellipse(0, 0.55, 0.3, 0.42) * _inside(floor - film.y)
    air *= 1 - 0.7 * film.ellipse(-0.16, 0.68, 0.2 if case.cardiomegaly else 0.13, 0.14)
    spine = _inside(0.035 - np.abs(film.x - 0.3 + 0.5 * (film.y - 0.5) ** 2))
    return film.develop(0.6 * film.ellipse(0, 0.6, 0.4, 0.7) - 0.4 * air + 0.18 * spine)


def _fluid_level(case: Case, rng: np.random.Generator) -> float:
    large = case.effusion is not None and case.effusion.size == "large"
    return rng.uniform(0.53, 0.58) if large else rng.uniform(0.72, 0.75)


def _inside(distance: Plane) -> Plane:
    """1 inside a shape and 0 outside it, with a soft edge."""
    edge: Plane = np.tanh(distance / 0.008)
    return (1 + edge) / 2
