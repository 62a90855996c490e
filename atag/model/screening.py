"""Whether pixels show a chest radiograph, by rules that need no trained model."""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from atag.model.sketches import Fit, Plane, fits

SIDE = 64
CLEAR_FIT = 0.76
"""What fits the frontal sketch so well is given the benefit of far more doubt."""

_MIDDLE = np.s_[10:54, 10:54]
_NO_LUNGS = "it shows no lungs in an upright trunk"
_SHARP = "it has the sharp detail of a photograph, a document or a scan"
_FLAT = "it has the flat areas of a drawing, a document or a scan"


class Verdict(NamedTuple):
    fit: Fit
    negative: bool
    """Whether it is a chest with black and white exchanged. `fit` is then its positive's."""
    objection: str | None


class _Sign(NamedTuple):
    """A measurement. At `usual` it counts for nothing, and at `never` it alone refuses."""

    value: float
    usual: float
    never: float
    objection: str

    @property
    def doubt(self) -> float:
        return max(0.0, (self.value - self.usual) / (self.never - self.usual))


def screen(thumbnail: Plane) -> Verdict:
    """Judge an image of `SIDE` pixels a side, from 0 to 1."""
    fit, negative_fit = fits(np.asarray(Image.fromarray(thumbnail).reduce(2)))
    objection = _objection(thumbnail, fit)
    if objection and _is_negative(1 - thumbnail, negative_fit):
        return Verdict(negative_fit, True, None)
    return Verdict(fit, False, objection)


def _objection(pixels: Plane, fit: Fit, tolerance: float = 1.0) -> str | None:
    signs = _signs(pixels, fit)
    if fit.frontal >= CLEAR_FIT:
        tolerance = 3.0
    if sum(sign.doubt for sign in signs) < tolerance:
        return None
    return max(signs, key=lambda sign: sign.doubt).objection


def _is_negative(positive: Plane, fit: Fit) -> bool:
    clear = fit.frontal >= CLEAR_FIT or (fit.lateral > 0.6 and _air_beside(positive) > 0.2)
    return clear and not _objection(positive, fit, tolerance=0.4)


def in_colour(swatch: Image.Image) -> bool:
    """A tint, which follows the brightness, and a few coloured marks do not count."""
    samples = np.asarray(swatch, np.float32).reshape(-1, 3)
    brightness, chroma = samples[:, :1] / 255, samples[:, 1:] - 128
    curve = brightness ** np.arange(3)
    untinted = chroma - curve @ np.linalg.lstsq(curve, chroma)[0]
    return bool(np.median(np.hypot(*untinted.T)) > 4 or np.median(np.hypot(*chroma.T)) > 35)


def _signs(pixels: Plane, fit: Fit) -> list[_Sign]:
    soft = _blur(pixels, 2)
    detail = np.abs(pixels - _blur(pixels, 1))[_MIDDLE]
    typical_detail, edges = np.percentile(detail, [50, 98])
    busyness = detail.mean() / (soft[_MIDDLE].std() + 1e-6)
    above, below = np.maximum.accumulate(soft), np.maximum.accumulate(soft[::-1])[::-1]
    hollow = ((np.minimum(above, below) - soft) * (pixels > 0.08))[_MIDDLE].mean()
    down, across = (np.abs(slope[_MIDDLE]).mean() for slope in np.gradient(soft))
    stripes = abs(across - down) / (across + down + 1e-9)
    return [
        _Sign(max(fit), 0.68, 0.3, _NO_LUNGS),
        _Sign(hollow, 0.03, -0.03, _NO_LUNGS),  # tissue that is darker than that above and below
        _Sign(_air_beside(pixels), 0.08, -0.22, _NO_LUNGS),
        _Sign(stripes, 0.48, 0.68, _NO_LUNGS),  # as of a limb
        _Sign(soft[44:62, 12:52].max(), 0.8, 0.5, _NO_LUNGS),  # the abdomen is dense
        _Sign(soft[8:58, 12:52].max(1).min(), 0.4, 0.05, _NO_LUNGS),  # the trunk spans the height
        _Sign(busyness, 0.15, 0.27, _SHARP),
        _Sign(edges, 0.115, 0.19, _SHARP),
        _Sign(edges / (typical_detail + 1e-5), 8, 18, _FLAT),
        _Sign(busyness, 0.045, 0.02, _FLAT),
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
    return weights / weights.sum(1, keepdims=True)
