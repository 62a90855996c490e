"""The JPEG family, as files and inside DICOM. Sizes are checked before anything is decoded."""

import io
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from atag.images.decoded import ImageError, check_size

JPEG = b"\xff\xd8\xff"
MAX_SCANS = 100  # each is a pass over the whole image; encoders write about ten

_LOSSY, _LOSSLESS, _JPEG_LS = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA), 0xC3, 0xF7
_JPEG_2000, _CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"
_END = b"\xff\xd9"


class JpegFrame(NamedTuple):
    process: int
    bits: int
    height: int
    width: int
    channels: int

    @classmethod
    def of(cls, stream: bytes) -> "JpegFrame":
        at = 2
        for _ in range(10_000):
            at = stream.index(b"\xff", at)
            marker, length = struct.unpack_from(">BH", stream, at + 1)
            if marker in (*_LOSSY, _LOSSLESS, _JPEG_LS):
                frame = cls(marker, *struct.unpack_from(">BHHB", stream, at + 4))
                check_size(frame.width, frame.height)
                if frame.channels > 4 or stream.count(b"\xff\xda", at) > MAX_SCANS:
                    break
                return frame
            at += 1 if marker == 0xFF else 2 + length
        raise ValueError("no usable frame header")

    @property
    def ordinary(self) -> bool:
        """Whether it is the 8-bit lossy kind, the only one that Pillow reads."""
        return self.process in _LOSSY and self.bits == 8


def decode_jpeg(stream: bytes, side: int) -> NDArray[Any]:
    """JPEG of any depth, JPEG Lossless or JPEG-LS. Detail beyond `side` a side may be skipped."""
    import imagecodecs

    frame = JpegFrame.of(stream)
    if frame.ordinary:
        with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
            image.draft(None, (side, side))
            return np.asarray(image)
    if stream.rfind(_END) < stream.rfind(b"\xff\xda"):  # libjpeg would fill the rest with grey
        raise ImageError("is cut short. Copy or export it again.")
    decode = imagecodecs.jpegls_decode if frame.process == _JPEG_LS else imagecodecs.jpeg8_decode
    return np.asarray(decode(stream))


def decode_jpeg_2000(stream: bytes, side: int | None) -> NDArray[Any]:
    """With `side`, only the wavelet levels that are needed for that size are decoded."""
    import imagecodecs

    stream = stream[stream.index(_JPEG_2000) :]
    width, height, *origin = struct.unpack_from(">4I", stream, 8)
    channels, depth = struct.unpack_from(">HB", stream, 40)
    check_size(width, height)
    if channels > 3 or any(origin):
        raise ValueError("not a picture's codestream")
    bits = depth + 1  # over 128 if signed
    if side is None or channels > 1 or not 8 <= bits <= 16:
        return np.asarray(imagecodecs.jpeg2k_decode(stream))

    levels = stream[stream.index(_CODING_STYLE, 45) + 9]
    skipped = min(levels, max(min(width, height) // side, 1).bit_length() - 1)
    block = 1 << skipped
    with Image.open(io.BytesIO(stream), formats=["JPEG2000"]) as image:
        # Pillow rounds the reduced size to the nearest and OpenJPEG rounds it up: make them agree.
        image._size = (width + -width % block, height + -height % block)
        image.reduce = skipped  # type: ignore[method-assign,assignment]
        image.load()
        spare_bits = -bits % 8  # Pillow fills whole bytes from the top
        return np.asarray(np.asarray(image) >> spare_bits)
