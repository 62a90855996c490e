import gzip
import io
import logging
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from atag.errors import AtagError
from atag.images.read import read_radiograph
from atag.images.views import choose_views
from tests.images.image_forms import FORMS, SECRETS, deep, draw, jpeg_2000, save_dicom

CHEST = draw()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(tmp_path, form):
    FORMS["png"](tmp_path / "plain", CHEST)
    FORMS[form](tmp_path / "other", CHEST)
    plain, other = (read_radiograph(tmp_path / name, 64) for name in ("plain", "other"))
    np.testing.assert_allclose(other.pixels, plain.pixels, atol=0.03 if "table" in form else 0.01)
    assert other.objection is None
    assert bool(other.repairs) == (form in ("negative", "white border", "black bars"))


@pytest.mark.parametrize("form", ["png", "rgb jpeg", "dicom", "jpeg baseline", "jpeg 2000"])
def test_skipping_detail_changes_little(tmp_path, form):
    large = draw(size=(1025, 1201))
    FORMS[form](tmp_path / "large", large)
    image = read_radiograph(tmp_path / "large", 64)
    whole = np.asarray(Image.fromarray(large).resize((64, 64)))
    assert np.corrcoef(image.pixels.ravel(), whole.ravel())[0, 1] > 0.99
    assert np.divide(*image.preview(500).size) == pytest.approx(1025 / 1201, abs=0.01)


def test_a_window_applies_to_jpeg_2000_in_its_own_units(tmp_path):
    window = {"WindowCenter": 700, "WindowWidth": 1400}
    save_dicom(tmp_path / "plain", deep(CHEST), **window)
    save_dicom(tmp_path / "packed", deep(CHEST), syntax=uid.JPEG2000, encode=jpeg_2000, **window)
    plain, packed = (read_radiograph(tmp_path / name, 64).pixels for name in ("plain", "packed"))
    np.testing.assert_allclose(packed, plain, atol=1e-5)
    assert (plain > 0.85).mean() > 0.2


