"""One suite for both real stores."""

import pytest
from msgspec.structs import replace

from atag.errors import AtagError
from atag.kg.curation import Decision
from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.kg.ontology.concept import Concept
from atag.kg.store import open_store
from tests.store.samples import EFFUSION, GRAPH, ONTOLOGY


@pytest.fixture
def store(each_store):
    with open_store() as store:
        store.write_ontology(ONTOLOGY)
        store.write_graph(GRAPH)
        yield store


def values(store, cypher):
    return [tuple(row.values()) for row in store.query(cypher)]


def test_what_is_written_is_there_next_time(each_store):
    with open_store() as store:
        assert (store.read_stamp(), store.graph_names()) == ("", [])
        assert store.write_ontology(ONTOLOGY)
        store.write_graph(GRAPH)
        store.write_stamp("one")
    with open_store() as store:
        assert store.read_graph("iu") == GRAPH
        assert store.read_stamp() == "one"
        assert not store.write_ontology(ONTOLOGY)


def test_concepts_and_their_relations(store):
    assert store.read_concepts(["RID2", "RID4", "RID404"]) == {
        id: ONTOLOGY.concepts[id] for id in ("RID2", "RID4")
    }
    assert values(
        store,
        "MATCH (:Concept {workspace: $workspace})-[r:RELATED_TO]->(c) RETURN r.name, c.name",
    ) == [("Anatomical_Site", "pleura")]


def test_a_new_ontology_replaces_the_old_and_graphs_stay_tied_to_it(store):
    concepts = ONTOLOGY.concepts | {"RID2": Concept("RID2", "renamed", ("RID3",))}
    del concepts["RID4"]
    assert store.write_ontology(replace(ONTOLOGY, concepts=concepts))
    assert store.read_concepts(["RID2", "RID4"]) == {"RID2": concepts["RID2"]}
    assert values(
        store,
        "MATCH (:Abnormality {workspace: $workspace, name: 'effusion'})-[:MEANS]->(c) "
        "RETURN c.name",
    ) == [("renamed",)]


def test_graphs_are_replaced_and_dropped_one_by_one(store):
    neighbours = [replace(GRAPH, name="iu2", all_splits=True), Graph("iu/effusion", ())]
    for graph in neighbours:
        store.write_graph(graph)
    smaller = Graph("iu", (replace(EFFUSION, attributes=EFFUSION.attributes[1:], edges=()),))
    store.write_graph(smaller)
    assert store.read_graph("iu") == smaller
    store.drop_graph("iu")
    assert [store.read_graph(name) for name in sorted(store.graph_names())] == neighbours[::-1]
    with pytest.raises(AtagError, match=r"no graph named 'iu'.*iu2"):
        store.read_graph("iu")


def test_names_stay_text(store):
    names = [
        "x'}) DETACH DELETE n //",
        "[1, 2]",
        '{"a": 1}',
        "a/b",
        "a%2Fb",
        "Ödem\\n `$part`",
        "NULL",
    ]
    attributes = tuple(Attribute(name, name, "side", 1, (name,)) for name in names)
    nodes = tuple(Abnormality(name, name, 1, attributes) for name in names)
    graph = Graph(names[0], nodes, (Edge(names[1], names[0], tuple(names)),))
    store.write_graph(graph)
    assert store.read_graph(names[0]) == graph
    assert store.read_graph("iu") == GRAPH


def test_decisions_are_updated_in_place(store):
    pin = Decision(id="a", graph="iu", verb="pin", abnormality="effusion", why="rare")
    store.write_decisions([pin])
    query = "MATCH (d:Decision {workspace: $workspace}) RETURN d.id, d.standing ORDER BY d.id"
    assert values(store, query) == [("a", True)]
    store.write_decisions([pin, Decision(id="b", graph="iu", verb="undo", other="a", why="no")])
    assert values(store, query) == [("a", False), ("b", False)]
    assert store.pending_decisions() == []


def test_results_are_plain_values(store):
    [row] = store.query(
        "MATCH path = (a:Abnormality {workspace: $workspace})-[r:HAS_ATTRIBUTE]->(b {name: $name}) "
        "RETURN a, r, path, {n: [b.count]} AS nested",
        {"name": "left"},
    )
    link = {"workspace": store.workspace_id, "count": 4}
    assert (row["a"]["name"], row["a"]["includes"]) == ("effusion", ["fluid"])
    assert (row["r"], row["path"], row["nested"]) == (link, [link], {"n": [4]})


def test_a_query_cannot_write_to_the_graph_or_to_files(store, tmp_path, web_server):
    target = tmp_path / "out.csv"
    for cypher in (
        "MATCH (a:Abnormality {workspace: $workspace}) DETACH DELETE a",
        "MATCH (a:Abnormality {workspace: $workspace}) SET a.count = 0",
        "WITH 1 AS n CREATE (:Stamp {atag_key: 'x'})",
        f"COPY (MATCH (a:Abnormality) RETURN a.name) TO '{target}'",
        f"RETURN 1; EXPORT DATABASE '{target}'",
        f"WITH 1 AS n LOAD CSV FROM '{web_server.url}/a.csv' AS row RETURN row",
    ):
        with pytest.raises(AtagError, match=r"only read|one query at a time"):
            store.query(cypher)
    assert store.read_graph("iu") == GRAPH
    assert not target.exists()
    assert web_server.paths == []


def test_a_faulty_query_leaves_the_store_usable(store):
    with pytest.raises(AtagError, match="The query failed"):
        store.query("MATCH (a RETURN a")
    assert store.query("RETURN 1 AS one;") == [{"one": 1}]
