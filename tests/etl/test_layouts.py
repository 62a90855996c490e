import gzip
import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.readers.layouts import read_source, read_splits
from atag.etl.readers.source import Source
from atag.etl.readers.study import Omission, Study
from tests.etl.corpora import (
    open_i_reports,
    write_csv,
    write_file,
    write_kaggle,
    write_open_i,
    write_tgz,
)


def read(path, layout, **options):
    source = Source(path=str(path), layout=layout, **{k: str(v) for k, v in options.items()})
    readings = list(read_source(source))
    studies = {each.id: each for each in readings if isinstance(each, Study)}
    return studies, [(each.id, each.reason) for each in readings if isinstance(each, Omission)]


def views(study):
    return {Path(image.path).name: image.view for image in study.images}


def test_iu_reads_the_same_from_open_i_and_kaggle(tmp_path):
    for name, content in open_i_reports().items():
        write_file(tmp_path / "unpacked" / name, content)
    sources = [write_open_i(tmp_path / "a"), tmp_path / "unpacked", write_kaggle(tmp_path / "b")]
    packed, unpacked, kaggle = (read(source, "iu")[0] for source in sources)

    assert packed == unpacked
    assert [(s.id, s.text, s.codes) for s in packed.values()] == [
        (s.id, s.text, s.codes) for s in kaggle.values()
    ]
    assert packed["CXR1"].sections == ("Left effusion, < 2 cm.", "Effusion.")
    assert packed["CXR1"].codes == ("Pleural Effusion/left", "Cardiomegaly/ mild")
    assert packed["CXR3"].codes == ()
    assert views(kaggle["CXR1"]) == {
        "1_IM-0001-3001.dcm.png": "lateral",
        "1_IM-0001-4001.dcm.png": "frontal",
    }


def test_open_i_images_have_no_view_and_missing_ones_are_named(tmp_path):
    write_file(write_open_i(tmp_path) / "png" / "CXR1_1_IM-0001-3001.png")
    studies, omitted = read(tmp_path, "iu")
    assert views(studies["CXR1"]) == {"CXR1_1_IM-0001-3001.png": None}
    assert omitted == [("CXR1", "file not found"), ("CXR2", "file not found")]


def test_unsafe_and_damaged_xml_is_left_out_by_name(tmp_path):
    entity = '<!DOCTYPE a [<!ENTITY e "Mass.">]><eCitation><uId id="CXR8"/>&e;</eCitation>'
    write_tgz(tmp_path / "r.tgz", {**open_i_reports(), "8.xml": entity, "9.xml": "<eCitation><u"})
    studies, omitted = read(tmp_path / "r.tgz", "iu")
    assert len(studies) == 5
    assert omitted == [("CXR8", "XML with a DOCTYPE or entities"), ("CXR9", "damaged XML")]


def test_r2gen_is_a_source_or_a_split_for_iu(tmp_path):
    def entry(name):
        return {"id": name, "report": "Clear.", "image_path": [f"{name}/0.png", f"{name}/1.png"]}

    parts = {"train": [entry("CXR1_1_IM-0001")], "val": [entry("CXR2_IM-0652")], "test": []}
    annotation = write_file(tmp_path / "r2gen" / "annotation.json", json.dumps(parts))
    for name in entry("CXR2_IM-0652")["image_path"]:
        write_file(tmp_path / "r2gen" / "images" / name)

    studies, _ = read(annotation, "iu")
    assert views(studies["CXR2"]) == {"0.png": None, "1.png": None}
    splits = {"CXR1": "train", "CXR2": "validation"}
    assert {s.id: s.split for s in studies.values()} == read_splits(annotation) == splits


@pytest.fixture
def mimic(tmp_path):
    """The two projects side by side, as PhysioNet's wget leaves them."""
    reports, jpg = tmp_path / "mimic-cxr" / "2.1.0", tmp_path / "mimic-cxr-jpg" / "2.1.0"
    for study in ("p10000001/s50000001", "p10000002/s50000002", "p10000002/s50000009"):
        write_file(reports / f"files/p10/{study}.txt", " FINDINGS:\n Edema.\n")
    write_file(reports / "files/p10/p10000001/s50000001/aa.dcm")
    for image in ("aa", "bb", "cc"):
        write_file(jpg / f"files/p10/p10000001/s50000001/{image}.jpg")
    rows = [("aa", 50000001, "validate"), ("dd", 50000002, "test"), ("ee", 50000003, "train")]
    write_csv(jpg / "mimic-cxr-2.0.0-split.csv", "dicom_id,study_id,split", rows)
    rows = [("aa", "PA", ""), ("bb", "", "left lateral"), ("cc", "", "")]
    header = "dicom_id,ViewPosition,ViewCodeSequence_CodeMeaning"
    write_csv(jpg / "mimic-cxr-2.0.0-metadata.csv", header, rows)
    return reports, jpg


