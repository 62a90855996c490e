"""A removed patient stays removed, and nothing that is published rests on a few patients."""

import json
import shutil

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.exports import export_graph
from atag.etl.removal import readmit_patient, remove_dataset, remove_patient
from atag.etl.snapshot_index import forget_missing_snapshots
from atag.etl.snapshots import export_snapshot
from atag.run_notes import RunNote, write_run_note
from atag.workspace import Workspace
from tests.etl.corpora import write_csv, write_file

MAY = [
    ("ACC-1", "0042", "Large left effusion."),
    ("ACC-2", "0042", ""),
    ("ACC-3", "0107", "Nodule."),
    ("ACC-4", "0108", ""),
]


@pytest.fixture
def table(tmp_path):
    return lambda rows, column="patient": write_csv(tmp_path / "t.csv", f"id,{column},text", rows)


@pytest.fixture
def removed(table):
    build("h", table(MAY), min_count=1)
    return remove_patient("h", "0042")


@pytest.mark.parametrize("spelling", ["0042", "42", "42.0", "000042", ""])
def test_a_removed_patient_stays_out_however_the_id_is_spelt(removed, table, select, spelling):
    rows = [("ACC-1", spelling, "Large left effusion."), ("ACC-9", "0200", "Mass.")]
    build("h", table(rows), add=True)
    assert select("SELECT id FROM studies ORDER BY id") == [("ACC-3",), ("ACC-9",)]


@pytest.mark.parametrize("how", [{"add": True}, {"replace": True}])
@pytest.mark.parametrize("header", ["Patient MRN", "Krankenakte"])
def test_a_source_under_another_header_stops_until_it_is_named(removed, table, select, header, how):
    other = table([MAY[0], ("ACC-9", "0107", "Mass.")], header)
    with pytest.raises(AtagError, match=r"by the column 'patient'.*--patient-column"):
        build("h", other, **how)
    build("h", other, patient_column=header, **how)
    assert select("SELECT DISTINCT patient FROM studies") == [("0107",)]


@pytest.mark.parametrize(
    ("patient", "message"),
    [("107", "leading zeros"), ("1.07E+11", "rounded"), ("DOE, JANE", "names and the other")],
)
def test_ids_of_another_kind_stop_the_build(removed, table, patient, message):
    with pytest.raises(AtagError, match=message):
        build("h", table([("ACC-9", patient, "Mass.")]), add=True)


def test_patients_cannot_be_added_to_a_dataset_without_them(table, tmp_path):
    build("h", write_csv(tmp_path / "bare.csv", "id,text", [("1", "Mass.")]))
    with pytest.raises(AtagError, match="by no column"):
        build("h", table(MAY), add=True, patient_column="patient")
    build("h", table(MAY), replace=True)


def test_the_files_of_one_source_must_agree(tmp_path):
    write_csv(tmp_path / "in" / "a.csv", "id,patient,text", MAY)
    write_csv(tmp_path / "in" / "b.csv", "id,Krankenakte,text", [("9", "0042", "Mass.")])
    with pytest.raises(AtagError, match="same patient column"):
        build("h", tmp_path / "in")


def test_a_removal_outlasts_its_dataset_and_is_undone_for_one_dataset(removed, table):
    build("other", table(MAY))
    remove_patient("other", "0042")
    remove_dataset("h")
    with pytest.raises(AtagError, match="--patient-column"):
        build("h", table(MAY, "Krankenakte"))
    assert build("h", table(MAY)).contents.studies == 1
    readmit_patient("h", "0042")
    assert [build(name, table(MAY)).contents.studies for name in ("h", "other")] == [2, 1]


def test_an_mrn_is_preferred_to_a_name(table):
    rows = [(1, "DOE, JO", 111, "Mass."), (2, "DOE, JO", 222, "Mass."), (3, "DOE, J", 111, "Mass.")]
    assert "column 'MRN'" in str(build("h", table(rows, "Patient,MRN")))
    assert remove_patient("h", "111").studies == 2


def test_an_id_that_is_nearly_the_same_is_named_and_kept(table, select):
    build("h", table([(n, "0" * n + "7", "Mass.") for n in range(12)]))
    assert len(select("SELECT DISTINCT split FROM studies")) == 1
    with pytest.raises(AtagError, match="Did you mean"):
        remove_patient("h", "7.0")
    removal = remove_patient("h", "7")
    assert (removal.studies, len(removal.namesakes)) == (1, 11)


