"""Fixtures for the two graph stores."""

import os
import shutil

import pytest


def need(program, reason):
    """Skip without `program`, unless ATAG_REQUIRE_NEO4J makes that a failure."""
    path = shutil.which(program)
    if path is None:
        give_up = pytest.fail if os.environ.get("ATAG_REQUIRE_NEO4J") == "1" else pytest.skip
        give_up(f"{reason} needs {program}")
    return path


@pytest.fixture(scope="session")
def neo4j_jars():
    from atag.errors import AtagError
    from atag.kg.server.install import fetch_jars, find_java

    try:
        find_java()
        return fetch_jars()
    except AtagError as error:
        if os.environ.get("ATAG_REQUIRE_NEO4J") == "1":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def neo4j_server(neo4j_jars, tmp_path_factory):
    """A real server. Tests share it as users would: each has a workspace of its own."""
    from atag.kg.server.process import run_server

    with run_server(tmp_path_factory.mktemp("neo4j"), http_port=0, bolt_port=0) as server:
        yield server


@pytest.fixture
def on_neo4j(neo4j_server, monkeypatch):
    """Point `open_store` and the commands at the server."""
    monkeypatch.setenv("NEO4J_URI", neo4j_server.address.uri)
    monkeypatch.setenv("NEO4J_USERNAME", neo4j_server.address.username)
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_server.address.password)


@pytest.fixture
def bolt(neo4j_server):
    """A session that can write, such as a curator or another user of the server has."""
    from atag.kg.store.bolt import open_session

    with open_session(neo4j_server.address) as session:
        yield session


@pytest.fixture(params=["embedded", "neo4j"])
def each_store(request):
    """Run the test on both stores."""
    if request.param == "neo4j":
        request.getfixturevalue("on_neo4j")
    return request.param
