"""A DICOM image as a viewer would show it. No identifying element leaves this package."""

import io
import zlib
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import processing
from pydicom.pixels.utils import pixel_array

from atag.images.decoded import EXPANDS_TOO_FAR, MAX_BYTES, ImageError, Picture, check_size
from atag.images.jpeg import decode_jpeg, decode_jpeg_2000, decode_whole
from atag.images.placement import WHOLE, Placement
from atag.types import parse_view

_OTHER_MODALITIES = {
    "CT": "a CT image",
    "MR": "an MR image",
    "MG": "a mammogram",
    "XA": "an angiogram",
    **dict.fromkeys(("US", "IVUS"), "an ultrasound image"),
    **dict.fromkeys(("NM", "PT"), "a nuclear medicine image"),
    **dict.fromkeys(("IO", "PX"), "a dental radiograph"),
    **dict.fromkeys(("ES", "GM", "OP", "SM", "XC"), "a photograph"),
}
_SPECIAL_VIEWS = {
    **dict.fromkeys(("LLD", "RLD"), "a decubitus view"),
    **dict.fromkeys(("LLO", "RLO", "LAO", "RAO", "LPO", "RPO"), "an oblique view"),
}
_OPPOSITES = dict(zip("LRHFAP", "RLFHPA", strict=True))
# Only terms that rule out the chest: hospitals also write their own, in their own languages.
_OTHER_PARTS = """
    ABDOMEN ABDOMENPELVIS ANKLE ARM BRAIN BREAST CALCANEUS CALF CLAVICLE COCCYX CSPINE ELBOW
    EXTREMITY FACE FEMUR FIBULA FINGER FOOT FOREARM HAND HEAD HIP HUMERUS JAW KNEE LEG LSPINE
    LSSPINE NECK PATELLA PELVIS SHOULDER SKULL SSPINE THIGH THUMB TIBIA TOE WRIST
"""


def dicom_picture(dicom: Dataset, side: int) -> Picture:
    if "PixelData" not in dicom:
        raise ImageError("is DICOM with no image in it, or is cut short.")
    check_size(dicom.Columns, dicom.Rows)
    subject = _other_subject(dicom)
    if int(dicom.get("NumberOfFrames") or 1) > 1:
        raise ImageError(
            f"is not a chest radiograph: it is {subject or 'a series'} of many frames."
        )
    if dicom.PhotometricInterpretation.startswith("MONOCHROME"):
        stored = Picture.of_samples(_unpadded_samples(dicom, side), side).greys
        picture = Picture(Image.fromarray(_displayed(np.asarray(stored), dicom)))
    else:
        picture = Picture.of_samples(_samples(dicom, side), side)
    position = _code(dicom, "ViewPosition")
    return replace(
        picture,
        view=parse_view(position),
        orientation=_orientation(dicom),
        other_subject=subject,
        special_view=_SPECIAL_VIEWS.get(position),
    )


def _code(dicom: Dataset, keyword: str) -> str:
    return str(dicom.get(keyword) or "").strip().upper()


def _other_subject(dicom: Dataset) -> str | None:
    part = _code(dicom, "BodyPartExamined")
    other_part = f"an image of the body part {part}" if part in _OTHER_PARTS.split() else None
    return _OTHER_MODALITIES.get(_code(dicom, "Modality"), other_part)


def _orientation(dicom: Dataset) -> Placement:
    """What puts the feet at the bottom and, in a frontal view, the patient's left on the right."""
    directions = dicom.get("PatientOrientation") or ()  # of the rows, then of the columns
    if isinstance(directions, str) or len(directions) != 2:
        return WHOLE
    rightward, downward = (str(direction).strip()[:1].upper() for direction in directions)
    for turns in range(4):
        if downward == "F":
            return Placement(turns=turns, mirrored=rightward == "R")
        rightward, downward = downward, _OPPOSITES.get(rightward, "")
    return WHOLE


