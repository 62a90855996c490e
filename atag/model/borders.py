"""The plain border that a viewer, a figure or padding to a square puts around an image."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def without_border(greys: Image.Image) -> Image.Image:
    """Cut off bars of one grey that lie on opposite sides.

    The air beside a patient can be as plain, so dark bars must be equal and end abruptly.
    """
    pixels = np.asarray(greys)
    brightness = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    top, bottom = _between_bars(brightness)
    left, right = _between_bars(brightness[top:bottom].T)
    box = left, top, right, bottom
    return greys if box == (0, 0, *greys.size) else greys.crop(box)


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
