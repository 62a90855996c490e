"""Datasets without reports: NIH's download, and a user's table of images, labels and boxes."""

import polars as pl
import pytest
from PIL import Image

from atag.errors import AtagError
from atag.etl.readers.layouts import read_source
from atag.etl.readers.source import Source
from atag.etl.readers.study import Box, Study
from atag.extract.annotations import labelled_findings
from atag.kg.ontology.lexicon import Lexicon
from tests.etl.corpora import write_file
from tests.etl.test_layouts import read


def write_images(folder, *names, size=(200, 100)):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size).save(folder / name)


def having(study, status):
    return {name for name, said in study.labels.items() if said == status}


@pytest.fixture
def nih(tmp_path):
    rows = [f"{n:08}_000.png,No Finding,0,{n},60,F,PA,2500,2048" for n in range(2, 40)]
    write_file(
        tmp_path / "Data_Entry_2017_v2020.csv",
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,"
        "View Position,OriginalImage[Width,Height]\n"
        "00000001_000.png,Infiltration|Pleural_Thickening,0,1,57,M,AP,2682,2749\n"
        "00000001_001.png,Effusion,1,1,58,M,PA,2894,2729\n" + "\n".join(rows),
    )
    write_file(
        tmp_path / "BBox_List_2017.csv",
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "00000001_000.png,Infiltrate,128,512,256,256\n",
    )
    write_images(tmp_path, "images_001/images/00000001_000.png", "images/00000001_001.jpg")
    return tmp_path


def test_nih_gives_labels_patients_and_boxes(nih):
    studies, omitted = read(nih, "nih")
    first, second = studies["00000001_000"], studies["00000001_001"]
    assert having(first, "present") == {"infiltrate", "pleural thickening"}
    assert len(first.labels) == len(having(studies["00000002_000"], "absent")) == 14
    assert (first.patient, first.split, first.text) == (second.patient, None, "")
    assert first.images[0].boxes == (Box("infiltrate", 0.125, 0.5, 0.25, 0.25),)
    assert (second.images[0].view, second.images[0].boxes) == ("frontal", ())
    assert len(omitted) == 38


def test_nihs_packed_images_are_pointed_out(nih, capsys):
    write_file(nih / "images" / "images_002.tar.gz")
    read(nih, "nih")
    assert "Unpack" in capsys.readouterr().err


def test_nihs_lists_give_the_test_split_and_patients_stay_together(nih):
    write_file(nih / "test_list.txt", "00000002_000.png\r\n")
    others = [f"{n:08}_000.png" for n in (1, *range(3, 39))]
    write_file(nih / "train_val_list.txt", "\n".join([*others, "00000001_001.png"]))
    studies, omitted = read(nih, "nih")
    assert [study.id for study in studies.values() if study.split == "test"] == ["00000002_000"]
    assert {study.split for study in studies.values()} == {"train", "validation", "test"}
    assert studies["00000001_000"].split == studies["00000001_001"].split
    assert ("00000039_000", "not in the official split") in omitted


def test_the_real_nih_sample(real_data):
    studies, omitted = read(real_data / "nih", "nih")
    assert (len(studies), len({s.patient for s in studies.values()}), omitted) == (2550, 1744, [])
    assert sum(len(study.images[0].boxes) for study in studies.values()) == 766


def test_chexperts_table_as_it_comes(tmp_path):
    folder, study = tmp_path / "CheXpert-v1.0-small", "train/patient00007/study1"
    write_images(folder, f"{study}/view1_frontal.jpg", f"{study}/view2_lateral.jpg")
    table = write_file(
        folder / "train.csv",
        "Path,Sex,Frontal/Lateral,No Finding,Lung Opacity,Edema,Pneumothorax,Support Devices\n"
        f"{folder.name}/{study}/view1_frontal.jpg,Male,Frontal,,1.0,-1.0,0.0,\n"
        f"{folder.name}/{study}/view2_lateral.jpg,Male,Lateral,,1.0,-1.0,0.0,\n",
    )
    [found] = read(table, "table")[0].values()
    assert (found.id, found.patient) == ("patient00007/study1", "patient00007")
    assert [image.view for image in found.images] == ["frontal", "lateral"]
    assert found.labels == {
        "opacity": "present",
        "pulmonary edema": "uncertain",
        "pneumothorax": "absent",
        "medical device": "absent",
    }


