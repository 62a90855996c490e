import csv
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps
from pydicom import examples
from sklearn.datasets import load_sample_images

from atag.demo import drawing
from atag.demo.cases import random_case
from atag.images.formats import decode
from atag.images.read import read_radiograph
from atag.model.encoders.ood import OODDetector
from tests.images.image_forms import draw, save_dicom


@pytest.fixture
def read(tmp_path):
    def read(image, suffix="png"):
        image.save(path := tmp_path / f"image.{suffix}")
        return read_radiograph(path, 64)

    return read


def greys(values):
    values = np.asarray(values, float)
    return Image.fromarray((255 * (values - values.min()) / np.ptp(values)).astype(np.uint8))


def document():
    page = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(page).text((50, 60), "A letter about the chest. \n" * 20, font_size=26)
    return page


def others():
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    photographs = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    return {
        "noise": greys(np.random.default_rng(0).random((200, 200))),
        "ramp": greys(y),
        "ramp across": greys(x),
        "glow": greys(np.exp(-3 * (x**2 + y**2))),
        "disc": greys(x**2 + y**2 < 0.5),
        "limb": greys(np.exp(-((x / 0.4) ** 4)) + np.exp(-((x / 0.1) ** 4))),
        "document": document(),
        "photograph": photographs[0],
        "grey photograph": photographs[0].convert("L"),
        "grey flower": photographs[1].convert("L"),
        "ct": greys(examples.ct.pixel_array),
        "mr": greys(examples.mr.pixel_array),
        "ultrasound": Image.fromarray(examples.rgb_color.pixel_array).convert("L"),
        "icon": Image.fromarray(draw(size=(20, 20))),
    }


def test_other_images_meet_an_objection(read):
    objections = {name: read(image).objection for name, image in others().items()}
    assert [name for name, objection in objections.items() if not objection] == []
    assert objections["photograph"] == "it is in colour"


def test_drawn_chests_pass_as_their_views(read):
    rng, noise = Random(0), np.random.default_rng(0)
    for _ in range(40):
        case = random_case(rng, with_scoliosis=True)
        frontal, lateral = read(drawing.frontal(case, noise)), read(drawing.lateral(case, noise))
        assert frontal.frontal_score > 0 > lateral.frontal_score
        assert not (frontal.objection or frontal.repairs or lateral.objection or lateral.repairs)


def test_a_tint_and_a_coloured_mark_are_no_colour(read):
    film = ImageOps.colorize(Image.fromarray(draw()), "#000818", "#d0e8ff")
    ImageDraw.Draw(film).ellipse((70, 30, 100, 60), outline="red", width=2)
    assert read(film, "jpg").objection is None


@pytest.mark.parametrize(
    ("elements", "subject"),
    [
        ({"Modality": "CT", "BodyPartExamined": "CHEST"}, "a CT image"),
        ({"Modality": "DX", "BodyPartExamined": "KNEE"}, "an image of the body part KNEE"),
        ({"Modality": "OT", "BodyPartExamined": "BRUSTKORB"}, None),
    ],
)
def test_the_header_can_rule_out_a_chest(tmp_path, elements, subject):
    objection = read_radiograph(save_dicom(tmp_path / "image", draw(), **elements), 64).objection
    assert objection == (subject and f"its DICOM header says that it is {subject}")


def test_features_far_from_the_training_images_are_unfamiliar():
    torch.manual_seed(0)
    features = torch.randn(150, 2, 16, 32) + 3 * torch.randn(2, 1, 32)
    images = torch.cat([features[0], features[:1, 0] + 2])
    familiarity = OODDetector(32)
    assert not familiarity.fitted
    features[::4, 1] = 0
    familiarity.fit(features.half())
    assert (familiarity(images) < 1).tolist() == [[True, False], [False, True], [False, False]]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(
    "name", ["RG1_J2KI.dcm", "xrv_jpeg_baseline_8bit.dcm", "NOT_CHEST_RG3_J2KI.dcm"]
)
def test_other_hospitals_images_are_told_by_their_pixels(real_data, read, name, suffix):
    export = greys(decode(real_data / "dicom" / name, 256).greys)
    for image in (export, ImageOps.invert(export), export.resize((100, 100))):
        assert bool(read(image, suffix).objection) == name.startswith("NOT_CHEST")


def test_wrists_are_refused_and_childrens_chests_are_not(real_data):
    wrists, children = (
        [read_radiograph(path, 64) for path in (real_data / "other-radiographs" / kind).iterdir()]
        for kind in ("wrist", "children")
    )
    assert np.mean([bool(image.objection) for image in wrists]) >= 0.85
    assert np.mean([not image.objection and image.frontal_score > 0 for image in children]) >= 0.95


def test_bedside_chests_pass_as_frontal_views(real_data):
    paths = sorted((real_data / "nih" / "images").iterdir())[::8]
    images = [read_radiograph(path, 64) for path in paths]
    assert np.mean([not image.objection and image.frontal_score > 0 for image in images]) >= 0.98


def test_real_chests_pass_and_their_pixels_tell_the_view(real_data):
    with (real_data / "iu" / "indiana_projections.csv").open() as stream:
        rows = list(csv.DictReader(stream))[::7]
    right, refused = [], []
    for row in rows:
        path = real_data / "iu" / "images" / f"CXR{row['filename'].removesuffix('.dcm.png')}.jpg"
        if path.exists():
            image = read_radiograph(path, 64)
            right.append((image.frontal_score > 0) == (row["projection"] == "Frontal"))
            refused.append(bool(image.objection))
    assert np.mean(right) >= 0.98
    assert np.mean(refused) <= 0.01
