import gzip

import pydicom
import pytest
from pydicom.fileset import FileSet

from atag.errors import AtagError
from atag.model.study_folders import find_studies
from tests.images.image_forms import FORMS, draw, save_dicom

PIXELS = draw(size=(8, 8))


def found(folder):
    return {s.id: [path.name for path, _ in s.images] for s in find_studies(folder)}


@pytest.mark.parametrize(
    ("files", "studies"),
    [
        ("a/0.png a/1.png b/c/x.JPG", {"a": ["0.png", "1.png"], "b/c": ["x.JPG"]}),
        ("1.png 2.png", {"1": ["1.png"], "2": ["2.png"]}),
        ("frontal.png lateral.png", {"export": ["frontal.png", "lateral.png"]}),
        ("7_PA.png 7_lat.png 8-pa.png", {"7": ["7_PA.png", "7_lat.png"], "8": ["8-pa.png"]}),
        ("pa_7.png lat_7.png papa.png", {"7": ["lat_7.png", "pa_7.png"], "papa": ["papa.png"]}),
        (
            "all/1-pa.png all/1-ll.png all/2-pa.png",
            {"all/1": ["1-ll.png", "1-pa.png"], "all/2": ["2-pa.png"]},
        ),
        (
            "CXR1_IM-0001-3001.png CXR1_IM-0001-4001.png",
            {"CXR1_IM-0001": ["CXR1_IM-0001-3001.png", "CXR1_IM-0001-4001.png"]},
        ),
        ("a/101_pa.png a/102_lat.png", {"a/101": ["101_pa.png"], "a/102": ["102_lat.png"]}),
        ("a/7pa.png a/8lat.png", {"a/7": ["7pa.png"], "a/8": ["8lat.png"]}),
        ("a/7_pa.png a/7_lat.png", {"a": ["7_lat.png", "7_pa.png"]}),
        ("a/IMG_0001.jpg a/IMG_0002.jpg", {"a": ["IMG_0001.jpg", "IMG_0002.jpg"]}),
        ("a/case1.png a/case2.png", {"a/case1": ["case1.png"], "a/case2": ["case2.png"]}),
        ("frontal/1.png frontal/2.png", {"frontal/1": ["1.png"], "frontal/2": ["2.png"]}),
        (
            "a/CXR1_1_IM-0001-3001.png a/CXR2_IM-0652-1001.png",
            {
                "a/CXR1_1_IM-0001": ["CXR1_1_IM-0001-3001.png"],
                "a/CXR2_IM-0652": ["CXR2_IM-0652-1001.png"],
            },
        ),
        (
            "a/00000013_027.png a/00000013_028.png",
            {"a/00000013_027": ["00000013_027.png"], "a/00000013_028": ["00000013_028.png"]},
        ),
        (
            "28_IM-1231-1001.dcm.png 28_IM-1231-2001.dcm.png",
            {"28_IM-1231": ["28_IM-1231-1001.dcm.png", "28_IM-1231-2001.dcm.png"]},
        ),
        ("a.png a/x.png", {"a": ["x.png"], "a (2)": ["a.png"]}),
    ],
)
def test_plain_images_are_grouped_by_folder_and_name(tmp_path, files, studies):
    for name in files.split():
        (path := tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        FORMS["png"](path, PIXELS)
    assert found(tmp_path / "export") == studies


def test_a_large_subfolder_is_not_one_study(tmp_path):
    (tmp_path / "normal").mkdir()
    for number in range(9):
        (tmp_path / "normal" / f"{number}.png").touch()
    assert list(found(tmp_path)) == [f"normal/{number}" for number in range(9)]


def test_a_flat_export_is_grouped_by_study_and_strays_are_skipped(tmp_path, capsys):
    FileSet().write(tmp_path)
    for name, study in {"IM.1": "1.1", "IM.2": "1.2", "IM.3": "1.1"}.items():
        save_dicom(tmp_path / name, PIXELS, StudyInstanceUID=study)
    pydicom.examples.rt_plan.save_as(tmp_path / "plan.dcm")
    for name in (".DS_Store", "._IM.1", "README.TXT", "broken.dcm"):
        (tmp_path / name).write_text("not an image")
    assert found(tmp_path) == {"IM.1": ["IM.1", "IM.3"], "IM.2": ["IM.2"], "broken": ["broken.dcm"]}
    assert "skipped: 3, such as" in capsys.readouterr().err


def test_series_folders_are_joined_and_copies_are_not(tmp_path):
    save_dicom(tmp_path / "st/se1/a", PIXELS, StudyInstanceUID="1.1", SeriesInstanceUID="2.1")
    save_dicom(tmp_path / "st/se2/b", PIXELS, StudyInstanceUID="1.1", SeriesInstanceUID="2.2")
    save_dicom(tmp_path / "one/c", PIXELS)
    save_dicom(tmp_path / "two/c", PIXELS)
    assert found(tmp_path) == {"one": ["c"], "st": ["a", "b"], "two": ["c"]}


def test_gzipped_dicom_is_found_and_other_gzipped_files_are_not(tmp_path):
    for name in ("a.dcm.gz", "b.dcm.gz"):
        FORMS["gzipped dicom"](tmp_path / name, PIXELS)
    (tmp_path / "labels.csv.gz").write_bytes(gzip.compress(b"id,text"))
    assert list(found(tmp_path).values()) == [["a.dcm.gz", "b.dcm.gz"]]


def test_a_folder_without_images_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(AtagError, match="holds no PNG"):
        find_studies(tmp_path)
