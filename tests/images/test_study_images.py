"""Which files are read as one study, and as which views."""

from dataclasses import replace

import pytest

from atag.images.read import read_radiograph
from atag.model.config import BackboneConfig
from atag.model.study_files import StudyFiles
from atag.model.study_folders import find_studies
from atag.model.study_images import StudyImages
from tests.images.image_forms import FORMS, SECRETS, draw, save_dicom

FRONT, SIDE = draw(), draw("lateral")


@pytest.fixture
def save(tmp_path):
    def save(frontals, laterals=""):
        paths = []
        for names, pixels in ((frontals, FRONT), (laterals, SIDE)):
            for name in names.split():
                (path := tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
                FORMS["png"](path, pixels)
                paths.append(path)
        return paths

    return save


def read(files, force=False, distances=None):
    files = StudyFiles.of(files) if isinstance(files, list) else files
    study = StudyImages.read(files, BackboneConfig(), force)
    study.choose_views(dict.fromkeys(study.candidates, distances))
    return study


@pytest.mark.parametrize(
    ("frontals", "laterals"),
    [
        ("101_pa.png", "102_lat.png"),
        ("smith PA.png", "jones (lateral).png"),
        ("CXR1_1_IM-0001-4001.png", "CXR2_IM-0652-2001.png"),
        ("28_IM-1231-1001.dcm.png 29_IM-1302-1001.dcm.png", ""),
        ("00000002_000.png 00000006_000.png", ""),
        ("patient1/a.png", "patient2/b.png"),
        ("p10000032/s50414267/a.jpg", "p10000032/s53189527/b.jpg"),
        ("101/frontal.png", "102/lateral.png"),
        ("a.png b.png", "c.png d.png"),
        ("a.png b.png", "c.png"),
    ],
)
def test_files_that_may_be_two_studies_are_refused_unless_forced(save, frontals, laterals):
    paths = save(frontals, laterals)
    assert read(paths).failure.forceable
    forced = read(paths, force=True)
    assert not forced.failure and "read anyway" in forced.notes[0]


@pytest.mark.parametrize(
    ("frontals", "laterals"),
    [
        ("101_pa.png", "101_LAT.png"),
        ("IMG_0001.png", "IMG_0002.png"),
        ("frontal/7.png", "lateral/7.png"),
        ("frontal.png", "7_lateral.png"),
        ("CXR28_IM-1231-1001.png", "28_IM-1231-2001.dcm.png"),
        ("CXR2_IM-0652-1001.png CXR2_IM-0652-3001.png", "CXR2_IM-0652-2001.png"),
        ("study1/view1_frontal.jpg study1/view2_frontal.jpg", "study1/view3_lateral.jpg"),
        ("s50414267/a.jpg s50414267/b.jpg", "s50414267/c.jpg"),
    ],
)
def test_one_studys_files_are_read_together(save, frontals, laterals):
    study = read(save(frontals, laterals))
    assert (study.failure, list(study.views), study.notes) == (None, ["frontal", "lateral"], [])


@pytest.mark.parametrize("pixels", [FRONT, SIDE], ids=["same view", "other view"])
@pytest.mark.parametrize(
    ("elements", "what"),
    [
        ({"PatientID": "SECRET-78"}, "patients"),
        ({"PatientID": "", "PatientName": "Secret^Sue"}, "patients"),
        ({"StudyInstanceUID": "1.2.3.7707.2"}, "studies"),
    ],
)
def test_headers_that_differ_cannot_be_forced(tmp_path, pixels, elements, what):
    paths = [save_dicom(tmp_path / "a", FRONT), save_dicom(tmp_path / "b", pixels, **elements)]
    failure = read(paths, force=True).failure
    assert f"different {what}" in failure.reason and not failure.forceable
    assert not any(secret in failure.reason for secret in SECRETS)


def test_force_is_offered_once_and_only_where_it_would_help(tmp_path):
    knees = [save_dicom(tmp_path / name, FRONT, BodyPartExamined="KNEE") for name in "ab"]
    assert read(knees).failure.reason.count("--force") == 1
    assert "--force" not in read([knees[0], tmp_path / "lost"]).failure.reason


def test_headers_that_agree_outweigh_names(tmp_path):
    files = {"1_pa.dcm": FRONT, "2_lat.dcm": SIDE, "3_pa.dcm": FRONT}
    assert not read([save_dicom(tmp_path / name, pixels) for name, pixels in files.items()]).failure


def test_a_table_may_pair_numbered_images_but_not_two_patients(save):
    def row(frontal, lateral):
        return StudyFiles(
            "1", list(zip(save(frontal, lateral), ("frontal", "lateral"), strict=True))
        )

    assert "as the table says" in read(row("IMG1_pa.png", "IMG2_lat.png")).notes[0]
    assert read(row("CXR1_IM-0001-4001.png", "CXR2_IM-0652-2001.png")).failure


def test_a_subfolder_of_unrelated_frontal_views_is_not_one_study(save, tmp_path):
    save("normal/a.png normal/b.png normal/c.png")
    (study,) = find_studies(tmp_path / "files")
    assert "3 frontal and 0 lateral" in read(study).failure.reason


def test_a_study_is_named_after_a_file_that_was_used(save, tmp_path):
    (unmarked,) = save("unmarked.png")
    study = read([unmarked, save_dicom(tmp_path / "marked.dcm", FRONT, ViewPosition="PA")])
    assert study.id == "marked"
    assert "unmarked.png" in study.unused[0]


@pytest.mark.parametrize(
    ("borderline", "distances", "kept"),
    [
        (True, [0.6, 0.9], True),
        (True, [0.9, 0.9], False),
        (True, None, False),
        (False, [0.6, 0.9], False),
    ],
)
def test_familiar_features_outweigh_only_a_borderline_objection(save, borderline, distances, kept):
    (path,) = save("a.png")
    image = replace(read_radiograph(path, 32), objection="it is odd", borderline=borderline)
    study = StudyImages(StudyFiles.of([path]), force=False, candidates=[image])
    study.choose_views({image: distances})
    assert (not study.failure) == kept


def test_features_have_a_say_in_the_view(save):
    assert list(read(save("a.png"), distances=[0.4, 0.6]).views) == ["frontal"]
    assert list(read(save("a.png"), distances=[1.2, 0.3]).views) == ["lateral"]


def test_swapped_cells_are_read_as_the_pixels_show(save):
    front, side = save("a.png", "b.png")
    study = read(StudyFiles("1", [(side, "frontal"), (front, "lateral")]))
    assert [image.path for image in study.views.values()] == [front, side]
    assert "b.png is marked as frontal, but looks lateral" in study.notes[0]


def test_a_view_in_the_header_that_the_pixels_contradict_is_overruled(tmp_path):
    study = read([save_dicom(tmp_path / "image", FRONT, ViewPosition="LL")])
    assert list(study.views) == ["frontal"]
    assert "marked as lateral" in study.notes[0]