def _unpadded_samples(dicom: Dataset, side: int) -> NDArray[Any]:
    """Padding gets the value that is shown darkest, as the air around a patient is."""
    limits = [dicom.get("PixelPaddingValue"), dicom.get("PixelPaddingRangeLimit")]
    limits = [limit for limit in limits if isinstance(limit, int)]
    dark_already = not (any(limits) or _is_inverse(dicom) or dicom.get("PixelRepresentation"))
    if not limits or dark_already:
        return _samples(dicom, side)
    samples = _samples(dicom, None)  # a lower resolution would blur the padding into the image
    values = np.array(limits).astype(samples.dtype)  # some files write a signed one as unsigned
    in_range = (samples >= values.min()) & (samples <= values.max())
    padding = np.zeros_like(in_range)
    for turns in range(4):  # only what reaches an edge: metal can saturate to the same value
        np.rot90(padding, turns)[...] |= np.logical_and.accumulate(np.rot90(in_range, turns))
    image = samples[~padding]
    if not 0 < image.size < samples.size:
        return samples
    return np.where(padding, image.max() if _is_inverse(dicom) else image.min(), samples)


def _samples(dicom: Dataset, side: int | None) -> NDArray[Any]:
    """The stored values, or RGB. Unsigned greys may come at a lower resolution."""
    syntax = dicom.file_meta.TransferSyntaxUID
    signed = dicom.get("PixelRepresentation") == 1
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        samples = pixel_array(dicom, index=0)
    else:
        samples = _decompress(dicom, None if signed else side)
        if signed and samples.dtype.kind == "u":
            unused = 8 * samples.itemsize - dicom.BitsStored
            samples = (samples << unused).view(f"i{samples.itemsize}") >> unused
    if dicom.PhotometricInterpretation == "PALETTE COLOR":
        return processing.apply_color_lut(samples, dicom)
    return samples


def _decompress(dicom: Dataset, side: int | None) -> NDArray[Any]:
    """pydicom's own plug-ins always decode at full size, and the one for JPEG Lossless is GPL."""
    syntax = dicom.file_meta.TransferSyntaxUID
    frame = get_frame(dicom.PixelData, 0, number_of_frames=1)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return decode_jpeg_2000(frame, side)
    if syntax in uid.JPEGTransferSyntaxes:
        return decode_jpeg(frame, side or dicom.Rows)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return decode_whole(frame, "jpegls")
    raise ImageError("is compressed in a way that is not read. Export it uncompressed.")


def _displayed(stored: NDArray[np.float32], dicom: Dataset) -> NDArray[np.float32]:
    """The modality, window and presentation steps, after which bone is bright."""

    def whole(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.rint(values), np.int32)

    for keyword, neutral in (("RescaleSlope", 1), ("RescaleIntercept", 0)):
        if keyword in dicom and not dicom.get(keyword):  # exports leave them empty
            setattr(dicom, keyword, neutral)
    values = processing.apply_modality_lut(
        whole(stored) if dicom.get("ModalityLUTSequence") else stored, dicom
    )
    try:
        shown = processing.apply_voi_lut(
            whole(values) if dicom.get("VOILUTSequence") else values, dicom
        )
    except (ValueError, TypeError):  # such as a width of 0, which exports write for "none"
        shown = values
    if not np.ptp(shown):  # a window that misses every value
        shown = values
    if dicom.get("PresentationLUTSequence"):
        shown = processing.apply_presentation_lut(shown, dicom)
    greys = shown.astype(np.float32)
    return greys.max() - greys if _is_inverse(dicom) else greys


def _is_inverse(dicom: Dataset) -> bool:
    """MONOCHROME1 files say INVERSE too, and both mean the one inversion."""
    inverse = _code(dicom, "PresentationLUTShape") == "INVERSE"
    return inverse or _code(dicom, "PhotometricInterpretation") == "MONOCHROME1"


MAX_READS = 200_000  # two or three for each element; a radiograph has a few hundred elements


class _Metered(io.BytesIO):
    """Ends a parse that wanders, as through the zeros of an unfinished download."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise ValueError("too many elements")
        return super().read(size)


def parse_dicom(content: bytes, *, header_only: bool = False) -> Dataset:
    """With or without a file header. `file_meta` always has a transfer syntax."""
    stream = _Metered(content)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        stream = _inflated(stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=header_only, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): uid.ImplicitVRLittleEndian,
            (False, True): uid.ExplicitVRLittleEndian,
            (False, False): uid.ExplicitVRBigEndian,
        }[dataset.original_encoding]  # type: ignore[index]
    return dataset


def is_image(header: Dataset) -> bool:
    """False only for what says that it is something else, such as a DICOMDIR or a report."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    known = isinstance(kind, uid.UID) and kind.type == "SOP Class"
    return "Rows" in header or not known or "Image" in kind.name


def _inflated(stream: IO[bytes]) -> _Metered:
    content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ImageError(EXPANDS_TOO_FAR)
    return _Metered(content)
