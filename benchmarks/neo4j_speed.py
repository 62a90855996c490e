"""Neo4j: loading RadLex, and the saved queries. Each run has a throwaway server.

    python benchmarks/neo4j_speed.py load RadLex.owl
    ATAG_HOME=... python benchmarks/neo4j_speed.py queries [--with-studies]

CPU time is the client's and the server's together. `queries` leaves the catalogue as it is.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from atag.etl.serving import load_store
from atag.kg.cypher.saved import saved_queries
from atag.kg.ontology.radlex import read_radlex
from atag.kg.server.process import run_server
from atag.kg.store import open_store
from atag.kg.store.session import open_session
from atag.workspace import Workspace

MERGE_NODE = (
    "MERGE (c:Peer {id: $id}) SET c.name = $name, c.synonyms = $synonyms, c.definition = $text"
)
MERGE_LINK = "MATCH (c:Peer {id: $id}), (parent:Peer {id: $parent}) MERGE (c)-[:IS_A]->(parent)"


@contextmanager
def measured(server):
    """Yields a list, which afterwards holds the seconds on the clock and of CPU."""
    java = psutil.Process(server.process.pid)

    def now():
        return time.perf_counter(), time.process_time() + sum(java.cpu_times()[:2])

    spent, start = [], now()
    yield spent
    spent += [after - before for before, after in zip(start, now(), strict=True)]


def merge_rows(runner, concepts, tag):
    """One statement for each class, then one for each is-a link. The index is in place."""
    for c in concepts:
        row = {"id": tag + c.id, "name": c.name, "synonyms": c.synonyms, "text": c.definition}
        runner.run(MERGE_NODE, row).consume()
    for c in concepts:
        for parent in c.parents:
            runner.run(MERGE_LINK, id=tag + c.id, parent=tag + parent).consume()


def top_of(ontology, size):
    """The first classes from the root down, so that their parents are among them."""
    chosen = {}
    while len(chosen) < min(size, len(ontology.concepts)):
        inside = chosen.keys() | (set() if chosen else {None})
        level = {
            id: c
            for id, c in ontology.concepts.items()
            if id not in chosen and inside.intersection(c.parents or [None])
        }
        if not level:
            break
        chosen |= level
    return list(chosen.values())[:size]


def load(server, scratch, arguments):
    ontology = read_radlex(arguments.radlex)
    sample = top_of(ontology, arguments.sample)
    scale = len(ontology.concepts) / len(sample)
    times = {}
    for name, home in (("ATAG, new server", "a"), ("ATAG", "b"), ("ATAG, unchanged", "b")):
        with (
            measured(server) as times[name],
            open_store(Workspace(scratch / home), server.address) as store,
        ):
            store.write_ontology(ontology)
    with open_session(server.address) as session:
        session.run("CREATE CONSTRAINT FOR (c:Peer) REQUIRE c.id IS UNIQUE").consume()
        merge_rows(session, sample[:200], "warm-up")
        with measured(server) as apart:
            merge_rows(session, sample, "apart")
        with measured(server) as together:
            session.execute_write(merge_rows, sample, "together")
    times["one MERGE a row"] = [scale * seconds for seconds in apart]
    times["the same, in one transaction"] = [scale * seconds for seconds in together]

    print(f"{len(ontology.concepts):,} classes; MERGE timed on {len(sample):,} and scaled")
    ours = times["ATAG"]
    for name, (clock, cpu) in times.items():
        print(
            f"{name:30}{clock:8.2f} s ({clock / ours[0]:5.2f}x)",
            f"{cpu:8.2f} s CPU ({cpu / ours[1]:5.2f}x)",
        )


def queries(server, scratch, arguments):
    with measured(server) as loading:
        load_store(server=server.address, with_studies=arguments.with_studies)
    print("Loading: {:.0f} s, {:.0f} s CPU".format(*loading))
    with open_store(server=server.address) as store:
        names = store.graph_names()
        sizes = store.query("MATCH (n) RETURN labels(n)[0] AS label, count(*) AS nodes")
    print(", ".join(f"{row['nodes']:,} {row['label']}" for row in sizes))
    parameters = {
        "workspace": store.workspace_id,
        "graph": arguments.graph or names[0],
        "other_graph": names[-1],
        "abnormality": "pleural effusion",
        "other": "atelectasis",
        "attribute": "left",
        "other_attribute": "right",
        "concept": "RID4872",
        "decision": "none",
        "who": "benchmark",
        "why": "timing",
    }
    print(f"{'':36} rows  first (CPU)  median of the next five")
    with open_session(server.address) as session:
        for title, query in saved_queries().items():
            runs = []
            for _ in range(6):
                with measured(server) as spent:
                    rows = session.run(query.cypher, parameters).values()
                runs.append(spent)
            later = statistics.median(clock for clock, _ in runs[1:])
            print(f"{title:36}{len(rows):5} {runs[0][0]:5.2f} ({runs[0][1]:4.2f})  {later:5.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    loading = commands.add_parser("load")
    loading.add_argument("radlex", type=Path)
    loading.add_argument("--sample", type=int, default=3000, help="classes to MERGE one by one")
    loading.set_defaults(run=load)
    asking = commands.add_parser("queries")
    asking.add_argument("--graph")
    asking.add_argument("--with-studies", action="store_true")
    asking.set_defaults(run=queries)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        run_server(Path(scratch) / "neo4j", http_port=0, bolt_port=0) as server,
    ):
        arguments.run(server, Path(scratch), arguments)


if __name__ == "__main__":
    main()
