"""What a format-1 catalogue can do before and after its first new build, even if read-only."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.cohort import find_cohort
from atag.etl.graphs import load_graph
from atag.etl.snapshot_index import list_snapshots
from atag.snapshot import Snapshot
from tests.etl.corpora import write_csv

READING = """
import sys
from atag.errors import AtagError
from atag.etl import build, cohort, comparison, curation, datasets, exports, findings, snapshots
from atag.etl.explanation import explain

print(len(cohort.find_cohort("toy", "pleural effusion", "mass", sentences=True).studies))
explain("toy", "pleural effusion"), curation.curation_log(), comparison.graph_stats()
exports.export_graph("toy", "turtle", suppress_below=2), datasets.describe_datasets()
findings.patient_timeline("patient-1"), snapshots.export_snapshot("toy", out=sys.argv[1])
try:
    build.build("toy", min_count=1)
except AtagError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def expected(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def edit(workspace):
    def edit(script):
        with closing(sqlite3.connect(workspace.home / "catalogue.sqlite")) as catalogue:
            catalogue.executescript(script)

    return edit


@pytest.mark.parametrize("renewed", [False, True])
def test_a_read_only_workspace_can_be_read(workspace, tmp_path, renewed, expected):
    if renewed:
        build("toy")
    paths = [workspace.home, *workspace.home.rglob("*")]
    before = {path: path.is_file() and path.read_bytes() for path in paths}
    command = [sys.executable, "-c", READING, tmp_path / "out"]
    if os.geteuid() == 0:  # root may write anywhere, unless it gives that up
        if not shutil.which("setpriv"):
            pytest.skip("as root, this needs setpriv")
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]
    try:
        for path in paths:
            path.chmod(0o500 if path.is_dir() else 0o400)
        result = subprocess.run(command, capture_output=True, text=True)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert result.returncode == 0, result.stderr
    size, refusal = result.stdout.splitlines()
    assert int(size) == len(expected["catalogue"]["cohort"]) and "is read-only" in refusal
    after = [workspace.home, *workspace.home.rglob("*")]
    assert {path: path.is_file() and path.read_bytes() for path in after} == before


def test_a_format_1_snapshot_keeps_its_hash_and_gains_masks(tmp_path):
    [entry] = list_snapshots()
    snapshot = Snapshot.load(entry.path)
    assert snapshot.content_hash == entry.content_hash
    assert snapshot.known.all() and snapshot.known_attributes.all() and snapshot.boxes.is_empty()
    effusion = snapshot.graph.names.index("pleural effusion")
    assert (snapshot.text_labels[:, effusion] >= snapshot.abnormalities[:, effusion]).all()
    snapshot.save(tmp_path / "copy")
    assert Snapshot.load(tmp_path / "copy").content_hash == entry.content_hash


def test_what_format_1_did_not_store_is_not_taken_for_absent():
    with pytest.raises(AtagError, match="atag-kg build --dataset toy"):
        find_cohort("toy", lacking="follow-up recommended")
    assert build("toy").extracted > 0
    assert not find_cohort("toy", lacking="follow-up recommended").studies.is_empty()


def test_a_dataset_that_is_named_union_keeps_its_name(edit, tmp_path):
    edit("""
        UPDATE datasets SET name = 'union', record = json_set(record, '$.name', 'union');
        UPDATE studies SET dataset = 'union';
    """)
    before = load_graph("union")
    table = write_csv(tmp_path / "t.csv", "id,text", [(1, "Mass.")])
    build("other", table, min_count=1, all_splits=True)
    assert load_graph("union") == before
    assert build("union").contents.studies > 1


def test_a_split_file_of_format_1_still_holds(edit, tmp_path):
    split = write_csv(tmp_path / "split.csv", "id,split", [])
    edit(f"UPDATE datasets SET record = json_set(record, '$.source.split_file', '{split}')")
    split.unlink()
    before = find_cohort("toy", lacking="mass").studies
    assert build("toy", seed=5).dataset.split_file == str(split)
    assert find_cohort("toy", lacking="mass").studies.equals(before)
