"""Users' text stays text, and reports stay out of messages and caches."""

import csv
import io
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from atag.errors import format_error
from atag.etl.build import build
from atag.etl.curation import decide
from atag.etl.decision_file import apply_decisions
from atag.etl.removal import remove_patient
from atag.etl.snapshots import export_snapshot
from atag.etl.viewing import query, show
from atag.io.atomic import sha256
from tests.etl.corpora import write_csv, write_file, write_hospital
from tests.faults.processes import run

SECRET = "Effusion after a quokka bite."
HOSTILE = "=1+1'\"}); DROP TABLE studies; MATCH (n) DELETE n //</script><b>%s :x $x {{7*7}}"


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("command", ["label", "build --dataset h --source"])
def test_a_report_in_the_id_column_is_not_quoted(tmp_path, command, copies):
    table = write_csv(tmp_path / "t.csv", "id,text", [(SECRET, "1001")] * copies)
    errors = run("atag-kg", *command.split(), table, status=None).errors
    assert "may be report text" in errors and "quokka" not in errors


def test_an_unforeseen_error_is_placed_but_not_quoted():
    with pytest.raises(ValueError, match="quokka") as caught:
        float(SECRET)
    message = format_error(caught.value)
    assert "test_privacy.py" in message and "ValueError" in message and "quokka" not in message


def test_a_file_name_that_is_not_utf8(tmp_path):
    write_file(tmp_path / "reports" / os.fsdecode(b"M\xfcller.txt"), "No effusion.")
    errors = run("atag-kg", "build", "--dataset", "h", "--source", tmp_path / "reports", status=1)
    assert "not UTF-8" in errors.errors


def test_ids_names_and_reasons_stay_text(tmp_path):
    name = HOSTILE.replace("1+1", "sum")
    rows = [(HOSTILE, HOSTILE, f"{HOSTILE} small xyzzy."), ("2", "2", "Cardiomegaly.")]
    table = write_csv(tmp_path / "t.csv", "id,patient,text", rows)
    terms = write_csv(tmp_path / "l.csv", "term,concept,kind", [("xyzzy", name, "abnormality")])
    build("h", table, min_count=1, all_splits=True, lexicon=terms)
    decide("accept", "h", name, why=HOSTILE, who=HOSTILE)

    found = query("MATCH (d:Decision {abnormality: $name}) RETURN d.why AS why", {"name": name})
    assert found == [{"why": HOSTILE}]
    show("h").write_html(tmp_path / "h.html")
    assert "</script><b>" not in (tmp_path / "h.html").read_text()
    for command in (
        "cohort --with xyzzy --sentences",
        "curate log",
        "curate queue",
        "curate export",
    ):
        output = run("atag-kg", *command.split()).output
        cells = [cell for row in csv.reader(io.StringIO(output)) for cell in row]
        assert any(cell.startswith("'=") for cell in cells), command
        assert not any(cell.startswith("=") for cell in cells), command
    assert apply_decisions(write_file(tmp_path / "decisions.csv", output)) == []
    assert remove_patient("h", HOSTILE).studies == 1


@pytest.fixture
def shards(tmp_path, workspace):
    """A cache in which patients A and B share a shard, and C and D have one each."""
    rows = [(name, name, "Effusion.", write_file(tmp_path / f"{name}.png")) for name in "ABCD"]
    table = write_csv(tmp_path / "t.csv", "id,patient,text,frontal", rows)
    build("h", table, min_count=1, split="seeded")
    folder = workspace.folder("features/backbone")
    for names in ("AB", "C", "D"):
        features = {sha256(tmp_path / f"{name}.png"): np.zeros(1) for name in names}
        save_file(features, folder / f"{names}.safetensors")
    return lambda: sorted(path.stem for path in folder.iterdir())


def test_a_removed_patients_features_go(shards, tmp_path, workspace):
    write_file(workspace.folder("features/backbone/.atag-draft-killed") / "A.safetensors")
    assert remove_patient("h", "A").shards == 1
    assert shards() == ["C", "D"]
    (tmp_path / "C.png").unlink()
    assert remove_patient("h", "C").shards == 2


def test_a_patient_whom_only_a_snapshot_knows(shards, tmp_path):
    snapshot = export_snapshot("h")
    build("h", write_hospital(tmp_path / "next.csv", range(9)), replace=True)
    (broken := export_snapshot("h")).joinpath("studies.parquet").write_text("damaged")
    assert set(remove_patient("h", "C").snapshots) == {snapshot, broken}
    assert shards() == ["AB", "D"]
