"""Whether pixels show a chest radiograph, by rules that need no trained model."""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from atag.images.templates import Fit, Plane, fits
from atag.images.views import frontal_score

SIDE = 64
MOST_DOUBT = 1.25
"""Summed over the signs."""
CLEAR_FIT = 0.76
"""What fits the frontal sketch so well is given the benefit of far more doubt."""

_MIDDLE = np.s_[10:54, 10:54]
_NO_LUNGS = "it shows no lungs in an upright trunk"
_SHARP = "it has the sharp detail of a photograph, a document or a scan"
_FLAT = "it has the flat areas of a drawing, a document or a scan"


class Verdict(NamedTuple):
    frontal_score: float
    negative: bool
    """Whether it is a chest with black and white exchanged."""
    objection: str | None


class _Sign(NamedTuple):
    """A measurement. Its doubt is 0 as far as `usual`, and grows through 1 at `rare`."""

    value: float
    usual: float
    rare: float
    objection: str

    @property
    def doubt(self) -> float:
        return max(0.0, (self.value - self.usual) / (self.rare - self.usual))


def screen(thumbnail: Plane) -> Verdict:
    """Judge an image of `SIDE` pixels a side, from 0 to 1."""
    small = np.asarray(Image.fromarray(thumbnail).reduce(2))
    fit, negative_fit = fits(small)
    signs = _signs(thumbnail, fit)
    doubt = _doubt(signs, fit)
    if doubt > 0.7 * MOST_DOUBT and _is_positive(1 - thumbnail, negative_fit):
        return Verdict(frontal_score(1 - small, negative_fit), True, None)
    worst = max(signs, key=lambda sign: sign.doubt)
    objection = worst.objection if doubt > MOST_DOUBT else None
    return Verdict(frontal_score(small, fit), False, objection)


def _doubt(signs: list[_Sign], fit: Fit) -> float:
    return sum(sign.doubt for sign in signs) / (2.5 if fit.frontal >= CLEAR_FIT else 1)


def _is_positive(pixels: Plane, fit: Fit) -> bool:
    """Far stricter than passing, since turning an image that was right spoils it unseen."""
    clear = fit.frontal >= CLEAR_FIT or (fit.lateral > 0.6 and _air_beside(pixels) > 0.2)
    return clear and _doubt(_signs(pixels, fit), fit) < 0.3 * MOST_DOUBT


def in_colour(swatch: Image.Image) -> bool:
    """A tint, which follows the brightness, and a few coloured marks do not count."""
    samples = np.asarray(swatch, np.float32).reshape(-1, 3)
    brightness, chroma = samples[:, :1] / 255, samples[:, 1:] - 128
    curve = brightness ** np.arange(3)
    untinted = chroma - curve @ np.linalg.lstsq(curve, chroma)[0]
    return bool(np.median(np.hypot(*untinted.T)) > 4 or np.median(np.hypot(*chroma.T)) > 35)


def _signs(pixels: Plane, fit: Fit) -> list[_Sign]:
    smooth, soft = _blur(pixels, 1), _blur(pixels, 2)
    detail = np.abs(pixels - smooth)[_MIDDLE]
    typical_detail, edges = np.percentile(detail, [50, 98])
    busyness = detail.mean() / (soft[_MIDDLE].std() + 1e-6)
    above, below = np.maximum.accumulate(soft), np.maximum.accumulate(soft[::-1])[::-1]
    hollow = ((np.minimum(above, below) - soft) * (pixels > 0.08))[_MIDDLE].mean()
    down, across = (np.abs(np.diff(smooth[8:44, 16:48], 2, axis)).mean() for axis in (0, 1))
    stripes = abs(across - down) / (across + down + 1e-9)
    return [
        _Sign(max(fit), 0.68, 0.2, _NO_LUNGS),
        _Sign(hollow, 0.03, -0.05, _NO_LUNGS),  # tissue that is darker than that above and below
        _Sign(_air_beside(pixels), 0.08, -0.22, _NO_LUNGS),
        _Sign(stripes, 0.52, 0.72, _NO_LUNGS),  # a limb's bones all run one way
        _Sign(soft[44:62, 12:52].max(), 0.8, 0.5, _NO_LUNGS),  # the abdomen is dense
        _Sign(soft[8:58, 12:52].max(1).min(), 0.4, 0, _NO_LUNGS),  # the trunk spans the height
        _Sign(busyness, 0.15, 0.27, _SHARP),
        _Sign(edges, 0.115, 0.19, _SHARP),
        _Sign(edges / (typical_detail + 1e-5), 9, 25, _FLAT),
        _Sign(busyness, 0.045, 0.015, _FLAT),
    ]


def _air_beside(pixels: Plane) -> float:
    """How much darker the image's sides are than its middle."""
    return float(pixels[8:60, 20:44].mean() - pixels[:40, np.r_[:6, -6:0]].mean())


def _blur(pixels: Plane, radius: float) -> Plane:
    return _gaussian(radius) @ pixels @ _gaussian(radius).T


@cache
def _gaussian(radius: float) -> Plane:
    places = np.arange(SIDE, dtype=np.float32)
    weights: Plane = np.exp(-(((places[:, None] - places) / radius) ** 2) / 2)
    weights /= weights.sum(1, keepdims=True)
    return weights
