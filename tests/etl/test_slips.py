"""An ordinary slip in a build loses nothing and leaks nothing."""

import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.database import open_catalogue
from atag.etl.cohort import find_cohort
from atag.etl.curation import decide
from atag.etl.datasets import describe_datasets
from atag.etl.exports import export_graph
from atag.etl.graphs import load_graph
from atag.etl.removal import remove_dataset, remove_patient
from atag.etl.snapshots import export_snapshot
from atag.extract.extractor import Extractor
from atag.snapshot import Snapshot
from tests.etl.corpora import write_csv, write_file, write_hospital

HEADER = "id,patient,text"
MAY = [
    ("A1", "0042", "Large left effusion."),
    ("A2", "0042", "Cardiomegaly."),
    ("A3", "0107", "Normal chest."),
    ("A5", "0108", "Right pneumothorax."),
]
JUNE = [("B1", "0200", "Nodule.")]


@pytest.fixture
def table(tmp_path):
    return lambda rows, header=HEADER, name="t.csv": write_csv(tmp_path / name, header, rows)


@pytest.fixture
def may(table):
    build("h", path := table(MAY, name="may.csv"), min_count=1)
    return path


@pytest.fixture
def texts(select):
    return lambda: dict(select("SELECT id, text FROM studies"))


def test_a_forgotten_add_drops_nothing(each_catalogue, may, table, dump, texts):
    before, questions = dump(), []
    with pytest.raises(AtagError, match=r"4 studies in h.* drop 4 .*--add.*--replace"):
        build("h", table(JUNE), confirm=questions.append)
    assert dump() == before and "drop 4" in questions[0]
    build("h", table(JUNE), confirm=lambda _: True)
    assert texts() == {"B1": "Nodule."}


def test_agreeing_to_downloads_is_not_agreeing_to_a_loss(may, table, texts):
    program = Path(sys.executable).with_name("atag-kg")
    command = [program, "build", "--dataset", "h", "--source", table(JUNE), "--yes"]
    result = subprocess.run(command, input="y\n", capture_output=True, text=True)
    assert (result.returncode, len(texts())) == (1, 4), result.stderr


def test_a_source_that_was_written_over_changes_no_study(may, table, texts):
    before = texts()
    table([(study, "0300", "Normal chest.") for study, *_ in MAY] + JUNE, name="may.csv")
    assert build("h", min_count=2).intake is None
    for again in ({}, {"source": may}, {"join_rows": True}):
        with pytest.raises(AtagError, match="overwrite 4"):
            build("h", **again)
    assert texts() == before


def test_images_that_are_out_of_reach_are_not_forgotten(tmp_path, table):
    image, rows = write_file(tmp_path / "1.png"), [("1", "Mass.", "1.png")]
    build("h", table(rows, "id,text,image"))
    image.unlink()
    with pytest.raises(AtagError, match=r"overwrite 1 .* fewer images"):
        build("h", tmp_path / "t.csv")


def test_filling_in_a_date_overwrites_nothing(may, table, select):
    build("h", table([(*row, "2024-05-01") for row in MAY], f"{HEADER},date"))
    assert select("SELECT DISTINCT date FROM studies") == [("2024-05-01",)]


def test_a_blank_report_withdraws_its_study_only_under_amend(may, table, texts):
    blank = table([("A1", "0042", "")])
    with pytest.raises(AtagError, match=r"withdraw 1 .*--amend"):
        build("h", blank, add=True)
    assert "Withdrew 1 study" in str(build("h", blank, amend=True))
    assert set(texts()) == {"A2", "A3", "A5"}
    assert "pleural effusion" not in load_graph("h").names


def test_adding_needs_a_dataset(may, table):
    for option in ("add", "amend"):
        with pytest.raises(AtagError, match=r"no dataset 'hh' to add to\. It has h"):
            build("hh", table(JUNE), **{option: True})
    assert describe_datasets()["dataset", "studies", "patients"].rows() == [("h", 4, 3)]


def test_a_dataset_can_be_deleted(each_catalogue, may, table, workspace, dump):
    before = dump()
    build(
        "typo",
        table([("Q1", "Q", "There is a nodule after a Quokka bite."), ("Q2", "Q", "")]),
        min_count=1,
    )
    snapshot = export_snapshot("zhang", "typo")
    with pytest.raises(AtagError, match="--yes"):
        remove_dataset("typo", confirm=lambda _: False)
    removal = remove_dataset("typo")
    assert (removal.studies, removal.snapshots) == (1, [snapshot])
    assert dump() == before
    kept = [path for path in workspace.home.rglob("*.*") if snapshot not in path.parents]
    assert not any(b"Quokka" in path.read_bytes() or "typo" in path.name for path in kept)
    remove_dataset("h")
    assert describe_datasets().is_empty()


