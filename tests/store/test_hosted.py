"""On a server that limits a transaction's memory, as Neo4j Aura does."""

import pytest
from msgspec.structs import replace

from atag.errors import AtagError
from atag.kg.ontology.concept import Concept, Ontology, Relation
from atag.kg.server.process import run_server
from atag.kg.store import bolt_load, open_store
from tests.store.samples import GRAPH, ONTOLOGY

CLASSES = 47_000  # as many as RadLex has
COUNT = """
MATCH (c:Concept {workspace: $workspace})
RETURN count(c) AS concepts, sum(COUNT { (c)-[:IS_A|RELATED_TO]->(:Concept) }) AS links"""


def large(definition):
    ids = [f"RID{number}" for number in range(10**5, 10**5 + CLASSES)]
    concepts = {id: Concept(id, f"class {id}", ("RID1",), ("a synonym",), definition) for id in ids}
    relations = tuple(Relation(a, "Part_Of", b) for a, b in zip(ids, reversed(ids), strict=True))
    return Ontology("large", ONTOLOGY.concepts | concepts, ONTOLOGY.relations + relations)


def test_all_of_radlex_loads_and_is_replaced_within_the_limit(neo4j_jars, tmp_path):
    limit = {"dbms.memory.transaction.total.max": "278m"}
    with (
        run_server(tmp_path / "neo4j", http_port=0, bolt_port=0, settings=limit) as server,
        open_store(server=server.address) as store,
    ):
        store.write_ontology(ONTOLOGY)
        store.write_graph(GRAPH)
        [small] = store.query(COUNT)
        for definition in ("the first", "the second"):
            store.write_ontology(large(definition))
            grown = {"concepts": small["concepts"] + CLASSES, "links": small["links"] + 2 * CLASSES}
            assert store.query(COUNT) == [grown]
            assert store.read_concepts(["RID100000"])["RID100000"].definition == definition


def test_an_ontology_that_is_cut_short_leaves_the_old_one_whole(on_neo4j, monkeypatch):
    def fail(*_):
        raise AtagError("cut short")

    extra = Concept("RID9", "extra", ("RID1",))
    wider = replace(ONTOLOGY, concepts=ONTOLOGY.concepts | {"RID9": extra})
    with open_store() as store:
        store.write_ontology(ONTOLOGY)
        store.write_graph(GRAPH)
        before = store.query(COUNT), store.read_concepts(wider.concepts)
        with monkeypatch.context() as patch, pytest.raises(AtagError, match="cut short"):
            patch.setattr(bolt_load, "load", fail)  # in the middle of the swap
            store.write_ontology(wider)
        assert (store.query(COUNT), store.read_concepts(wider.concepts)) == before
        assert store.write_ontology(wider)
        assert store.read_concepts(wider.concepts) == before[1] | {"RID9": extra}
        staged = "MATCH (n:IncomingConcept|OutgoingConcept {workspace: $workspace}) RETURN n"
        assert store.query(staged) == []
