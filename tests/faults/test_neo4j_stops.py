"""A real Neo4j that is killed or shut down in the middle of a load."""

import random
from itertools import count

import neo4j
import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.curation import curation_log
from atag.etl.graphs import load_graph
from atag.etl.serving import load_store
from atag.kg.server.process import run_server
from atag.kg.store import open_store
from atag.kg.store.bolt import open_session
from atag.kg.store.identity import workspace_id
from tests.etl.corpora import write_hospital
from tests.faults.processes import seeds

DECIDE = """
CREATE (:Decision {atag_key: $workspace + '/decisions/' + $id, workspace: $workspace, id: $id,
    graph: 'h', verb: 'pin', abnormality: 'fracture', who: 'curator', why: 'Critical',
    made_at: toString(datetime())})
"""


@pytest.fixture
def start(neo4j_jars, tmp_path, monkeypatch, request):
    """Start the test's own server on the files of its last run, and point ATAG at it."""

    def start():
        running = run_server(tmp_path / "neo4j", http_port=0, bolt_port=0)
        server = running.__enter__()
        request.addfinalizer(lambda: running.__exit__(None, None, None))
        monkeypatch.setenv("NEO4J_URI", server.address.uri)
        monkeypatch.setenv("NEO4J_PASSWORD", server.address.password)
        return server

    return start


def before_each_statement(patch, action):
    numbers, run = count(), neo4j.ManagedTransaction.run

    def counted(*arguments, **options):
        action(next(numbers))
        return run(*arguments, **options)

    patch.setattr(neo4j.ManagedTransaction, "run", counted)


def test_a_server_that_stops_in_a_load(curated, start, tmp_path, workspace):
    server, statements = start(), []
    load_store()
    with pytest.MonkeyPatch.context() as patch:
        before_each_statement(patch, statements.append)
        build("h")

    for seed in seeds(1):
        before = load_graph("h")
        with open_session(server.address) as browser:
            browser.run(DECIDE, workspace=workspace_id(workspace), id=f"d{seed}").consume()

        def stop(number, seed=seed, process=server.process):
            if number == random.Random(seed).choice(statements):
                process.terminate() if seed % 2 else process.kill()
                process.wait()

        with pytest.MonkeyPatch.context() as patch, pytest.raises(AtagError) as caught:
            before_each_statement(patch, stop)
            build("h", write_hospital(tmp_path / "t.csv", range(33 + 3 * seed)))
        message = str(caught.value)
        assert "cannot be reached" in message and "saved in the catalogue" in message
        assert server.address.password not in message

        server = start()
        with open_store() as store:
            left = store.read_graph("h")
        after = load_graph("h")
        assert left in (before, after) and after != before, f"seed {seed}"
        assert [decision.id for decision in curation_log()].count(f"d{seed}") == 1
        with open_store() as store:
            assert store.read_graph("h") == after
