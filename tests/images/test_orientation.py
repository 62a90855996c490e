import numpy as np
import pytest
from PIL import Image, ImageOps

from atag.images.placement import Placement
from atag.images.read import read_radiograph
from tests.images.image_forms import FORMS, deep, draw, save_dicom

CHEST = draw(size=(120, 160))


@pytest.fixture
def upright(tmp_path):
    FORMS["png"](tmp_path / "upright", CHEST)
    return read_radiograph(tmp_path / "upright", 64).pixels


@pytest.mark.parametrize(
    ("view", "turns"),
    [("frontal", 1), ("frontal", 2), ("frontal", 3), ("lateral", 1), ("lateral", 3)],
)
def test_a_turned_chest_is_read_upright(tmp_path, view, turns):
    FORMS["png"](tmp_path / "upright", draw(view, (120, 160)))
    FORMS["png"](tmp_path / "turned", np.rot90(draw(view, (120, 160)), turns))
    upright, turned = (read_radiograph(tmp_path / name, 64) for name in ("upright", "turned"))
    np.testing.assert_allclose(turned.pixels, upright.pixels, atol=1e-5)
    assert (turned.repairs, turned.frontal_score > 0) == (("turned",), view == "frontal")
    assert turned.preview(80).size == (60, 80)


@pytest.mark.parametrize(
    ("orientation", "store"),
    {
        "L\\F": np.copy,
        "R\\F": np.fliplr,
        "L\\H": np.flipud,
        "R\\H": lambda pixels: np.rot90(pixels, 2),
        "F\\R": np.rot90,
        "H\\L": lambda pixels: np.rot90(pixels, 3),
        "F\\L": np.transpose,
        "H\\R": lambda pixels: np.rot90(pixels, 2).T,
        "RP\\FA": np.fliplr,
        "": np.copy,
        "L": np.copy,
    }.items(),
)
def test_patient_orientation_puts_left_and_right_in_place(tmp_path, upright, orientation, store):
    path = save_dicom(tmp_path / "image", deep(store(CHEST)), PatientOrientation=orientation)
    image = read_radiograph(path, 64)
    np.testing.assert_allclose(image.pixels, upright, atol=1e-5)
    assert not image.misoriented


def test_an_orientation_that_the_pixels_contradict_mirrors_nothing(tmp_path, upright):
    path = save_dicom(tmp_path / "image", deep(CHEST), PatientOrientation="L\\H")
    image = read_radiograph(path, 64)
    np.testing.assert_allclose(image.pixels, upright, atol=1e-5)
    assert (image.misoriented, image.repairs) == (True, ())


def test_repairs_can_be_switched_off(tmp_path):
    ImageOps.expand(Image.fromarray(np.rot90(CHEST)), 20, 255).save(path := tmp_path / "image.png")
    assert read_radiograph(path, 64).repairs == ("cropped", "turned")
    untouched = read_radiograph(path, 64, repair=False)
    assert not untouched.repairs and untouched.pixels[0].min() > 0.9


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_placement_moves_points_as_it_moves_pixels(turns, mirrored):
    given = Image.new("L", (100, 200))
    given.putpixel((30, 50), 255)
    point = (30.5 / 100, 50.5 / 200)
    placement = Placement(0.1, 0.2, 0.8, 0.9, turns, mirrored)
    placed = placement.apply(given)
    left, top, _, _ = placed.getbbox()
    moved = ((left + 0.5) / placed.width, (top + 0.5) / placed.height)
    assert placement.from_given(*point) == pytest.approx(moved)
    assert placement.to_given(*moved) == pytest.approx(point)