@pytest.mark.parametrize(
    ("stored", "elements"),
    [
        (lambda p: (deep(p) // 2, 4095), {"PixelPaddingValue": 4095}),
        (
            lambda p: (deep(p) // 2, 4000),
            {"PixelPaddingValue": 4095, "PixelPaddingRangeLimit": 3990},
        ),
        (
            lambda p: (4095 - deep(p) // 2, 0),
            {"PixelPaddingValue": 0, "photometric": "MONOCHROME1"},
        ),
        (lambda p: (p.astype(np.int16), -2000), {"PixelPaddingValue": -2000}),
        (
            lambda p: (deep(p) // 2, 4095),
            {"PixelPaddingValue": 4095, "syntax": uid.JPEG2000Lossless, "encode": jpeg_2000},
        ),
    ],
)
def test_pixel_padding_is_shown_as_air(tmp_path, stored, elements):
    chest = draw(size=(512, 512))
    corners = np.add.outer(np.arange(512), np.minimum(np.arange(512), np.arange(512)[::-1])) < 90
    pixels, padding = stored(chest)
    save_dicom(tmp_path / "padded", np.where(corners, padding, pixels), **elements)
    FORMS["png"](tmp_path / "plain", np.where(corners, np.uint8(0), chest))
    plain, padded = (read_radiograph(tmp_path / name, 64).pixels for name in ("plain", "padded"))
    np.testing.assert_allclose(padded, plain, atol=0.01)


def test_metal_that_saturates_to_the_padding_value_stays_white(tmp_path):
    pixels = deep(CHEST) // 2
    pixels[:5, :5] = pixels[40:56, 88:104] = 4095
    image = read_radiograph(save_dicom(tmp_path / "image", pixels, PixelPaddingValue=4095), 128)
    assert (image.pixels[1, 1], image.pixels[48, 96]) == (0, 1)


def test_reading_leaves_a_programs_warning_filters_and_loggers_alone(tmp_path):
    paths = [tmp_path / form for form in ("dicom", "png")]
    for path in paths:
        FORMS[path.name](path, CHEST)
    filters = list(warnings.filters)
    for path in paths:
        read_radiograph(path, 32)
    pydicom, pillow = logging.getLogger("pydicom"), logging.getLogger("PIL")
    assert warnings.filters == filters
    assert (pydicom.propagate, pydicom.filters, pillow.level) == (True, [], logging.NOTSET)


def test_views_come_from_the_table_then_the_header_then_the_pixels(tmp_path):
    save_dicom(tmp_path / "unmarked", CHEST)
    save_dicom(tmp_path / "marked", CHEST, ViewPosition="LL")
    assert read_radiograph(tmp_path / "unmarked", 64).frontal_score > 0
    assert read_radiograph(tmp_path / "marked", 64).frontal_score < 0
    assert read_radiograph(tmp_path / "marked", 64, "frontal").frontal_score > 0


def test_the_clearest_image_of_each_view_is_chosen():
    assert choose_views([(-1, "side"), (0.2, "turned"), (2, "front")]) == ("front", "side")
    assert choose_views([(-1, "side")]) == (None, "side")


def enlarged(form, marker, offset, size):
    """The form, with the size that its codestream claims replaced."""

    def make(path):
        FORMS[form](path, CHEST)
        content = bytearray(path.read_bytes())
        at = content.index(marker) + offset
        content[at : at + len(size)] = size
        path.write_bytes(content)

    return make


def deflated_zeros(path):
    FORMS["deflated"](path, CHEST)
    content = path.read_bytes()
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    mebibyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(content[: 144 + int.from_bytes(content[140:144], "little")] + mebibyte * 4000)


def padded(size):
    def make(path):
        with path.open("wb") as stream:
            stream.write(bytes(128) + b"DICM")
            stream.truncate(size)

    return make


def many_scans(path):
    Image.fromarray(CHEST).save(jpeg := io.BytesIO(), "JPEG", progressive=True)
    content = jpeg.getvalue()[:-2]
    path.write_bytes(content + content[content.rindex(b"\xff\xda") :] * 200 + b"\xff\xd9")


HUGE = struct.pack(">HH", 60_000, 60_000)
BAD = {
    "missing": (lambda path: None, "does not exist"),
    "folder": (Path.mkdir, "cannot be opened"),
    "text": (lambda path: path.write_text("id,text\n" * 40), "not a readable"),
    "empty": (Path.touch, "not a readable"),
    "blank": (lambda path: Image.new("L", (90, 90), 77).save(path, "PNG"), "blank"),
    "clear": (lambda path: Image.fromarray(np.dstack([CHEST, 0 * CHEST])).save(path), "blank"),
    "huge png": (lambda path: Image.new("1", (9000, 9000)).save(path), "the limit is"),
    "huge jpeg": (enlarged("jpeg", b"\xff\xc0", 5, HUGE), "the limit is"),
    "huge in dicom": (enlarged("jpeg lossless", b"\xff\xc3", 5, HUGE), "the limit is"),
    "huge jpeg-ls": (enlarged("jpeg-ls", b"\xff\xf7", 5, HUGE), "the limit is"),
    "huge jpeg 2000": (enlarged("jpeg 2000", b"\xff\x4f\xff\x51", 8, b"\7" * 8), "the limit is"),
    "huge rows": (lambda path: save_dicom(path, CHEST, Rows=60_000, Columns=60_000), "limit is"),
    "expanding": (deflated_zeros, "expands to more than the limit"),
    "gzip bomb": (
        lambda path: path.write_bytes(
            gzip.compress(bytes(128) + b"DICM") + gzip.compress(bytes(1 << 20)) * 4000
        ),
        "expands to more than the limit",
    ),
    "huge file": (padded(300 << 20), "the limit is 256 MiB"),
    "unfinished download": (padded(50 << 20), "damaged"),
    "many scans": (many_scans, "damaged"),
    "film": (lambda path: save_dicom(path, np.stack([CHEST] * 2), Modality="US"), "many frames"),
}


@pytest.mark.parametrize(("make", "cause"), BAD.values(), ids=BAD)
def test_a_bad_image_is_refused_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "bad.png")
    with pytest.raises(AtagError, match=rf"bad\.png.*{cause}"):
        read_radiograph(tmp_path / "bad.png", 64)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, form):
    FORMS[form](path := tmp_path / "cut", CHEST)
    content = path.read_bytes()
    for share in (0.02, 0.5, 0.97):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(AtagError, match="cut short"):
            read_radiograph(path, 64)


def test_a_tiff_with_too_many_samples_gets_one_message_and_no_log(tmp_path, caplog):
    Image.new("RGB", (64, 64)).save(path := tmp_path / "odd.tif")
    samples_per_pixel = b"\x15\x01\x03\0\x01\0\0\0"
    path.write_bytes(path.read_bytes().replace(samples_per_pixel + b"\3", samples_per_pixel + b"c"))
    with pytest.raises(AtagError, match="is damaged"):
        read_radiograph(path, 32)
    assert not caplog.records


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory and time")
def test_mutated_files_crash_nothing_and_tell_no_identity(tmp_path):
    command = [sys.executable, "-m", "tests.images.fuzz_images", tmp_path, "40"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (result.returncode, result.stderr) == (0, "")
    assert "damaged" in result.stdout
    assert not any(secret in result.stdout for secret in SECRETS)


@pytest.mark.parametrize("name", ["RG1_J2KI.dcm", "xrv_jpeg_baseline_8bit.dcm"])
def test_real_compressed_dicom_has_dark_lungs(real_data, name):
    image = read_radiograph(real_data / "dicom" / name, 32)
    assert image.pixels[10:18, 7:11].mean() < image.pixels[10:18, 15:18].mean()
    assert not image.repairs