def test_a_blank_beside_ones_and_zeros_is_unknown_and_a_strange_label_is_named(tmp_path, capsys):
    write_images(tmp_path, "a.png", "b.png", "c.png")
    frame = pl.DataFrame(
        {
            "file": ["a.png", "b.png", "c.png"],
            "PleuralEffusion": [True, False, None],
            "has_nodule": ["x", "", ""],
            "zorp": [1, 0, 0],
            "age": [60, 1, 0],
        }
    )
    source = Source(path="", layout="table", images=str(tmp_path))
    assert [study.labels for study in read_source(source, frame=frame)] == [
        {"pleural effusion": "present", "nodule": "present"},
        {"pleural effusion": "absent", "nodule": "absent"},
        {"nodule": "absent"},
    ]
    assert "left out: zorp." in capsys.readouterr().err
    lexicon = Lexicon.builtin().with_terms(
        [{"term": "zorp", "concept": "mass", "kind": "abnormality"}]
    )
    assert next(read_source(source, lexicon, frame)).labels["mass"] == "present"


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        ("image,Edema,Mass\na,n/a,1\nb,NA,-1\nc,,\n", ["M", "em?", ""]),
        ("image,No Finding,Edema,Mass\na,1,,\nb,,Pos,\nc,,,\n", ["em", "Em", ""]),
        ("image,labels\na,Edemma\nb,Edemma|Mass\nc,Edema\n", ["", "M", "Em"]),
    ],
)
def test_what_nobody_called_absent_stays_unknown(tmp_path, table, labels):
    def spelled(study):
        letters = {"pulmonary edema": "e", "mass": "m"}
        forms = {"present": str.upper, "absent": str, "uncertain": "{}?".format}
        return "".join(forms[study.labels[n]](c) for n, c in letters.items() if n in study.labels)

    write_images(tmp_path, "a.png", "b.png", "c.png")
    studies, _ = read(write_file(tmp_path / "labels.csv", table), "table")
    assert list(map(spelled, studies.values())) == labels


def test_boxes_that_may_be_percentages_need_their_images_size(tmp_path):
    def boxes(header, row):
        drawn = write_file(tmp_path / "b.csv", f"image,label,x,y,width,height{header}\n{row}")
        return read(labels, "table", boxes=drawn)[0]["a"].images[0].boxes

    write_images(tmp_path, "a.png", size=(512, 512))
    labels = write_file(tmp_path / "l.csv", "image,Effusion\na.png,1\n")
    with pytest.raises(AtagError, match="may be percentages"):
        boxes("", "a.png,Effusion,60,65,30,20")
    assert boxes(",image_width,image_height", "a.png,Effusion,60,65,30,20,100,100")[0].x == 0.6
    assert boxes("", "a.png,Effusion,0.6,0.65,0.3,0.2\na.png,Effusion,0,0.3,1.002,0.4")[0].x == 0.6


@pytest.mark.parametrize(
    "boxes",
    [
        "image,label,x,y,width,height\na.png,Effusion,120,60,60,30\n",
        "image;finding;x_min;y_min;x_max;y_max\na;effusion;0,6;0,6;0,9;0,9\n",
        "file,class,x,y,w,h,image_width,image_height\na.png,Effusion,600,600,300,300,1000,1000\n",
    ],
)
def test_a_box_gives_its_finding_a_side_and_a_zone(tmp_path, boxes):
    write_images(tmp_path, "images/a.png")
    write_file(tmp_path / "labels.csv", "image,mrn,Effusion,Cardiomegaly\na.png,042,0,1\n")
    write_file(tmp_path / "boxes.csv", boxes)
    [study] = read_source(Source(path=str(tmp_path), layout="table"))
    assert isinstance(study, Study) and (study.id, study.patient) == ("a", "042")
    [box] = study.images[0].boxes
    assert (box.x, box.y, box.width, box.height) == pytest.approx((0.6, 0.6, 0.3, 0.3))
    found = labelled_findings(study.labels, [box], Lexicon.builtin())
    assert [(f.abnormality, f.status, [a.name for a in f.attributes]) for f in found] == [
        ("pleural effusion", "present", ["left", "lower"]),
        ("cardiomegaly", "present", []),
    ]


@pytest.mark.parametrize(
    ("labels", "boxes", "cause"),
    [
        ("image,Edema\na.png,2\n", "", r"row 2: Edema is not 1 \(present\)"),
        ("image,label,value\na.png,Edema,0\n", "", "has both 'label' and 'value'"),
        ("image,zorp\na.png,1\n", "", "no labels that name an abnormality"),
        ("id,image,mrn,Edema\n1,a.png,1,1\n1,a.png,2,1\n", "", "not its patient or split"),
        (
            "image,Edema\na.png,1\n",
            "a.png,Edema,500,10,300,20",
            "does not fit its image of 200×100",
        ),
        ("image,Edema\na.png,1\n", "a.png,Edema,5,10,0,20", "no area"),
        ("image,Edema\na.png,1\n", "a.png,,5,10,9,20", "no label"),
        ("image,Edema\na.png,1\n", "a,Edema,5,10,9,20\na,Edema,.5,.5,.2,.2", "is in fractions"),
        ("image,Edema\na.png,1\n", "a.png,Edema,5,ten,9,20", "not a plain number"),
    ],
)
def test_faults_are_named(tmp_path, labels, boxes, cause):
    write_images(tmp_path, "a.png")
    drawn = write_file(tmp_path / "b.csv", f"image,label,x,y,width,height\n{boxes}")
    with pytest.raises(AtagError, match=cause):
        read(write_file(tmp_path / "l.csv", labels), "table", boxes=drawn)