@pytest.mark.parametrize("suffix", [".tif", ".tiff", ".dicom"])
def test_every_image_that_generate_reads_is_kept(tmp_path, suffix):
    write_file(tmp_path / "reports" / "1.txt", "Mass.")
    write_file(tmp_path / "reports" / f"1{suffix}")
    assert build("h", tmp_path / "reports").contents.images == 1


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_frame_is_a_source(frame, tmp_path, texts):
    build("h", frame({"id": ["1"], "patient": ["0042"], "text": ["Mass."]}))
    build("h", frame({"id": ["2"], "patient": ["0043"], "text": ["Nodule."]}), add=True)
    summary = build("h", min_count=1, workspace=str(tmp_path / "workspace"))
    assert texts() == {"1": "Mass.", "2": "Nodule."}
    assert "0042" not in repr(summary)


def test_unread_text_is_counted_and_is_never_a_normal_example(table):
    rows = [
        ("odd", "1", "The lungs are clear. No mass. Zorblat in the left thorax.", ""),
        ("clear", "2", "The lungs are clear.", ""),
        ("knee", "3", "Small effusion.", "XR knee"),
        ("maybe", "4", "Possible nodule.", ""),
        ("nodule", "5", "Nodule.", ""),
    ]
    rows = [(*row, "train") for row in rows]
    summary = str(build("h", table(rows, f"{HEADER},exam,split"), min_count=1))
    assert "With unread text: 1 study" in summary
    assert "Unlabelled (not a chest exam): 1 study" in summary
    assert load_graph("zhang").nodes["normal", ""].count == 1

    snapshot = Snapshot.load(export_snapshot("h"))
    assert snapshot.studies["id"].to_list() == ["clear", "knee", "maybe", "nodule", "odd"]
    assert snapshot.studies["normal"].to_list() == [True, False, False, False, False]
    assert snapshot.known_normal.tolist() == [True, False, True, True, False]
    assert snapshot.observations[:, 0].tolist() == [True, False, False, False, False]
    assert snapshot.known[:, 0].tolist() == [True, False, False, True, True]
    assert snapshot.text_labels[:, 0].tolist() == [False, False, True, True, False]
    cohort = find_cohort(lacking="nodule")
    assert cohort.studies["id"].to_list() == ["clear"] and "unread text" in cohort.summary()
    assert "odd" in find_cohort(lacking="nodule", uncertain="absent").studies["id"]
    assert "odd" in find_cohort(lacking="mass").studies["id"]


def test_a_subtype_is_no_example_of_absence(table):
    texts = ["Pneumothorax.", "Hydropneumothorax.", "The lungs are clear."]
    rows = [(number, number, text, "train") for number, text in enumerate(texts)]
    build("h", table(rows, f"{HEADER},split"), min_count=1)
    snapshot = Snapshot.load(export_snapshot("h"))
    assert snapshot.graph.names == ["hydropneumothorax", "pneumothorax"]
    assert snapshot.known.T.tolist() == [[True, True, True], [True, False, True]]


def test_a_pinned_abnormality_is_not_called_frequent(tmp_path):
    build("h", write_hospital(tmp_path / "t.csv", range(12)), min_count=2, all_splits=True)
    decide("pin", "h", "pneumothorax", why="It matters.", who="tester")
    assert "3 abnormalities from text, 1 pinned and 2 in 2 or more" in str(build("h"))


def test_a_small_build_fits_a_limit_on_address_space(table):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4_000_000 * 1024,) * 2)

    program = Path(sys.executable).with_name("atag-kg")
    command = [program, "build", "--dataset", "h", "--source", table(MAY)]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_split_file_reaches_every_source(each_catalogue, may, table, select):
    def splits():
        return dict(select("SELECT id, split FROM studies"))

    build("h", table(JUNE), add=True)
    seeded = splits()
    listed = {"A1": "test", "A2": "test", "A3": "test", "B1": "train", "C1": "validation"}
    summary = build("h", split=table(listed.items(), "id,split", "split.csv"))
    assert "Not in the split file, and so not used: 1 study" in str(summary)
    assert load_graph("h").names == ["nodule"]

    build("h", table([("C1", "0300", "Mass.")]), add=True)
    assert dict(Snapshot.load(export_snapshot("h")).studies["id", "split"].rows()) == listed
    assert find_cohort(having="pneumothorax").studies.is_empty()
    build("h", split="source")
    assert seeded.items() <= splits().items()
    with pytest.raises(AtagError, match="to no study of h"):
        build("h", split=table([("X", "test")], "id,split", "other.csv"))


@pytest.mark.parametrize("graph", ["shared", "union"])
def test_a_patient_is_in_one_split_of_a_snapshot(table, graph, capsys):
    header = "id,patient,split,text"
    first = [(1, "0042", "test", "Effusion."), (2, "0107", "train", "Effusion.")]
    second = [(3, "42", "train", "Effusion. Mass."), (4, "0200", "train", "Effusion.")]
    build("2023", table(first, header), min_count=1)
    build("2024", table(second, header), min_count=1)
    snapshot = Snapshot.load(export_snapshot(graph))
    assert "two splits of 2023 and 2024: 1 (42)" in capsys.readouterr().err
    assert snapshot.studies["id"].to_list() == ["1", "2", "4"]
    assert [(a.name, a.count) for a in snapshot.graph.abnormalities] == [("pleural effusion", 2)]


