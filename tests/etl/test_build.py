import json
import shutil
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.schema import studies
from atag.etl.cohort import find_cohort
from atag.etl.graphs import load_graph
from atag.etl.ingest import options
from atag.etl.readers.study import REPORT_LIMIT
from atag.extract import rulebook
from atag.io.tables import read_rows
from tests.etl.corpora import write_csv, write_file, write_hospital, write_kaggle, write_open_i


def counts(name):
    return {each.name: each.count for each in load_graph(name).abnormalities}


def test_findings_keep_their_spans_and_attributes(each_catalogue, tmp_path, select):
    text = "HISTORY: Pneumonia?\0\r\nFINDINGS: Café. Small left pleural effusion. No pneumothorax."
    build("h", write_csv(tmp_path / "t.csv", "id,text", [("007", text)]))

    rows = select('SELECT abnormality, status, start, "end" FROM findings ORDER BY number')
    assert [(name, status, text[start:end]) for name, status, start, end in rows] == [
        ("pleural effusion", "present", "pleural effusion"),
        ("pneumothorax", "absent", "pneumothorax"),
    ]
    assert set(select("SELECT name, type FROM attributes")) == {("left", "side"), ("small", "size")}


def test_building_again_changes_nothing(each_catalogue, tmp_path, dump):
    table = write_hospital(tmp_path / "t.csv", range(30))
    build("h", table, min_count=2)
    before = dump()
    assert build("h", table).extracted == 0
    assert build("h").intake is None
    assert dump() == before


def test_the_threshold_changes_without_the_source(tmp_path):
    table = write_hospital(tmp_path / "t.csv", range(9))
    assert build("h", table, all_splits=True).abnormalities == 0
    table.unlink()
    summary = build("h", min_count=3)
    assert (summary.intake, summary.extracted) == (None, 0)
    assert counts("h") == {"pleural effusion": 3, "cardiomegaly": 3}


def test_the_default_threshold_follows_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "LARGE_CORPUS", 5)
    assert build("h", write_hospital(tmp_path / "a.csv", range(4))).dataset.min_count == 10
    assert build("h", write_hospital(tmp_path / "b.csv", range(5))).dataset.min_count == 500


def test_a_source_is_added_or_replaces(each_catalogue, tmp_path):
    build("h", write_hospital(tmp_path / "a.csv", range(6)), min_count=1, all_splits=True)
    added = build("h", write_hospital(tmp_path / "b.csv", range(3, 12)), add=True)
    assert (added.contents.studies, added.extracted) == (12, 6)
    assert counts("h") == {"pleural effusion": 4, "cardiomegaly": 4}
    assert build("h").contents.studies == 12

    replaced = build("h", write_hospital(tmp_path / "c.csv", [1, 2]), replace=True)
    assert len(replaced.intake.dropped) == 10
    assert counts("h") == {"cardiomegaly": 1}


def test_adding_overwrites_a_report_only_when_asked(each_catalogue, tmp_path):
    build("h", write_hospital(tmp_path / "a.csv", [0, 1]), min_count=1, all_splits=True)
    other = write_hospital(tmp_path / "b.csv", [], [("0000", "P0000", "Nodule.")])
    with pytest.raises(AtagError, match=r"overwrite 1 .*'0000'.*--amend"):
        build("h", other, add=True)
    build("h", other, amend=True)
    assert counts("h") == {"nodule": 1, "cardiomegaly": 1}


def test_a_remembered_source_may_grow_but_not_shrink_unasked(tmp_path):
    build("h", write_hospital(tmp_path / "t.csv", range(3)))
    write_hospital(tmp_path / "t.csv", range(5))
    assert build("h").extracted == 2
    write_hospital(tmp_path / "t.csv", range(5, 7))
    with pytest.raises(AtagError, match="drop 5 that it lacks"):
        build("h")


def test_images_are_found_from_any_source_and_after_a_move(tmp_path, select):
    def month(name):
        write_file(tmp_path / name / "x" / "1.png")
        return write_csv(tmp_path / name / "t.csv", "id,text,image", [(name, "Mass.", "x/1.png")])

    build("h", month("may"))
    shutil.move(tmp_path / "may", tmp_path / "moved")
    assert build("h", tmp_path / "moved" / "t.csv").extracted == 0
    root = build("h", month("june"), add=True).dataset.image_root
    found = {Path(root, path).resolve() for (path,) in select("SELECT path FROM images")}
    assert found == {tmp_path / "moved/x/1.png", tmp_path / "june/x/1.png"}


@pytest.mark.parametrize("write", [write_open_i, write_kaggle])
def test_iu_is_labelled_by_its_codes_or_on_request_its_text(tmp_path, select, write):
    def labelled():
        return [study for (study,) in select("SELECT id FROM studies WHERE labelled ORDER BY id")]

    summary = build("iu", write(tmp_path / "iu"), min_count=1, all_splits=True)
    assert [(each.id, each.reason) for each in summary.intake.omissions] == [
        ("CXR4", "no usable text")
    ]
    paths = [
        Path(summary.dataset.image_root, path) for (path,) in select("SELECT path FROM images")
    ]
    assert [path.is_file() for path in paths] == [True] * 3
    assert labelled() == ["CXR1", "CXR2", "CXR5"]
    assert counts("iu") == {"pleural effusion": 1, "cardiomegaly": 2}

    assert build("iu", origin="text").extracted == 0
    assert labelled() == ["CXR1", "CXR2", "CXR3"]
    assert counts("iu") == {"pleural effusion": 1, "nodule": 1}


