"""Whether pixels show a chest radiograph, by rules that need no trained model."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from atag.images.orientation import upright_turns
from atag.images.thumbnail import MIDDLE, Thumbnail
from atag.images.views import frontal_score

MOST_DOUBT = 1.25
"""Summed over the signs."""
CLEAR_FIT = 0.76
"""What fits the frontal template so well is given the benefit of far more doubt."""

_NO_LUNGS = "it shows no lungs in an upright trunk"
_SHARP = "it has the sharp detail of a photograph, a document or a scan"
_FLAT = "it has the flat areas of a drawing, a document or a scan"
_NOT_UPRIGHT = "it is not upright, and which end is the head is not clear"


class Verdict(NamedTuple):
    frontal_score: float
    negative: bool = False
    """Whether it is a chest with black and white exchanged."""
    turns: int = 0
    """The quarter turns anticlockwise that set it upright."""
    objection: str | None = None
    borderline: bool = False
    """Whether the objection is weak enough for better evidence to outweigh it."""


class _Sign(NamedTuple):
    """A measurement. Its doubt is 0 as far as `usual`, and grows through 1 at `rare`."""

    value: float
    usual: float
    rare: float
    objection: str

    @property
    def doubt(self) -> float:
        return max(0.0, (self.value - self.usual) / (self.rare - self.usual))


def screen(image: Thumbnail) -> Verdict:
    doubt, objection = _doubt(image)
    turns = upright_turns(image)
    turned, positive = image.turned(turns or 1), Thumbnail(1 - image.pixels)
    # A negative can look like a turned chest, and the reverse: the better fit decides.
    if (
        doubt > 0.7 * MOST_DOUBT
        and _is_positive(positive)
        and (turns == 0 or positive.best_fit > turned.best_fit)
    ):
        return Verdict(frontal_score(positive), negative=True)
    if turns and _doubt(turned)[0] < (0.7 if turned.frontal_fit > 0.68 else 0.25) * MOST_DOUBT:
        return Verdict(frontal_score(turned), turns=turns)
    if doubt > MOST_DOUBT:
        borderline = turns == 0 and doubt < 2 * MOST_DOUBT
        return Verdict(frontal_score(image), objection=objection, borderline=borderline)
    unclear = turns != 0 and turned.best_fit > 0.68
    return Verdict(frontal_score(image), objection=_NOT_UPRIGHT if unclear else None)


def in_colour(swatch: Image.Image) -> bool:
    """A tint, which follows the brightness, and a few coloured marks do not count."""
    samples = np.asarray(swatch, np.float32).reshape(-1, 3)
    brightness, chroma = samples[:, :1] / 255, samples[:, 1:] - 128
    curve = brightness ** np.arange(3)
    untinted = chroma - curve @ np.linalg.lstsq(curve, chroma)[0]
    return bool(np.median(np.hypot(*untinted.T)) > 4 or np.median(np.hypot(*chroma.T)) > 35)


def _is_positive(image: Thumbnail) -> bool:
    """Far stricter than passing, since inverting an image that was right spoils it unseen."""
    clear = image.frontal_fit >= CLEAR_FIT or (image.lateral_fit > 0.6 and image.air_beside > 0.2)
    return clear and _doubt(image)[0] < 0.3 * MOST_DOUBT


def _doubt(image: Thumbnail) -> tuple[float, str]:
    """The doubt that it is an upright chest, and the main reason."""
    signs = _signs(image)
    doubt = sum(sign.doubt for sign in signs) / (2.5 if image.frontal_fit >= CLEAR_FIT else 1)
    return doubt, max(signs, key=lambda sign: sign.doubt).objection


def _signs(image: Thumbnail) -> list[_Sign]:
    smooth, soft = image.smooth, image.soft
    detail = np.abs(image.pixels - smooth)[MIDDLE]
    typical_detail, edges = np.percentile(detail, [50, 98])
    busyness = detail.mean() / (soft[MIDDLE].std() + 1e-6)
    down, across = (np.abs(np.diff(smooth[8:44, 16:48], 2, axis)).mean() for axis in (0, 1))
    stripes = abs(across - down) / (across + down + 1e-9)
    # Any chest is either darker between shoulders and abdomen, or dense there. A limb is neither.
    trunk = image.lateral_fit + 0.65 * soft[24:44, 26:38].mean()
    # A child's ribs are as sharp as a photograph, but lie on both sides of a dense middle.
    ribs = 0.08 if soft[12:52, 26:38].max(1).min() > 0.6 and image.air_beside > 0.1 else 0
    return [
        _Sign(image.best_fit, 0.68, 0.2, _NO_LUNGS),
        _Sign(trunk, 0.92, 0.78, _NO_LUNGS),
        _Sign(image.hollow, 0.03, -0.05, _NO_LUNGS),
        _Sign(image.air_beside, 0.08, -0.22, _NO_LUNGS),
        _Sign(stripes, 0.52, 0.72, _NO_LUNGS),  # a limb's bones all run one way
        _Sign(soft[44:62, 12:52].max(), 0.8, 0.5, _NO_LUNGS),  # the abdomen is dense
        _Sign(soft[8:58, 12:52].max(1).min(), 0.4, 0, _NO_LUNGS),  # the trunk spans the height
        _Sign(busyness - ribs, 0.15, 0.27, _SHARP),
        _Sign(edges, 0.115, 0.19, _SHARP),
        _Sign(edges / (typical_detail + 1e-5), 9, 25, _FLAT),
        _Sign(busyness, 0.045, 0.015, _FLAT),
    ]
