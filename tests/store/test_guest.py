"""On a server that others use too."""

import pytest
from msgspec.structs import replace

from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.kg.ontology.concept import Ontology
from atag.kg.store import open_store
from atag.workspace import Workspace
from tests.store.samples import GRAPH, ONTOLOGY

PLANT = """
MATCH (ours:Abnormality {workspace: $owner, name: 'effusion'})-[:MEANS]->(concept)
CREATE (:Concept {owner: $owner, id: 'RID2', name: 'theirs'})<-[:IS_A]-(concept),
       (:Graph {owner: $owner, name: 'theirs'}),
       (:Decision {owner: $owner, graph: 'iu', verb: 'reject', abnormality: 'effusion'}),
       (:Study {owner: $owner, dataset: 'iu'}), (:Evidence {owner: $owner, dataset: 'iu'}),
       (ours)-[:LINKED_TO]->(:Abnormality {owner: $owner, graph: 'iu', name: 'theirs'}),
       (ours)-[:HAS_ATTRIBUTE]->(:Attribute {owner: $owner, graph: 'iu', type: 'side'})"""
THEIRS = """
MATCH (n {owner: $owner}) OPTIONAL MATCH (n)-[r]-(m)
RETURN elementId(n), labels(n), properties(n), elementId(r), properties(r), elementId(m)
ORDER BY elementId(n), elementId(r)"""


def test_others_nodes_under_our_labels_are_not_read_changed_or_deleted(on_neo4j, bolt):
    with open_store() as store:
        store.write_ontology(ONTOLOGY)
        store.write_graph(GRAPH)
        owner = {"owner": store.workspace_id}
        bolt.run(PLANT, owner).consume()
        before = bolt.run(THEIRS, owner).values()
        assert len(before) == 7

        store.write_ontology(replace(ONTOLOGY, version="next"))
        store.write_graph(GRAPH)
        assert store.read_graph("iu") == GRAPH
        assert store.read_concepts(["RID2"])["RID2"] == ONTOLOGY.concepts["RID2"]
        assert (store.graph_names(), store.pending_decisions()) == (["iu"], [])

        store.drop_stale_evidence({})
        store.drop_graph("iu")
        store.write_ontology(Ontology("empty", {}))
        assert store.query("MATCH (n:Abnormality|Concept {workspace: $workspace}) RETURN n") == []
    assert bolt.run(THEIRS, owner).values() == before


def test_two_workspaces_share_a_server(on_neo4j, tmp_path):
    with open_store() as one, open_store(Workspace(tmp_path / "other")) as other:
        for store in (one, other):
            assert store.write_ontology(ONTOLOGY)
            store.write_graph(GRAPH)
        other.write_ontology(Ontology("empty", {}))
        other.write_graph(Graph("iu", ()))
        other.write_stamp("other")
        assert (one.read_graph("iu"), one.read_stamp()) == (GRAPH, "")
        assert not one.write_ontology(ONTOLOGY)


def test_a_load_that_fails_midway_leaves_the_old_graph(on_neo4j, bolt):
    with open_store() as store:
        store.write_graph(GRAPH)
    mark = {"mark": store.workspace_id}
    bolt.run("MATCH (a:Abnormality {workspace: $mark}) SET a.mark = $mark", mark).consume()
    rule = "FOR (a:Abnormality) REQUIRE (a.mark, a.count) IS UNIQUE"
    bolt.run(f"CREATE CONSTRAINT theirs {rule}").consume()
    clashing = Graph("iu", tuple(replace(node, count=1) for node in GRAPH.abnormalities))
    try:
        with pytest.raises(AtagError, match="someone else's constraint"), open_store() as store:
            store.write_graph(clashing)
    finally:
        bolt.run("DROP CONSTRAINT theirs").consume()
    with open_store() as store:
        assert store.read_graph("iu") == GRAPH


def test_a_concept_deleted_by_hand_comes_back(on_neo4j, bolt):
    with open_store() as store:
        store.write_ontology(ONTOLOGY)
        deletion = "MATCH (c:Concept {workspace: $id, id: 'RID4'}) DETACH DELETE c"
        bolt.run(deletion, id=store.workspace_id).consume()
        assert store.write_ontology(ONTOLOGY)


def test_a_newer_format_is_refused(on_neo4j, bolt):
    with open_store() as store:
        store.write_stamp("any")
    key = f"{store.workspace_id}/format/"
    bolt.run("MATCH (s:Stamp {atag_key: $key}) SET s.value = '99'", key=key).consume()
    with pytest.raises(AtagError, match="format 99"), open_store():
        pass


@pytest.mark.parametrize(
    ("password", "message"), [("not-the-one", "refused the password"), ("", "needs a password")]
)
def test_a_wrong_password_is_named_and_not_shown(on_neo4j, monkeypatch, password, message):
    monkeypatch.setenv("NEO4J_PASSWORD", password)
    with pytest.raises(AtagError, match=message) as refusal, open_store():
        pass
    assert "not-the-one" not in str(refusal.value)


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("bolt://127.0.0.1:{}", "it is down"),
        ("neo4j://127.0.0.1:{}", "it is down"),
        ("http://127.0.0.1:{}", "not an address like bolt://"),
        ("bolt://neo4j:secret@127.0.0.1:{}", "^NEO4J_URI cannot hold a password"),
    ],
)
def test_no_server_is_an_error_and_never_the_embedded_store(
    workspace, monkeypatch, closed_port, uri, message
):
    monkeypatch.setenv("NEO4J_URI", uri.format(closed_port))
    with pytest.raises(AtagError, match=message), open_store():
        pass
    assert not list(workspace.home.rglob("*.lbdb"))
