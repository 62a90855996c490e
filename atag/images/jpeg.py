"""The JPEG family, as files and inside DICOM. Sizes are checked before anything is decoded."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from atag.images.decoded import MAX_PIXELS, TOO_LARGE, ImageError, check_size

MAX_SCANS = 100  # each is a pass over the whole image; encoders write about ten

_SCAN, _END, _CODING_STYLE = b"\xff\xda", b"\xff\xd9", b"\xff\x52"


def is_ordinary(stream: bytes) -> bool:
    """Whether a JPEG is the 8-bit lossy kind, which Pillow can decode at a lower resolution."""
    if stream.count(_SCAN) > MAX_SCANS:
        raise ValueError("too many scans")
    try:
        with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
            check_size(*image.size)
            return isinstance(image, JpegImageFile) and bool(image.quantization)
    except UnidentifiedImageError:
        return False


def decode_jpeg(stream: bytes, side: int) -> NDArray[Any]:
    """JPEG of any depth, or JPEG Lossless. Detail beyond `side` a side may be skipped."""
    if not is_ordinary(stream):
        return decode_whole(stream, "jpeg8")
    with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
        image.draft(None, (side, side))
        return np.asarray(image)


def decode_whole(stream: bytes, codec: str) -> NDArray[Any]:
    """Decode with one of imagecodecs' codecs, which refuse what overflows the buffer."""
    import imagecodecs

    if stream.rfind(_END) < stream.rfind(_SCAN):  # libjpeg would fill the rest with grey
        raise ImageError("is cut short. Copy or export it again.")
    buffer = np.empty(MAX_PIXELS, np.uint16).data  # pages that stay unwritten take no memory
    try:
        return np.asarray(getattr(imagecodecs, f"{codec}_decode")(stream, out=buffer))
    except ValueError:  # a codec's own errors are RuntimeErrors
        raise ImageError(TOO_LARGE) from None


def decode_jpeg_2000(stream: bytes, side: int | None) -> NDArray[Any]:
    """With `side`, only the wavelet levels that are needed for that size are decoded."""
    import imagecodecs
    from pydicom.pixels.utils import get_j2k_parameters

    with Image.open(io.BytesIO(stream), formats=["JPEG2000"]) as image:
        check_size(*image.size)
        samples = get_j2k_parameters(stream)
        bits = int(samples["precision"])
        if side is None or image.mode not in ("L", "I;16") or samples["is_signed"] or bits > 16:
            return np.asarray(imagecodecs.jpeg2k_decode(stream))
        levels = stream[stream.index(_CODING_STYLE, 45) + 9]
        image.reduce = _skippable(image.size, side, levels)  # type: ignore[method-assign,assignment]
        image.load()
        return np.asarray(np.asarray(image) >> -bits % 8)  # Pillow fills whole bytes from the top


def _skippable(size: tuple[int, int], side: int, levels: int) -> int:
    """Pillow rounds a reduced size to the nearest and OpenJPEG rounds it up: they must agree."""
    return max(
        level
        for level in range(min(levels, max(min(size) // side, 1).bit_length() - 1) + 1)
        if all(-length % (1 << level) <= (1 << level) / 2 for length in size)
    )
