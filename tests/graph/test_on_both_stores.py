"""The graph on a real Neo4j and on the embedded store."""

from importlib.util import find_spec

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.curation import curation_log, decide
from atag.etl.exports import export_graph
from atag.etl.graphs import current_store, load_graph
from atag.etl.snapshots import export_snapshot
from atag.kg.curation import in_force
from atag.kg.store import open_store
from atag.kg.store.identity import workspace_id
from atag.model.encoders.graph_index import GraphIndex
from atag.snapshot import Snapshot, read_manifest
from tests.graph.corpus import OTHER, TESTING, TRAINING, build_corpus

_DECIDE = """
CREATE (d:Decision {atag_key: $workspace + '/decisions/' + $id, workspace: $workspace, id: $id,
                    graph: 'ward', who: 'curator-1', made_at: toString(datetime()), why: 'review'})
SET d += $fields
"""


@pytest.fixture
def over_bolt(on_neo4j, bolt, workspace):
    def decide(id, **fields):
        bolt.run(_DECIDE, workspace=workspace_id(workspace), id=id, fields=fields).consume()

    return decide


def test_both_stores_give_identical_exports_and_hashes(request, tmp_path, monkeypatch):
    formats = ["json", "turtle", "graphml", *(["dgl"] if find_spec("dgl") else [])]

    def everything(home):
        monkeypatch.setenv("ATAG_HOME", str(tmp_path / home))
        build_corpus(tmp_path, "ward", TRAINING, TESTING)
        build_corpus(tmp_path, "clinic", OTHER)
        decide("merge", "ward", "mass", other="nodule", why="one class")
        results = {}
        for name in ("ward", "shared"):
            with current_store() as store:
                stored = store.read_graph(name)
            assert stored == load_graph(name)
            results[name] = read_manifest(export_snapshot(name)).content_hash
            results |= {(name, format): export_graph(name, format) for format in formats}
        return type(store), results

    request.getfixturevalue("neo4j_server")
    embedded_store, embedded = everything("embedded")
    request.getfixturevalue("on_neo4j")
    neo4j_store, neo4j = everything("neo4j")
    assert embedded_store is not neo4j_store
    assert embedded == neo4j


def test_a_decision_over_bolt_survives_a_rebuild_and_changes_the_tensors(
    over_bolt, tmp_path, monkeypatch
):
    build_corpus(tmp_path, "ward", TRAINING, TESTING)
    before = Snapshot.load(export_snapshot("ward"))
    over_bolt("d1", verb="reject", abnormality="atelectasis", other="pleural effusion")
    over_bolt("d2", verb="merge", abnormality="Masses", other="nodule")

    build_corpus(tmp_path, "ward", TRAINING, TESTING | {"Emphysema.": 1})
    with open_store() as store:
        assert store.pending_decisions() == []
        assert store.read_graph("ward").abnormalities[3].includes == ("mass",)
    monkeypatch.delenv("NEO4J_URI")  # the catalogue has them now
    build("ward")
    after = Snapshot.load(export_snapshot("ward"))

    assert [(d.id, d.who) for d in curation_log()] == [("d1", "curator-1"), ("d2", "curator-1")]
    assert before.graph.names == after.graph.names
    changed = GraphIndex(before.graph).abnormality_graph ^ GraphIndex(after.graph).abnormality_graph
    assert changed.nonzero().tolist() == [[1, 3], [3, 1]]
    assert (before.abnormalities[:, 3].sum(), after.abnormalities[:, 3].sum()) == (3, 5)


def test_exports_and_snapshots_first_collect_decisions(ward, over_bolt):
    over_bolt("d1", verb="reject", abnormality="nodule")
    assert b"nodule" not in export_graph("ward")
    over_bolt("d2", verb="pin", abnormality="pneumothorax")
    assert "pneumothorax" in Snapshot.load(export_snapshot("ward")).graph.names
    over_bolt("d3", verb="undo", other="d1")
    assert "nodule" in load_graph("ward").names


def test_of_two_decisions_over_bolt_the_later_wins(ward, over_bolt):
    over_bolt("d1", verb="pin", abnormality="nodule", made_at="2024-03-01T14:30:00.12Z")
    over_bolt("d2", verb="reject", abnormality="nodule", made_at="2024-03-01T14:30:00.127Z")
    assert "nodule" not in load_graph("ward").names


def test_a_senseless_decision_over_bolt_is_undone_and_blocks_nothing(ward, over_bolt):
    over_bolt("d1", verb="rejekt", abnormality="nodule")
    over_bolt("d2", verb="reject", abnormality="cardiomegaly")
    assert load_graph("ward").names == ["pleural effusion", "atelectasis", "nodule"]
    log = curation_log()
    assert [decision.id for decision in in_force(log)] == ["d2"]
    assert "'rejekt' is no verb" in log[1].why
    with open_store() as store:
        assert store.pending_decisions() == []


def test_a_store_that_is_behind_catches_up(ward, each_store, monkeypatch):
    with current_store() as store:
        assert "nodule" in store.read_graph("ward").names
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("NEO4J_URI", raising=False)
        decide("reject", "ward", "nodule", why="too few")
    with current_store() as store:
        assert "nodule" not in store.read_graph("ward").names


def test_nothing_is_exported_past_a_server_that_cannot_be_asked(ward, on_neo4j, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "not the password")
    with pytest.raises(AtagError, match="password"):
        export_snapshot("ward")