@pytest.mark.parametrize("form", ["siblings", "apart", "zip", "zip in folder"])
def test_mimic_as_downloaded(mimic, tmp_path, form):
    reports, jpg = mimic
    if "zip" in form:
        archive = shutil.make_archive(jpg / "mimic-cxr-reports", "zip", reports)
        for table in list(jpg.glob("*.csv")):
            table.with_suffix(".csv.gz").write_bytes(gzip.compress(table.read_bytes()))
            table.unlink()
        studies, omitted = read(archive if form == "zip" else jpg, "mimic")
    elif form == "apart":
        studies, omitted = read(reports, "mimic", images=jpg)
    else:
        studies, omitted = read(tmp_path, "mimic")

    assert {s.id: (s.patient, s.split) for s in studies.values()} == {
        "50000001": ("10000001", "validation"),
        "50000002": ("10000002", "test"),
    }
    assert views(studies["50000001"]) == {"aa.jpg": "frontal", "bb.jpg": "lateral", "cc.jpg": None}
    assert omitted == [("50000009", "not in the official split"), ("50000003", "no report file")]


def test_mimic_jpg_alone_says_what_is_missing(mimic):
    with pytest.raises(AtagError, match=r"mimic-cxr-reports\.zip"):
        read(mimic[1], "mimic")


def test_r2gen_for_mimic_gives_each_study_once(mimic):
    entry = {"study_id": 50000001, "subject_id": 10000001, "report": "Edema.\nNo mass."}
    parts = {"train": [], "val": [], "test": [{"id": "aa", **entry}, {"id": "bb", **entry}]}
    write_file(mimic[1] / "annotation.json", json.dumps(parts))
    (study,) = read(mimic[1], "mimic")[0].values()
    assert (study.id, study.patient, study.split) == ("50000001", "10000001", "test")
    assert views(study)["aa.jpg"] == "frontal"


def test_chexpert_plus_gathers_a_studys_rows(tmp_path):
    rows = [
        ("train/patient1/study1/view1_frontal.jpg", "", "1.EDEMA", "train"),
        ("valid/patient2/study1/view1_frontal.jpg", "CLEAR\nLUNGS", "", "valid"),
        ("train/patient1/study1/view2_lateral.jpg", "", "1.EDEMA 2.TUBE", "train"),
    ]
    header = "path_to_image,section_findings,section_impression,split"
    write_csv(tmp_path / "df_chexpert_plus_240401.csv", header, rows)
    for row in rows:
        write_file((tmp_path / "PNG" / row[0]).with_suffix(".png"))

    studies, _ = read(tmp_path, "chexpert-plus")
    first = studies["patient1/study1"]
    assert (first.patient, first.sections) == ("patient1", ("", "1.EDEMA 2.TUBE"))
    assert views(first) == {"view1_frontal.png": "frontal", "view2_lateral.png": "lateral"}
    assert studies["patient2/study1"].split == "validation"


def test_a_hospitals_table_names_patients_splits_and_images(tmp_path):
    for name in ("x/f.png", "x/l.png", "a.dcm", "b.dcm", "series/1.2.840", "series/notes.pdf"):
        write_file(tmp_path / name)
    rows = [
        ("1", "Mass.", "007", "Val", "x\\f.png", "x/l.png", ""),
        ("2", "Mass.", "", "", "", "", "a.dcm; b.dcm;gone.dcm"),
        ("3", "Mass.", "", "", "", "", "series"),
    ]
    table = write_csv(tmp_path / "t.csv", "id,text,Patient ID,split,frontal,lateral,image", rows)

    studies, omitted = read(table, "table")
    assert (studies["1"].patient, studies["1"].split) == ("007", "validation")
    assert views(studies["1"]) == {"f.png": "frontal", "l.png": "lateral"}
    assert views(studies["2"]) == {"a.dcm": None, "b.dcm": None}
    assert views(studies["3"]) == {"1.2.840": None}
    assert omitted == [("2", "file not found")]
    with pytest.raises(AtagError, match="no column 'person'"):
        read(table, "table", patient_column="person")


def test_a_text_files_images_share_its_name(tmp_path):
    for name in ("a.txt", "a.PNG", "b.txt", "b/1.jpg", "b/2.jpg"):
        write_file(tmp_path / name)
    studies, _ = read(tmp_path, "table")
    assert [list(views(study)) for study in studies.values()] == [["a.PNG"], ["1.jpg", "2.jpg"]]


def test_the_real_iu_sample_reads_the_same_in_each_layout(real_data):
    others = real_data / "iu-other-layouts"
    open_i, _ = read(real_data / "iu", "iu")
    kaggle, _ = read(others / "indiana_reports.csv", "iu", images=real_data / "iu")
    r2gen, _ = read(others / "annotation.json", "iu")

    assert len(open_i) == 3595
    assert sum(len(study.images) for study in open_i.values()) == 6689
    assert len(kaggle) == 3491
    lost = [study.id for study in kaggle.values() if study != open_i[study.id]]
    assert len(lost) == 3  # whose indication Excel took for a formula
    assert all(kaggle[each] == replace(open_i[each], indication="") for each in lost)
    assert all(study.sections[0] == open_i[study.id].sections[0] for study in r2gen.values())
