import csv

import numpy as np
import pydicom
import pytest
from PIL import Image

from atag.demo import drawing
from atag.demo.cases import Case, Nodule
from atag.errors import AtagError
from atag.model.images import read_radiograph
from atag.model.views import choose_views

CASE = Case(nodule=Nodule("left", "upper"))


@pytest.fixture
def chest():
    return np.asarray(drawing.frontal(CASE, np.random.default_rng(0)))


def save_dicom(path, pixels, photometric="MONOCHROME2", header=True, **elements):
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    dicom.set_pixel_data(pixels.astype(np.uint16), photometric, bits_stored=12)
    dicom.update(elements)
    if not header:
        del dicom.file_meta
    dicom.save_as(path, implicit_vr=not header, enforce_file_format=header)


def save_turned(path, pixels):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(pixels)).save(path, "JPEG", quality=100, exif=exif)


SAVERS = {
    "jpeg": lambda path, pixels: Image.fromarray(pixels).save(path, "JPEG", quality=100),
    "turned jpeg": save_turned,
    "rgba": lambda path, pixels: Image.fromarray(pixels).convert("RGBA").save(path, "PNG"),
    "palette": lambda path, pixels: Image.fromarray(pixels).convert("P").save(path, "PNG"),
    "16 bit": lambda path, pixels: Image.fromarray(pixels * np.uint16(16)).save(path, "PNG"),
    "dicom": lambda path, pixels: save_dicom(path, pixels * 16.0),
    "monochrome1": lambda path, pixels: save_dicom(path, 4095 - pixels * 16.0, "MONOCHROME1"),
    "no file header": lambda path, pixels: save_dicom(path, pixels * 16.0, header=False),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_every_format_gives_the_same_pixels(tmp_path, chest, kind):
    Image.fromarray(chest).save(tmp_path / "plain.png")
    SAVERS[kind](tmp_path / "other", chest)
    plain, other = (read_radiograph(tmp_path / name, 64) for name in ("plain.png", "other"))
    np.testing.assert_allclose(other.pixels, plain.pixels, atol=0.01)


def test_views_come_from_the_table_then_the_header_then_the_pixels(tmp_path, chest):
    save_dicom(tmp_path / "unmarked", chest)
    save_dicom(tmp_path / "marked", chest, ViewPosition="LL")
    assert read_radiograph(tmp_path / "unmarked", 64).frontal_score > 0
    assert read_radiograph(tmp_path / "marked", 64).frontal_score < 0
    assert read_radiograph(tmp_path / "marked", 64, "frontal").frontal_score > 0


def test_the_clearest_image_of_each_view_is_chosen():
    assert choose_views([(-1, "side"), (0.2, "turned"), (2, "front")]) == ("front", "side")
    assert choose_views([(-1, "side")]) == (None, "side")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_text("id,text\n" * 40), "not a readable"),
        (lambda path: path.write_bytes(b""), "not a readable"),
        (lambda path: Image.new("L", (90, 90), 77).save(path, "PNG"), "blank"),
        (lambda path: Image.new("1", (9000, 9000)).save(path, "PNG"), "the limit is"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "bad.png")
    with pytest.raises(AtagError, match=rf"bad\.png.*{cause}"):
        read_radiograph(tmp_path / "bad.png", 64)


@pytest.mark.parametrize("name", ["RG1_J2KI.dcm", "xrv_jpeg_baseline_8bit.dcm"])
def test_real_compressed_dicom_has_dark_lungs(real_data, name):
    pixels = read_radiograph(real_data / "dicom" / name, 32).pixels
    assert pixels[10:18, 7:11].mean() < pixels[10:18, 15:18].mean()


def test_pixels_tell_the_views_of_real_images(real_data):
    with (real_data / "iu" / "indiana_projections.csv").open() as stream:
        rows = list(csv.DictReader(stream))[::11]
    views = {
        real_data / "iu" / "images" / f"CXR{row['filename'].removesuffix('.dcm.png')}.jpg": row
        for row in rows
    }
    right = [
        (read_radiograph(path, 224).frontal_score > 0) == (row["projection"] == "Frontal")
        for path, row in views.items()
        if path.exists()
    ]
    assert np.mean(right) >= 0.98
