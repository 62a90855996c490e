import json
import shutil
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.comparison import StudyChanges, diff_graphs
from atag.etl.curation import decide
from atag.etl.exports import export_graph
from atag.etl.snapshot_index import find_holders, list_snapshots
from atag.etl.snapshots import export_snapshot
from atag.snapshot import STUDY_COLUMNS, Snapshot, read_manifest
from atag.workspace import Workspace
from tests.graph.corpus import OTHER, TESTING, TRAINING, build_corpus, counts


def labels_of(snapshot, study):
    row = snapshot.studies["id"].index_of(study)
    return {str(node) for node, column in snapshot.labels().items() if column[row]}


def test_every_split_is_labelled_by_the_training_graph(ward):
    snapshot = Snapshot.load(export_snapshot("ward"))
    assert snapshot.studies.schema == STUDY_COLUMNS
    training = (snapshot.studies["split"] == "train").to_numpy()
    sums = {str(node): column[training].sum() for node, column in snapshot.labels().items()}
    assert sums == counts(snapshot.graph)
    assert labels_of(snapshot, "ward-study39") == {"pleural effusion", "pleural effusion/left"}
    assert labels_of(snapshot, "ward-study10") == {"cardiomegaly"}  # its effusion is only possible


def test_only_a_study_without_any_abnormality_is_normal(ward):
    studies = Snapshot.load(export_snapshot("ward")).studies
    assert set(studies.filter("normal")["findings"]) == {"No pleural effusion. Clear lungs."}


def test_all_splits_does_not_reach_training(ward, tmp_path):
    before = export_snapshot("ward")
    build("ward", all_splits=True)
    assert export_snapshot("ward") == before
    export_graph("ward", out=tmp_path / "wide.json")
    with pytest.raises(AtagError, match="test studies shaped"):
        export_snapshot(str(tmp_path / "wide.json"), ["ward"])


def test_the_hash_does_not_depend_on_the_order_of_rows(tmp_path):
    build_corpus(tmp_path, "ward", TRAINING, TESTING)
    table = tmp_path / "ward" / "reports.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *reversed(rows)]))
    other = Workspace(tmp_path / "other")
    build("ward", table, min_count=3, workspace=other)
    assert export_snapshot("ward").name == export_snapshot("ward", workspace=other).name


def test_a_damaged_snapshot_is_refused_and_written_anew(ward):
    folder = export_snapshot("ward")
    (folder / "labels.safetensors").write_bytes(b"")
    with pytest.raises(AtagError, match="missing or changed"):
        Snapshot.load(folder)
    assert Snapshot.load(export_snapshot("ward")).abnormalities.any()


def test_what_a_killed_export_left_is_deleted(ward, workspace):
    leftover = workspace.folder("snapshots/.atag-draft-abc/0123")
    (leftover / "studies.parquet").write_bytes(b"PAR1")
    folder = export_snapshot("ward")
    assert list(folder.parent.iterdir()) == [folder]


def test_a_reused_snapshot_follows_its_images(tmp_path):
    build_corpus(tmp_path, "ward", TRAINING, pixels=b"a")
    folder = export_snapshot("ward")
    moved = Path(shutil.move(tmp_path / "ward", tmp_path / "moved"))
    build("ward", moved / "reports.csv")
    assert export_snapshot("ward") == folder
    assert read_manifest(folder).image_roots == {"ward": str(moved)}


def test_shared_takes_the_datasets_with_images_but_never_two_copies(tmp_path):
    def datasets(*names):
        return set(Snapshot.load(export_snapshot("shared", names)).studies["dataset"])

    build_corpus(tmp_path, "ward", TRAINING, pixels=b"a")
    build_corpus(tmp_path, "clinic", OTHER, pixels=b"b")
    build_corpus(tmp_path, "texts", OTHER)
    assert datasets() == {"ward", "clinic"}
    build_corpus(tmp_path, "copy", TRAINING, pixels=b"a")
    with pytest.raises(AtagError, match="copy and ward hold the same images"):
        datasets()
    assert datasets("ward") == {"ward"}


def test_zhangs_labels_follow_its_groups(ward):
    snapshot = Snapshot.load(export_snapshot("zhang"))
    assert labels_of(snapshot, "ward-study16") == {"lesion"}
    assert labels_of(snapshot, "ward-study20") == {"normal"}
    assert labels_of(snapshot, "ward-study44") == {"pneumothorax"}
    assert snapshot.attributes.shape == (len(snapshot.studies), 0)


def test_a_graph_that_cannot_be_learned_is_refused(ward, tmp_path):
    with pytest.raises(AtagError, match="lower --min-count"):
        export_snapshot("ward", min_count=99)
    path = tmp_path / "graph.json"
    node = {"name": "xyzzy sign", "concept": "local:xyzzy-sign", "count": 9}
    path.write_text(json.dumps({"abnormalities": [node]}))
    with pytest.raises(AtagError, match="does not know 'xyzzy sign'"):
        export_snapshot(str(path))


def test_snapshots_outside_the_workspace_are_kept_track_of(ward, workspace, tmp_path):
    inside, outside = export_snapshot("ward"), export_snapshot("zhang", out=tmp_path / "out")
    with pytest.raises(AtagError, match="already exists"):
        export_snapshot("ward", out=outside)
    note = {"run": "first", "snapshot": read_manifest(inside).content_hash, "patients": {}}
    (workspace.folder("runs") / "first.json").write_text(json.dumps(note))
    assert {entry.graph: entry.runs for entry in list_snapshots()} == {
        "ward": ["first"],
        "zhang": [],
    }
    assert set(find_holders("ward", "ward-patient01", workspace).snapshots) == {inside, outside}
    assert find_holders("ward", "nobody", workspace).snapshots == {}


def test_diff_of_snapshots_counts_the_studies_that_changed(ward, tmp_path):
    before = export_snapshot("ward")
    decide("merge", "ward", "mass", other="nodule", why="one class")
    build_corpus(tmp_path, "ward", TRAINING, {"Emphysema.": 2}, replace=True)
    difference = diff_graphs(str(before), str(export_snapshot("ward")))
    assert difference.studies == StudyChanges(added=0, removed=4, moved=0, edited=2, relabelled=4)
    assert "~ abnormality nodule: count 3 -> 5; includes [] -> [mass]" in difference.lines()
