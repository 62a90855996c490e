"""One drawn chest, saved in the forms in which users have theirs."""

import gzip
import struct

import imagecodecs
import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.encaps import encapsulate

from atag.demo import drawing
from atag.demo.cases import Case, Effusion, Nodule

CASE = Case(nodule=Nodule("left", "upper"), effusion=Effusion(("right",), "large"))
IDENTITY = {
    "PatientName": "Secret^Sam",
    "PatientID": "SECRET-77",
    "StudyDate": "19770707",
    "SOPInstanceUID": "1.2.3.7707.1.1",
    "StudyInstanceUID": "1.2.3.7707",
    "SeriesInstanceUID": "1.2.3.7707.1",
}
SECRETS = ("ecret", "ECRET", "19770707", "3.7707")


def draw(view="frontal", size=(128, 128)):
    return np.asarray(getattr(drawing, view)(CASE, np.random.default_rng(0)).resize(size))


def dataset(pixels, photometric="MONOCHROME2", **elements):
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = uid.ComputedRadiographyImageStorage
    bits = 8 if pixels.dtype == np.uint8 else 12
    dicom.set_pixel_data(pixels, photometric, bits_stored=bits)
    dicom.update({**IDENTITY, **elements})
    return dicom


def deep(pixels):
    return pixels * np.uint16(16)


def save_dicom(path, pixels, photometric="MONOCHROME2", syntax=None, encode=None, **elements):
    path.parent.mkdir(parents=True, exist_ok=True)
    dicom = dataset(pixels, photometric, **elements)
    if syntax == uid.RLELossless:
        dicom.compress(syntax, generate_instance_uid=False)
    elif syntax:
        dicom.file_meta.TransferSyntaxUID = syntax
    if encode:
        dicom.PixelData = encapsulate([bytes(encode(pixels))], fragments_per_frame=2)
    dicom.save_as(path, enforce_file_format=True)
    return path


def _headless(path, pixels, implicit):
    dicom = dataset(deep(pixels))
    del dicom.file_meta
    dicom.save_as(path, implicit_vr=implicit)


def _turned(path, pixels):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(pixels)).save(path, "JPEG", quality=100, exif=exif)


def _table(path, pixels, sequence):
    """Squares are stored, and a table of roots undoes them."""
    item = pydicom.Dataset()
    item.LUTDescriptor = [4096, 0, 16]
    item["LUTDescriptor"].VR = "US"
    item.add_new(
        "LUTData", "OW", struct.pack("<4096H", *(round(999 * n**0.5) for n in range(4096)))
    )
    squares = np.rint(pixels.astype(float) ** 2 / 16).astype(np.uint16)
    save_dicom(path, squares, **{sequence: [item]})


def _windowed(path, pixels):
    stored = pixels * np.uint16(4) + 1000
    stored[pixels == 0] = 0  # far below the window
    windows = {"WindowCenter": [2520, 9], "WindowWidth": [2040, 9]}
    save_dicom(path, stored, RescaleSlope=2, RescaleIntercept=-500, **windows)


def _gzipped(path, pixels):
    path.write_bytes(gzip.compress(save_dicom(path, deep(pixels)).read_bytes()))


def _pillow(mode, kind="PNG", **options):
    return lambda path, pixels: Image.fromarray(pixels).convert(mode).save(path, kind, **options)


def _file(encode):
    return lambda path, pixels: path.write_bytes(encode(pixels))


def _dicom(change=deep, *arguments, **elements):
    return lambda path, pixels: save_dicom(path, change(pixels), *arguments, **elements)


def _framed(border, grey):
    return lambda path, pixels: ImageOps.expand(Image.fromarray(pixels), border, grey).save(
        path, "PNG"
    )


def _inverse(pixels):
    return 4095 - deep(pixels)


def _signed(pixels):
    return deep(pixels).astype(np.int16) - 2048


