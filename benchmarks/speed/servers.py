"""The same work on real servers, each started for the occasion: Neo4j and PostgreSQL."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from neo4j import Session

from atag.kg.cypher.saved import saved_queries
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.radlex import read_radlex
from atag.kg.ontology.vocabulary import lineage
from atag.kg.server.install import fetch_jars
from atag.kg.server.process import Server, run_server
from atag.kg.store.bolt import open_session
from atag.kg.store.identity import workspace_id
from atag.workspace import Workspace
from benchmarks.speed.bench import Bench, Desk
from benchmarks.speed.cost import python, watch
from benchmarks.speed.graphs import build_stand_in, built_iu
from benchmarks.speed.inputs import MIMIC, TENTH, MissingError
from benchmarks.speed.table import Row
from tests.postgresql import INITDB, run_postgresql

_BARE_SERVER = """
from pathlib import Path
from atag.kg.ontology.vocabulary import lineage
from atag.kg.server.process import run_server
with run_server(Path("bare"), http_port=0, bolt_port=0): pass
"""
_MERGE_NODE = (
    "MERGE (c:Peer {id: $id}) SET c.name = $name, c.synonyms = $synonyms, c.definition = $text"
)
_MERGE_LINK = "MATCH (c:Peer {id: $id}), (parent:Peer {id: $parent}) MERGE (c)-[:IS_A]->(parent)"
_MERGED = 1_500  # classes
_PARAMETERS = {
    "graph": "mimic",
    "other_graph": "mimic",
    "abnormality": "pleural effusion",
    "other": "atelectasis",
    "attribute": "left",
    "other_attribute": "right",
    "concept": "RID4872",
    "decision": "none",
    "who": "benchmark",
    "why": "timing",
}


def servers(bench: Bench) -> None:
    fetch_jars()  # or the first row would pay for the download
    if "small" in bench.sizes:
        _load_radlex(bench)
    if "large" in bench.sizes:
        if not INITDB:
            raise MissingError("PostgreSQL's server programs (initdb)")
        tenth = None
        for reports in (TENTH, MIMIC):
            source = bench.inputs.stand_in(reports)
            desk = bench.desk(f"{reports:,} reports, Neo4j, PostgreSQL", source=source)
            with _on_servers(desk, postgresql=True) as neo4j:
                build_stand_in(desk, reports, tenth)
                work = "`load --with-studies`"
                beside = {"a tenth": tenth.spent[work]} if tenth else {}
                desk.time(work, "atag-kg load --with-studies", beside=beside)
                if tenth:
                    _slowest_query(desk, neo4j)
            tenth = desk


def _load_radlex(bench: Bench) -> None:
    iu = built_iu(bench)
    iu.time(
        "`atag-kg serve`, from start to stop",
        "atag-kg serve --port 0 --bolt-port 0",
        "atag.etl.serving: with serve(http_port=0, bolt_port=0): pass",
        beside={"an empty Neo4j": iu.cost(python(_BARE_SERVER)).cpu},
        server=True,
    )
    desk = Desk(bench, "IU, Neo4j", iu.folder)
    with _on_servers(desk, postgresql=False) as neo4j:
        peer = _merge_cost(neo4j, read_radlex(bench.inputs.radlex))
        desk.time("`load`, with RadLex", "atag-kg load", beside={"MERGE by row, scaled": peer})


@contextmanager
def _on_servers(desk: Desk, *, postgresql: bool) -> Iterator[Server]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=desk.folder)))
        neo4j = stack.enter_context(run_server(home, http_port=0, bolt_port=0))
        desk.servers = (neo4j.process.pid,)
        desk.environment = {
            "NEO4J_URI": neo4j.address.uri,
            "NEO4J_USERNAME": neo4j.address.username,
            "NEO4J_PASSWORD": neo4j.address.password,
        }
        if postgresql:
            catalogue = stack.enter_context(run_postgresql())
            desk.servers += (catalogue.pid,)
            desk.environment["ATAG_CATALOGUE_URL"] = f"{catalogue.url}/postgres"
        yield neo4j


def _merge_cost(neo4j: Server, ontology: Ontology) -> float:
    """One statement for each class and each is-a link, with the index in place."""
    sample = _from_the_roots(ontology)[:_MERGED]
    with open_session(neo4j.address) as session:
        session.run("CREATE CONSTRAINT FOR (c:Peer) REQUIRE c.id IS UNIQUE").consume()
        _merge(session, sample[:200], "warm-up")
        with watch(neo4j.process.pid) as server:
            before = time.thread_time()
            _merge(session, sample, "timed")
            client = time.thread_time() - before
    return (server.cpu + client) * len(ontology.concepts) / len(sample)


def _merge(session: Session, concepts: list[Concept], tag: str) -> None:
    for c in concepts:
        row = {"id": tag + c.id, "name": c.name, "synonyms": c.synonyms, "text": c.definition}
        session.run(_MERGE_NODE, row).consume()
        for parent in c.parents:
            session.run(_MERGE_LINK, id=tag + c.id, parent=tag + parent).consume()


def _from_the_roots(ontology: Ontology) -> list[Concept]:
    """Ancestors first, so that any leading part holds its own parents."""
    concepts = ontology.concepts
    return sorted(concepts.values(), key=lambda c: len(list(lineage(c.id, concepts))))


def _slowest_query(desk: Desk, neo4j: Server) -> None:
    """Of Browser's saved queries, each on its first run and so with its planning."""
    workspace = workspace_id(Workspace(desk.commands / "atag-workspace"))
    costs = []
    with open_session(neo4j.address) as session:
        for query in saved_queries().values():
            with watch(neo4j.process.pid) as cost:
                session.run(query.cypher, _PARAMETERS, workspace=workspace).values()
            costs.append(cost)
    slowest = max(costs, key=lambda cost: cost.cpu)
    desk.add(Row(f"The slowest of {len(costs)} saved queries", desk.label, slowest, None, {}))