def test_a_lexicon_is_remembered_and_its_edits_count(tmp_path):
    table = write_csv(tmp_path / "t.csv", "id,text", [(1, "Left zorp.")])
    terms = write_csv(tmp_path / "l.csv", "term,concept,kind", [("zorp", "mass", "abnormality")])
    build("h", table, min_count=1, all_splits=True, lexicon=terms)
    assert counts("h") == {"mass": 1}
    write_csv(terms, "term,concept,kind", [("zorp", "nodule", "abnormality")])
    build("h")
    assert counts("h") == {"nodule": 1}
    build("h", lexicon="none")
    assert counts("h") == {}


def test_new_rules_renew_what_the_old_ones_made(each_catalogue, tmp_path, monkeypatch, select):
    table = write_hospital(tmp_path / "t.csv", [1])
    build("h", table)
    table.unlink()
    with open_catalogue(write=True) as catalogue:
        catalogue.execute(studies.update().values(findings="Cut otherwise."))
    monkeypatch.setattr(rulebook, "fingerprint", lambda: "newer")
    assert build("h").extracted == 1
    assert select("SELECT findings FROM studies") == [("Cardiomegaly. No pneumothorax.",)]


def test_radgraph_decides_the_status(tmp_path):
    table = write_csv(tmp_path / "t.csv", "id,text", [(1, "Nodule. Mass.")])
    entities = {
        "1": {"label": "OBS-DA", "start_ix": 0, "end_ix": 0},
        "2": {"label": "OBS-DP", "start_ix": 2, "end_ix": 2},
    }
    content = json.dumps({"1": {"text": "Nodule . Mass .", "entities": entities}})
    build("h", table, None, 1, all_splits=True, radgraph=write_file(tmp_path / "r.json", content))
    assert counts("h") == {"mass": 1}


@pytest.mark.parametrize(
    ("name", "asked", "cause"),
    [
        ("shared", {}, "built-in graph"),
        ("../x", {}, "cannot name a dataset"),
        ("h", {"source": None}, "--source"),
        ("h", {"source": "nowhere.csv"}, "no file or folder"),
        ("h", {"radlex": "nowhere.owl"}, "no file"),
        ("h", {"origin": "annotations"}, "no annotations"),
        ("h", {"min_count": 0}, "1 or more"),
        ("mimic", {}, "no MIMIC-CXR reports"),
    ],
)
def test_mistakes_are_named_and_leave_no_dataset(tmp_path, select, name, asked, cause):
    with pytest.raises(AtagError, match=cause):
        build(name, **{"source": write_hospital(tmp_path / "t.csv", range(3)), **asked})
    assert select("SELECT name FROM datasets") == []


def test_the_command_accounts_for_every_report(tmp_path, workspace, run_command):
    odd = [
        ("empty", "P", ""),
        ("asks", "P", "INDICATION: ?mass"),
        ("=big", "P", "a " * REPORT_LIMIT),
    ]
    table = write_hospital(tmp_path / "t.csv", range(4), odd)
    output = run_command("atag-kg", "build", "--dataset", "h", "--source", table, status=3).stdout

    assert "Read 7 reports: 4 new, 0 changed, 0 unchanged, 3 left out." in output
    assert "Failed: =big" in output
    rows = read_rows(workspace.home / "left-out" / "h.csv", ["id", "reason"])
    assert {row["id"]: row["reason"] for row in rows} == {
        "empty": "no usable text",
        "asks": "no usable text",
        "'=big": "over the limit of 1,000,000 characters",
    }


def test_what_cannot_be_read_is_never_a_normal_study(each_catalogue, tmp_path, select):
    rows = [
        ("es", "Sin derrame pleural ni neumotórax.", "Normal."),
        ("ru", "Пневмоторакс справа, выпота нет.", ""),
        ("later", "Report to follow.", ""),
        ("clear", "The lungs are clear.", ""),
        ("nail", "Humeral IM nail. Cardiomegaly.", ""),
    ]
    summary = build("h", write_csv(tmp_path / "t.csv", "id,findings,impression", rows))
    reasons = {each.id: each.reason for each in summary.intake.omissions}
    assert reasons == {"es": "not in English", "ru": "not in English"}
    assert select("SELECT id FROM studies WHERE NOT labelled") == [("later",)]
    cohort = find_cohort("h", lacking=["pneumothorax"], uncertain="absent")
    assert cohort.studies["id"].to_list() == ["clear", "nail"]


def test_the_real_iu_graph(real_data):
    summary = build("iu", real_data / "iu", real_data / "radlex" / "radlex-composite.owl.gz")
    assert summary.contents.studies == 3595
    assert summary.abnormalities >= 30
    assert {("pleural effusion", "left"), ("pleural effusion", "right")} <= {
        *load_graph("iu").pairs
    }
