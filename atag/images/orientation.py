"""Which way up a chest lies, by its pixels."""

import numpy as np

from atag.images.thumbnail import Thumbnail
from atag.images.views import frontal_score


def upright_turns(image: Thumbnail) -> int | None:
    """The quarter turns anticlockwise that a chest plainly needs. None if that is 1 or 3.

    A lateral view that is upside down looks too much like one that is not, and gets 0.
    """
    if image.frontal_fit >= 0.8:
        return 0
    turned = [image.turned(turns) for turns in range(4)]
    turns = max(range(4), key=lambda turns: _frontal_upright(turned[turns]))
    best = turned[turns]
    lead = _frontal_upright(best) - _frontal_upright(image)
    needed = max(0.55, min(image.lateral_fit, 0.75))  # more, if it passes as an upright lateral
    if lead > 0.1 and best.frontal_fit > needed and frontal_score(best) > 0:
        return turns
    if image.frontal_fit > 0.65 or not _lateral_on_its_side(image, turned[1], turned[3]):
        return 0
    lead = _lateral_upright(turned[1]) - _lateral_upright(turned[3])
    return None if abs(lead) < 1 else 1 if lead > 0 else 3


def _lateral_on_its_side(image: Thumbnail, *turned: Thumbnail) -> bool:
    rim = np.r_[:6, -6:0]
    air_above_and_below = image.pixels[:, rim].mean() - image.pixels[rim].mean() > 0.12
    return bool(air_above_and_below) and any(
        each.lateral_fit > max(0.55, image.lateral_fit) and frontal_score(each) < 0
        for each in turned
    )


def _frontal_upright(image: Thumbnail) -> float:
    denser_below = image.soft[48:, 12:52].mean() - image.soft[:16, 12:52].mean()
    return image.frontal_fit + 0.1 * float(denser_below)


def _lateral_upright(lateral: Thumbnail) -> float:
    """The diaphragm is a sharp step into white; the abdomen is wide, and the shoulders denser."""
    steps = np.diff(lateral.smooth, axis=0)[8:-8, 12:52]
    skew = (steps**3).mean() / ((steps**2).mean() ** 1.5 + 1e-12)
    soft = lateral.soft
    return float(skew + 11 * lateral.lateral_fit + 16 * soft[-16:].mean() - 25 * soft[-12:].max())
