import os
import secrets

import pytest
import sqlalchemy as sa

from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.schema import metadata
from tests.postgresql import INITDB, run_postgresql


@pytest.fixture(scope="session")
def postgresql():
    """The URL of a real server on loopback. ATAG_REQUIRE_POSTGRESQL=1 forbids skipping."""
    if INITDB is None:
        give_up = pytest.fail if os.environ.get("ATAG_REQUIRE_POSTGRESQL") else pytest.skip
        give_up("needs PostgreSQL's server programs (initdb)")
    with run_postgresql() as server:
        yield server.url


@pytest.fixture(params=["sqlite", "postgresql"])
def each_catalogue(request, monkeypatch):
    """Runs the test on an empty catalogue of each kind."""
    if request.param == "postgresql":
        import psycopg

        server, name = request.getfixturevalue("postgresql"), f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        monkeypatch.setenv("ATAG_CATALOGUE_URL", f"{server}/{name}")
    return request.param


@pytest.fixture
def select():
    def select(sql):
        with open_catalogue() as catalogue:
            return [tuple(row) for row in catalogue.execute(sa.text(sql))]

    return select


@pytest.fixture
def dump(select):
    """Every row of the catalogue."""
    return lambda: {
        name: sorted(select(f"SELECT * FROM {name}"), key=str) for name in metadata.tables
    }