@pytest.mark.parametrize("other", [{"fold": 1}, {"seed": 1}])
def test_a_graph_from_another_split_is_refused(tmp_path, other):
    build("h", write_hospital(tmp_path / "a.csv", range(30)), min_count=1)
    export_graph("h", "json", tmp_path / "h.json")
    graphs = [tmp_path / "h.json", export_snapshot("h")]
    build("h", **other)
    for graph in graphs:
        with pytest.raises(AtagError, match=r"another split of h \(seed 0, fold 0\)"):
            export_snapshot(graph, "h")
    build("h", write_hospital(tmp_path / "b.csv", range(30, 40)), add=True, seed=0, fold=0)
    assert len(Snapshot.load(export_snapshot(graphs[0], "h")).studies) == 40


def test_a_snapshot_at_another_fold_leaves_the_dataset_as_it_is(tmp_path, dump):
    build("h", write_hospital(tmp_path / "a.csv", range(30)), min_count=1)
    before, folded = dump(), export_snapshot("h", fold=2)
    assert dump() == before
    with pytest.raises(AtagError, match=r"another split of h \(seed 0, fold 2\)"):
        export_snapshot(folded, "h")
    build("h", fold=2)
    assert export_snapshot("h") == folded


def test_a_removed_patient_stays_out_however_an_export_writes_the_id(table, texts):
    build("h", table([*MAY, ("A6", "943 476 5919", "Mass.")]))
    remove_patient("h", "0042")
    remove_patient("h", "943 476 5919")
    spelt = ["'0042", '="0042"', "0042^^^RPA^MR", "9434765919", "943-476-5919", "4-2"]
    build("h", table([(f"Z{n}", patient, "Mass.") for n, patient in enumerate(spelt)]), add=True)
    assert sorted(texts()) == ["A3", "A5", "Z5"]


def test_empty_patient_cells_do_not_lift_a_finding_over_the_suppression(table):
    rows = [(f"S{n}", "", "Left pneumonectomy.") for n in range(3)]
    rows += [(f"N{n}", f"P{n}", "Nodule.") for n in range(3)]
    build("h", table(rows), min_count=1, all_splits=True)
    exported = export_graph("h", suppress_below=3)
    assert b"nodule" in exported and b"resection" not in exported


def test_a_cohort_of_new_findings_says_that_dates_are_missing(table):
    rows = [("1", "7", "13/02/2024", "No pneumothorax."), ("2", "7", "14/02/2024", "Pneumothorax.")]
    build("dated", table(rows, "id,patient,Event Date,text"))
    assert find_cohort("dated", "new pneumothorax").studies["id"].to_list() == ["2"]
    build("undated", table(rows, "id,patient,when,text"))
    assert "call a finding new: 2." in find_cohort("undated", "new pneumothorax").summary()


def test_the_indication_is_stored_from_the_report_and_renewed(table, select):
    build("h", table([("1", "7", "INDICATION: Cough.\nFINDINGS: Mass.")]))
    assert select("SELECT indication FROM studies") == [("Cough.",)]
    with open_catalogue(write=True) as catalogue:  # as format 1 left it
        catalogue.exec_driver_sql("UPDATE studies SET indication = NULL")
    build(
        "h",
        lexicon=table([("PLE", "pleural effusion", "abnormality")], "term,concept,kind", "l.csv"),
    )
    assert select("SELECT indication FROM studies") == [("Cough.",)]


def test_a_snapshot_has_the_labels_that_its_reports_give(table):
    reports = ["The ET tube is in the right main bronchus.", "The ET tube is well placed.", "Mass."]
    build("h", table([(f"A{n}", "0042", text) for n, text in enumerate(reports)]), min_count=1)
    observed = Snapshot.load(export_snapshot("h")).studies["observations"].to_list()
    labels = [Extractor().labels(text) for text in reports]
    assert [*map(set, observed)] == [{name for name in each if each[name] == 1} for each in labels]


def test_a_split_file_that_lost_its_leading_zeros_still_reaches_the_studies(table, select):
    build("h", table([("007", "P1", "Mass."), ("12", "P2", "Mass."), ("012", "P3", "Mass.")]))
    build("h", split=table([("7", "test"), ("12", "train")], "id,split", "split.csv"))
    used = "SELECT id, split FROM studies WHERE listed_split IS NOT NULL ORDER BY id"
    assert select(used) == [("007", "test"), ("12", "train")]
    assert find_cohort("h", "mass").warnings() == [
        "Not searched, because the split file lacks them: 1."
    ]


def test_a_study_whose_id_lost_its_zeros_is_not_added_twice(table, texts):
    build("h", table([("007", "P1", "Mass.")]))
    with pytest.raises(AtagError, match="study '7' under another spelling"):
        build("h", table([("7", "P1", "Mass.")]), add=True)
    assert texts() == {"007": "Mass."}
