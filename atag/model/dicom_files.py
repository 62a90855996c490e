"""DICOM files to datasets, within limits, and without a word of their content in any log."""

import io
import logging
import warnings
import zlib
from typing import IO

import pydicom
from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import DeflatedExplicitVRLittleEndian

from atag.model.pictures import MAX_BYTES, ImageError

MAX_READS = 200_000  # two or three for each element; a radiograph has a few hundred elements


class _Metered(io.BytesIO):
    """Ends a parse that wanders, as through the zeros of an unfinished download."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise ValueError("too many elements")
        return super().read(size)


def parse_dicom(content: bytes, *, header_only: bool = False) -> pydicom.Dataset:
    """With or without a file header. `file_meta` always has a transfer syntax."""
    # pydicom quotes the values that it finds fault with, and those can be names or ids.
    warnings.filterwarnings("ignore", module="pydicom")
    logging.getLogger("pydicom").propagate = False

    stream = _Metered(content)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        stream = _inflated(stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=header_only, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): pydicom.uid.ImplicitVRLittleEndian,
            (False, True): pydicom.uid.ExplicitVRLittleEndian,
            (False, False): pydicom.uid.ExplicitVRBigEndian,
        }[dataset.original_encoding]  # type: ignore[index]
    return dataset


def is_image(header: pydicom.Dataset) -> bool:
    """False only for what says that it is something else, such as a DICOMDIR or a report."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    known = isinstance(kind, pydicom.uid.UID) and kind.type == "SOP Class"
    return "Rows" in header or not known or "Image" in kind.name


def _inflated(stream: IO[bytes]) -> _Metered:
    content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ImageError(f"expands to more than the limit of {MAX_BYTES >> 20} MiB.")
    return _Metered(content)
