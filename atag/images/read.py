"""Image files to square greyscale pixels."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from atag.images import screening, thumbnail
from atag.images.decoded import ImageError, Picture
from atag.images.formats import ImageFile, decode, naming
from atag.images.placement import WHOLE, Placement
from atag.images.views import STATED_SCORES
from atag.types import View

PREPROCESSING = 1
"""Raise this whenever an ordinary file would give other pixels: it keys the feature cache."""
MIN_SIDE = 32
MAX_ASPECT = 2.5

Repair = Literal["cropped", "inverted", "turned", "mirrored"]
REPAIRS: dict[Repair, str] = {
    "cropped": "a plain border was cut off",
    "inverted": "it was a negative, so it was inverted",
    "turned": "it was turned upright",
    "mirrored": "left and right were exchanged, as its DICOM header says that it is mirrored",
}


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Radiograph:
    path: ImageFile
    pixels: NDArray[np.float32]
    """From 0 (air) to 1 (bone)."""
    pixel_score: float
    """The log odds of a frontal view against a lateral one, by the pixels alone."""
    stated_view: View | None = None
    """By the caller or the DICOM header."""
    placement: Placement = WHOLE
    inverted: bool = False
    misoriented: bool = False
    """Whether the pixels contradict the header's Patient Orientation, which was disregarded."""
    objection: str | None = None
    """Why it does not seem to be a chest radiograph. Whether to refuse it is left to the caller."""
    borderline: bool = False
    """Whether the objection is weak enough for a trained model to outweigh it."""
    special_view: str | None = None
    """What the header calls a view that is neither a routine frontal nor a lateral one."""

    @property
    def frontal_score(self) -> float:
        """Positive for a frontal view, and infinite where the view is stated."""
        return STATED_SCORES.get(self.stated_view, self.pixel_score)

    @property
    def repairs(self) -> tuple[Repair, ...]:
        made = self.placement.cropped, self.inverted, self.placement.turns, self.placement.mirrored
        return tuple(compress(REPAIRS, made))

    def preview(self, side: int) -> Image.Image:
        """What was read, in its true proportions and with `side` pixels on its longer side."""
        with naming(self.path):
            greys = self.placement.apply(decode(self.path, side).greys)
            pixels = _squashed(greys, side)
        shown = 255 * (1 - pixels if self.inverted else pixels)
        size = (math.ceil(side * length / max(greys.size)) for length in greys.size)
        return Image.fromarray(shown.round().astype(np.uint8)).resize((next(size), next(size)))


def read_radiograph(
    path: ImageFile, size: int, view: View | None = None, *, repair: bool = True
) -> Radiograph:
    """Read a PNG, JPEG, TIFF or DICOM file, squashed to `size` a side.

    With `repair`, a plain border is cropped, a negative is inverted, and the chest is set upright.
    """
    with naming(path), np.errstate(all="ignore"):  # what is not finite ends as blank
        picture = decode(path, 2 * max(size, thumbnail.SIDE))
        crop = _within_border(picture.greys) if repair else WHOLE
        placement = Placement(*crop[:4], *picture.orientation[4:]) if repair else WHOLE
        verdict = _screened(picture, placement)
        misoriented = placement != crop and verdict.turns != 0
        if misoriented:  # a header that has the head wrong is not trusted with the sides
            placement, verdict = crop, _screened(picture, crop)
        if repair and verdict.turns:
            placement = crop._replace(turns=verdict.turns)
        greys = placement.apply(picture.greys)
        pixels = _squashed(greys, size)
    inverted = repair and verdict.negative
    plain_objection = _plain_objection(picture, *greys.size)
    return Radiograph(
        path,
        1 - pixels if inverted else pixels,
        verdict.frontal_score,
        view or picture.view,
        placement,
        inverted,
        misoriented,
        plain_objection or verdict.objection,
        verdict.borderline and not plain_objection,
        picture.special_view,
    )


def _screened(picture: Picture, placement: Placement) -> screening.Verdict:
    pixels = _squashed(placement.apply(picture.greys), thumbnail.SIDE)
    return screening.screen(thumbnail.Thumbnail(pixels))


def _squashed(greys: Image.Image, size: int) -> NDArray[np.float32]:
    pixels = np.asarray(greys.resize((size, size), Image.Resampling.BICUBIC))
    darkest, brightest = np.percentile(pixels, [0.1, 99.9]).tolist()
    if not brightest - darkest > 1e-4 * abs(brightest):
        raise ImageError("is blank.")
    stretched: NDArray[np.float32] = ((pixels - darkest) / (brightest - darkest)).clip(0, 1)
    return stretched


def _plain_objection(picture: Picture, width: int, height: int) -> str | None:
    if picture.other_subject:
        return f"its DICOM header says that it is {picture.other_subject}"
    if picture.swatch and screening.in_colour(picture.swatch):
        return "it is in colour"
    if min(width, height) < MIN_SIDE:
        return f"it has fewer than {MIN_SIDE} pixels a side"
    if not 1 / MAX_ASPECT < width / height < MAX_ASPECT:
        return "it is too long and narrow"
    return None


def _within_border(greys: Image.Image) -> Placement:
    """Cut off bars of one grey that lie on opposite sides.

    The air beside a patient can be as plain, so dark bars must be equal and end abruptly.
    """
    pixels = np.asarray(greys)
    brightness = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    top, bottom = _between_bars(brightness)
    left, right = _between_bars(brightness[top:bottom].T)
    width, height = greys.size
    return Placement(left / width, top / height, right / width, bottom / height)


def _between_bars(rows: NDArray[np.floating]) -> tuple[int, int]:
    whole = 0, len(rows)
    if not np.ptp(rows[[0, -1]]) <= 0.02:
        return whole
    grey = rows[0].mean()
    shares = (np.abs(rows - grey) > 0.03).mean(1)
    filled = np.flatnonzero(shares > 0.15)  # more than a caption or JPEG's ringing fills
    if len(filled) < max(len(rows) / 4, 3):
        return whole
    first, last = int(filled[0]), int(filled[-1])
    even = abs(first - (len(rows) - 1 - last)) <= 2 + 0.005 * len(rows)
    abrupt = max(shares[first + 1], shares[last - 1]) > 0.4
    return (first, last + 1) if grey > 0.8 or (even and abrupt) else whole
