import json

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.graphs import load_graph
from atag.etl.removal import readmit_patient, remove_patient
from atag.etl.snapshots import export_snapshot
from tests.etl.corpora import write_file, write_hospital

THEIRS = [
    (f"ACC-77{n}", "MRN-4242", f"Pneumothorax after a quokka bite. {'Ok. ' * 3000}") for n in "12"
]


@pytest.fixture
def table(tmp_path):
    return write_hospital(tmp_path / "t.csv", range(40), THEIRS)


def test_a_removed_patient_is_gone_and_stays_gone(each_catalogue, table, workspace, select):
    build("h", table, min_count=1, all_splits=True)
    assert "pneumothorax" in load_graph("h").names

    assert remove_patient("h", "MRN-4242").studies == 2
    assert "pneumothorax" not in load_graph("h").names
    assert build("h", table).contents.studies == 40
    files = [path for path in workspace.home.rglob("*") if path.is_file()]
    for trace in (b"quokka", b"MRN-4242", b"ACC-77"):
        assert [path for path in files if trace in path.read_bytes()] == []
    if each_catalogue == "postgresql":
        assert select("SELECT id FROM studies WHERE text LIKE '%quokka%'") == []

    readmit_patient("h", "MRN-4242")
    assert build("h", table).contents.studies == 42


def test_what_still_holds_the_patient_is_named(table, tmp_path, workspace, run_command):
    build("h", table, min_count=1)
    build("copy", table)
    holding = {export_snapshot("h"), export_snapshot("h", out=tmp_path / "elsewhere")}
    for run, patient in (("with", "MRN-4242"), ("without", "P0001")):
        note = {"run": f"/runs/{run}", "snapshot": "", "patients": {"h": [patient]}}
        write_file(workspace.folder("runs") / f"{run}.json", json.dumps(note))

    served = workspace.folder("neo4j/studies")

    output = run_command("atag-kg", "remove-patient", "--dataset", "h", "MRN-4242").stdout
    listed = {line.strip() for line in output.splitlines() if line.startswith(" ")}
    assert listed == {*map(str, holding), "/runs/with", "copy", str(served)}
    export_snapshot("h")
    assert set(remove_patient("h", "MRN-4242").snapshots) == holding


def test_the_last_patient_can_go_but_an_unknown_one_cannot(tmp_path):
    build("h", write_hospital(tmp_path / "t.csv", [0]), min_count=1, all_splits=True)
    with pytest.raises(AtagError, match="no patient 'P1'"):
        remove_patient("h", "P1")
    remove_patient("h", "P0000")
    assert load_graph("h").names == []
