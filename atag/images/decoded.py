"""A decoded image, whatever its file's format, and the limits on what is decoded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from atag.images.placement import WHOLE, Placement
from atag.types import View

MAX_PIXELS = 64_000_000  # a large detector has 18 million
MAX_BYTES = 256 << 20
TOO_LARGE = f"has too many pixels; the limit is {MAX_PIXELS:,}. Shrink it."
EXPANDS_TOO_FAR = f"expands to more than the limit of {MAX_BYTES >> 20} MiB."
SWATCH = (48, 48)


class ImageError(Exception):
    """What is wrong with an image, in words that follow its name and hold nothing from it."""


@dataclass(frozen=True, slots=True)
class Picture:
    greys: Image.Image
    """Of mode F, in any range."""
    swatch: Image.Image | None = None
    """A sample of its pixels in YCbCr, if the file has colours."""
    view: View | None = None
    orientation: Placement = WHOLE
    """The turns and mirroring that its header calls for."""
    other_subject: str | None = None
    """What the header says it is, where that is not a chest radiograph."""
    special_view: str | None = None
    """Such as "a decubitus view", by the header."""

    @classmethod
    def of(cls, image: Image.Image, side: int) -> "Picture":
        """Shrunk by a whole factor to no less than `side` a side. Transparent is black."""
        if image.mode.startswith(("I", "F")):
            return cls(_shrink(image.convert("F"), side))
        if image.has_transparency_data:
            layer = _shrink(image.convert("RGBA"), side)
            image = Image.new("RGB", layer.size)
            image.paste(layer, mask=layer)
        elif image.mode not in ("L", "RGB", "YCbCr"):
            image = image.convert("RGB")
        image = _shrink(image, side)
        if image.mode == "L":
            return cls(image.convert("F"))
        greys = image.getchannel("Y") if image.mode == "YCbCr" else image
        swatch = image.resize(SWATCH, Image.Resampling.NEAREST).convert("YCbCr")
        return cls(greys.convert("F"), swatch)

    @classmethod
    def of_samples(cls, samples: NDArray[Any], side: int) -> "Picture":
        """From [rows, columns] of any depth, or the same with alpha, RGB or both."""
        if samples.ndim == 3 and samples.shape[2] in (2, 4):
            samples = np.where(samples[..., -1:] > 0, samples[..., :-1], 0)
        if samples.ndim == 3 and (samples != samples[..., :1]).any():
            scale = np.float32(255 / max(int(samples.max()), 255))
            return cls.of(Image.fromarray((samples * scale).astype(np.uint8)), side)
        greys = Image.fromarray(np.atleast_3d(samples)[..., 0].astype(np.float32))
        return cls(_shrink(greys, side))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(TOO_LARGE)


def _shrink(image: Image.Image, side: int) -> Image.Image:
    factor = min(image.size) // side
    return Image.Image.reduce(image, factor) if factor > 1 else image
