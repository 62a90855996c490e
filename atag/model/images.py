"""Image files to square greyscale pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from atag.errors import AtagError
from atag.model.views import DICOM_VIEWS, View, frontal_score

MAX_PIXELS = 64_000_000  # a large detector has 18 million
PREPROCESSING = 1
"""Raise this whenever the same file would give other pixels: it keys the feature cache."""


@dataclass(frozen=True, slots=True)
class Radiograph:
    path: Path
    pixels: NDArray[np.float32]
    """From 0 (air) to 1 (bone)."""
    frontal_score: float
    """Positive for a frontal view, negative for a lateral one."""


def read_radiograph(path: Path, size: int, view: View | None = None) -> Radiograph:
    """Read a PNG, JPEG, TIFF or DICOM file, squashed to `size` a side with nothing cropped."""
    try:
        image, header_view = _decode(path, size)
    except AtagError:
        raise
    except FileNotFoundError as error:
        raise AtagError(f"{path} does not exist.") from error
    except Exception as error:  # decoders raise anything, and their words can hold DICOM identity
        raise AtagError(
            f"{path} is not a readable PNG, JPEG, TIFF or DICOM image ({type(error).__name__})."
        ) from None
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))
    darkest, brightest = np.percentile(pixels, [0.1, 99.9]).tolist()
    if not brightest - darkest > 1e-4 * abs(brightest):
        raise AtagError(f"{path} is blank.")
    pixels = ((pixels - darkest) / (brightest - darkest)).clip(0, 1)
    return Radiograph(path, pixels, frontal_score(pixels, view or header_view))


def _decode(path: Path, size: int) -> tuple[Image.Image, View | None]:
    try:
        image = Image.open(path, formats=("PNG", "JPEG", "TIFF"))
    except UnidentifiedImageError:
        return _decode_dicom(path)
    with image:
        _check_size(path, image.width * image.height)
        image.draft("L", (2 * size, 2 * size))  # JPEG can skip the detail that resizing would lose
        return ImageOps.exif_transpose(image).convert("F"), None


def _decode_dicom(path: Path) -> tuple[Image.Image, View | None]:
    import pydicom
    from pydicom.pixels.processing import apply_modality_lut, apply_voi_lut
    from pydicom.pixels.utils import pixel_array

    dicom = pydicom.dcmread(path, force=True)
    _check_size(path, dicom.Rows * dicom.Columns)
    dicom.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    pixels = pixel_array(dicom, index=0)
    if pixels.ndim == 3:
        pixels = pixels.mean(axis=-1)
    else:
        pixels = apply_voi_lut(apply_modality_lut(pixels, dicom), dicom)
    pixels = pixels.astype(np.float32)
    if dicom.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.max() - pixels
    return Image.fromarray(pixels), DICOM_VIEWS.get(dicom.get("ViewPosition") or "")


def _check_size(path: Path, pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise AtagError(f"{path} has {pixels:,} pixels; the limit is {MAX_PIXELS:,}. Shrink it.")