def test_no_id_stays_in_the_workspace(table, workspace):
    rows = [(study, f"MRN-{patient}", text) for study, patient, text in MAY]
    build("h", table(rows))
    write_run_note(RunNote("/runs/new", "", {"h": ["MRN-0042"]}), workspace)
    earlier = {"run": "/runs/old", "snapshot": "", "patients": {"h": ["MRN-0042"]}}
    write_file(workspace.folder("runs") / "old.json", json.dumps(earlier))

    for _ in range(2):
        assert [run.name for run in remove_patient("h", "MRN-0042").runs] == ["new", "old"]
        stored = b"".join(p.read_bytes() for p in workspace.home.rglob("*") if p.is_file())
        assert not any(trace in stored for trace in (b"MRN-0042", b"ACC-1", b"ACC-2"))
        assert b"ACC-4" in stored
        build("h", table(rows))
    remove_patient("h", "MRN-0108")  # whose only report was left out
    assert "ACC-4" not in (workspace.home / "left-out" / "h.csv").read_text()


def test_a_snapshot_that_moved_is_followed_or_named_as_missing(table, tmp_path):
    before, after = tmp_path / "project", tmp_path / "renamed"
    build("h", table(MAY), workspace=before / "workspace")
    for out in (before / "snapshot", tmp_path / "elsewhere"):
        export_snapshot("zhang", out=out, workspace=before / "workspace")
    before.rename(after)
    shutil.move(tmp_path / "elsewhere", tmp_path / "lost")
    workspace = Workspace(after / "workspace")

    removal = remove_patient("h", "0042", workspace)
    assert (removal.snapshots, removal.missing) == ([after / "snapshot"], [tmp_path / "elsewhere"])
    shutil.rmtree(after / "snapshot")
    export_snapshot("zhang", out=tmp_path / "elsewhere", workspace=workspace)  # without them
    assert len(remove_patient("h", "0042", workspace).missing) == 2
    assert "No snapshot or run" not in str(remove_patient("h", "0042", workspace))
    assert len(forget_missing_snapshots(workspace)) == 2
    assert "No snapshot or run" in str(remove_patient("h", "0042", workspace))


def test_suppression_counts_patients(table, tmp_path):
    rows = [(f"icu{n}", "icu", "Left pneumonectomy. Left effusion. Mass.") for n in range(5)]
    rows += [(f"{n}", f"P{n}", "Effusion." if n % 2 else "Mass.") for n in range(4)]
    build("h", table(rows), min_count=1, all_splits=True)
    graph = json.loads(export_graph("h", suppress_below=3))
    kept = [(a["name"], a["count"], a["attributes"]) for a in graph["abnormalities"]]
    assert (kept, graph["edges"]) == ([("mass", 7, []), ("pleural effusion", 7, [])], [])

    export_graph("h", out=tmp_path / "h.json")
    with pytest.raises(AtagError, match="counts patients"):
        export_graph(tmp_path / "h.json", suppress_below=3)


def test_suppression_leaves_no_rare_difference(table):
    rows = [(n, f"P{n}", "Small left effusion." if n else "Small effusion.") for n in range(5)]
    build("h", table(rows), min_count=1, all_splits=True)
    [effusion] = json.loads(export_graph("h", suppress_below=3))["abnormalities"]
    assert ([b["name"] for b in effusion["attributes"]], effusion["edges"]) == (["small"], [])


def test_patient_data_is_private_even_in_a_folder_that_is_not(table, tmp_path, workspace):
    workspace.home.mkdir(mode=0o755)
    build("h", table(MAY))
    export_snapshot("zhang")
    outside = export_snapshot("zhang", out=tmp_path / "snapshot")
    write_run_note(RunNote("/run", "", {"h": ["0042"]}), workspace)
    folders = ("snapshots", "left-out", "runs", "exported")
    inside = [path for name in folders for path in workspace.find(f"{name}/**/*")]
    paths = [*inside, *workspace.find("catalogue*"), outside, *outside.iterdir()]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
