"""Image files to pictures. A file's content tells its format, whatever its name."""

import gzip
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PIL import Image, ImageOps

from atag.errors import AtagError
from atag.images.decoded import (
    EXPANDS_TOO_FAR,
    MAX_BYTES,
    TOO_LARGE,
    ImageError,
    Picture,
    check_size,
)
from atag.images.jpeg import decode_whole, is_ordinary

Format = Literal["PNG", "JPEG", "TIFF", "DICOM"]
HEAD_BYTES = 132
DICOM_HEADER_BYTES = 1 << 20

_JPEG_LS = b"\xff\xf7\0"  # the start of its frame header
_IGNORE_DECODERS = ("ignore", None, Warning, re.compile(r"(pydicom|PIL)\b"), 0)
_DECODER_LOGGERS = ("pydicom", "pydicom.pixels.decoders.base", "PIL.TiffImagePlugin")


@dataclass(frozen=True, slots=True, repr=False)
class Upload:
    """A file that is held in memory."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name


ImageFile = Path | Upload


@dataclass(frozen=True, slots=True, repr=False)
class Filing:
    """Where a DICOM header files its content. For comparing files, and never to be shown."""

    patient: tuple[str, ...]
    """The id, then whatever else tells patients apart. What the header lacks is ""."""
    study: tuple[str, ...]
    """Likewise, from the UID."""
    series: str
    is_image: bool

    def differs_from(self, other: "Filing") -> Literal["patients", "studies"] | None:
        def differ(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
            return any(a and b and a != b for a, b in zip(ours, theirs, strict=True))

        if differ(self.patient, other.patient):
            return "patients"
        return "studies" if differ(self.study, other.study) else None


def read_bytes(file: ImageFile, most: int) -> bytes:
    """A file's first bytes, or those of what it holds if it is gzipped."""
    with io.BytesIO(file.content) if isinstance(file, Upload) else file.open("rb") as stream:
        gzipped = stream.read(2) == b"\x1f\x8b"
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        return gzip.open(stream).read(most) if gzipped else stream.read(min(most, size))


def format_of(head: bytes) -> Format | None:
    """From a file's first `HEAD_BYTES`."""
    if head[128:132] == b"DICM":
        return "DICOM"
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG"):
        return "PNG"
    if head.startswith((b"II*\0", b"MM\0*")):
        return "TIFF"
    # With no file header, DICOM begins with an element of group 2 or 8.
    return "DICOM" if head.startswith((b"\2\0", b"\x08\0", b"\0\x08")) else None


@contextmanager
def _silenced_decoders() -> Iterator[None]:
    """pydicom quotes the values that it finds fault with, and those can be names or ids.

    `warnings.catch_warnings` is not thread-safe, so each use adds and removes its own filters.
    """

    def drop(_: logging.LogRecord) -> bool:
        return False

    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_DECODERS)
    for name in _DECODER_LOGGERS:
        logging.getLogger(name).addFilter(drop)
    try:
        yield
    finally:
        filters.remove(_IGNORE_DECODERS)
        for name in _DECODER_LOGGERS:
            logging.getLogger(name).removeFilter(drop)


@contextmanager
def naming(file: ImageFile) -> Iterator[None]:
    """Turn whatever goes wrong with an image into one message that names its file."""
    try:
        with _silenced_decoders():
            yield
    except ImageError as error:
        raise AtagError(f"{file} {error}") from None
    except FileNotFoundError:
        raise AtagError(f"{file} does not exist.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise AtagError(f"{file} cannot be opened: {error.strerror}.") from None
    except Image.DecompressionBombError:
        raise AtagError(f"{file} {TOO_LARGE}") from None
    except MemoryError:
        raise AtagError(f"{file} does not fit in the free memory.") from None
    except Exception:  # decoders raise anything, and their words can hold DICOM identity
        raise AtagError(f"{file} is damaged or cut short. Copy or export it again.") from None


def read_filing(file: ImageFile) -> Filing | None:
    """None unless the file is DICOM with a header that can be read."""
    with suppress(AtagError), naming(file):
        if format_of(read_bytes(file, HEAD_BYTES)) == "DICOM":
            from atag.images.dicom import is_image, parse_dicom

            header = parse_dicom(read_bytes(file, DICOM_HEADER_BYTES), header_only=True)

            def values(*keywords: str) -> tuple[str, ...]:
                return tuple(str(header.get(each) or "").strip(" ^").upper() for each in keywords)

            return Filing(
                values("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
                values("StudyInstanceUID", "AccessionNumber", "StudyDate", "PatientAge"),
                values("SeriesInstanceUID")[0],
                is_image(header),
            )
    return None


def decode(file: ImageFile, side: int) -> Picture:
    """Detail beyond `side` pixels a side may be left out. Call it within `naming`."""
    kind = format_of(read_bytes(file, HEAD_BYTES))
    if kind is None:
        raise ImageError("is not a readable PNG, JPEG, TIFF or DICOM image.")
    size = len(file.content) if isinstance(file, Upload) else file.stat().st_size
    if size > MAX_BYTES:
        raise ImageError(f"has {size >> 20:,} MiB; the limit is {MAX_BYTES >> 20} MiB.")
    content = read_bytes(file, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ImageError(EXPANDS_TOO_FAR)
    if kind == "DICOM":
        from atag.images.dicom import dicom_picture, parse_dicom

        return dicom_picture(parse_dicom(content), side)
    if kind == "JPEG" and not is_ordinary(content):
        codec = "jpegls" if _JPEG_LS in content[:DICOM_HEADER_BYTES] else "jpeg8"
        return Picture.of_samples(decode_whole(content, codec), side)
    return _decode_with_pillow(content, kind, side)


def _decode_with_pillow(content: bytes, kind: Format, side: int) -> Picture:
    Image.open(io.BytesIO(content), formats=[kind]).verify()  # decoding skips PNG's checksums
    with Image.open(io.BytesIO(content), formats=[kind]) as image:
        check_size(*image.size)
        if kind == "PNG" and content[24] == 16 and image.mode.startswith("RGB"):
            import imagecodecs  # Pillow would keep 8 bits, which is 4 of a 12-bit image's

            return Picture.of_samples(imagecodecs.png_decode(content), side)
        image.draft("YCbCr", (side, side))  # JPEG can skip the detail that resizing would lose
        ImageOps.exif_transpose(image, in_place=True)
        return Picture.of(image, side)