def _rgb(pixels):
    return np.dstack([pixels] * 3)


def _jpeg_12(pixels):
    return imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12)


def _lossless(pixels):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=8 * pixels.itemsize)


def jpeg_2000(pixels):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", bitspersample=12, resolutions=4)


FORMS = {
    "png": _pillow("L"),
    "jpeg": _pillow("L", "JPEG", quality=100),
    "rgb jpeg": _pillow("RGB", "JPEG", quality=100, progressive=True),
    "cmyk jpeg": _pillow("CMYK", "JPEG", quality=100),
    "turned jpeg": _turned,
    "12-bit jpeg": _file(lambda pixels: _jpeg_12(deep(pixels))),
    "16-bit jpeg": _file(lambda pixels: _lossless(pixels * np.uint16(257))),
    "lossless jpeg": _file(_lossless),
    "jpeg-ls file": _file(lambda pixels: imagecodecs.jpegls_encode(deep(pixels))),
    "rgba": _pillow("RGBA"),
    "grey and alpha": _pillow("LA"),
    "palette": _pillow("P"),
    "tiff": _pillow("F", "TIFF"),
    "16-bit png": _file(lambda pixels: imagecodecs.png_encode(deep(pixels))),
    "16-bit rgb png": _file(lambda pixels: imagecodecs.png_encode(_rgb(deep(pixels)))),
    "negative": _file(lambda pixels: imagecodecs.png_encode(255 - pixels)),
    "white border": _framed((30, 5, 12, 20), 255),
    "black bars": _framed((0, 25), 0),
    "dicom": _dicom(),
    "gzipped dicom": _gzipped,
    "empty rescale": _dicom(RescaleSlope="", RescaleIntercept=""),
    "empty slope": _dicom(RescaleSlope="", RescaleIntercept=-100),
    "signed": _dicom(_signed),
    "rgb dicom": _dicom(_rgb, "RGB"),
    "monochrome1": _dicom(_inverse, "MONOCHROME1"),
    "monochrome1, inverse": _dicom(_inverse, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "inverse": _dicom(_inverse, PresentationLUTShape="INVERSE"),
    "window": _windowed,
    "window of no width": _dicom(WindowCenter=0, WindowWidth=0),
    "window beside the values": _dicom(WindowCenter=9000, WindowWidth=10),
    "modality table": lambda path, pixels: _table(path, pixels, "ModalityLUTSequence"),
    "window table": lambda path, pixels: _table(path, pixels, "VOILUTSequence"),
    "no file header": lambda path, pixels: _headless(path, pixels, implicit=True),
    "no file header, explicit": lambda path, pixels: _headless(path, pixels, implicit=False),
    "deflated": _dicom(syntax=uid.DeflatedExplicitVRLittleEndian),
    "rle": _dicom(syntax=uid.RLELossless),
    "signed rle": _dicom(_signed, syntax=uid.RLELossless),
    "rgb rle": _dicom(_rgb, "RGB", syntax=uid.RLELossless),
    "jpeg baseline": _dicom(
        np.copy, syntax=uid.JPEGBaseline8Bit, encode=lambda p: imagecodecs.jpeg8_encode(p, 100)
    ),
    "jpeg extended": _dicom(syntax=uid.JPEGExtended12Bit, encode=_jpeg_12),
    "jpeg lossless": _dicom(syntax=uid.JPEGLosslessSV1, encode=_lossless),
    "jpeg-ls": _dicom(syntax=uid.JPEGLSLossless, encode=imagecodecs.jpegls_encode),
    "jpeg 2000": _dicom(syntax=uid.JPEG2000Lossless, encode=jpeg_2000),
    "signed jpeg 2000": _dicom(_signed, syntax=uid.JPEG2000Lossless, encode=jpeg_2000),
    "htj2k": _dicom(syntax=uid.HTJ2KLossless, encode=imagecodecs.htj2k_encode),
}
