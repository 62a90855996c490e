import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.schema import metadata


@pytest.fixture(scope="session")
def postgresql():
    """The URL of a real server on loopback. ATAG_REQUIRE_POSTGRESQL=1 forbids skipping."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if initdb is None:
        give_up = pytest.fail if os.environ.get("ATAG_REQUIRE_POSTGRESQL") else pytest.skip
        give_up("needs PostgreSQL's server programs (initdb)")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    password = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-N", "-E", "UTF8", "-U", "atag", "-A", "scram-sha-256", "--pwfile=password")
        run("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k ''", "start")
        yield f"postgresql://atag:{password}@127.0.0.1:{port}"
        run("pg_ctl", "-m", "immediate", "stop")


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
