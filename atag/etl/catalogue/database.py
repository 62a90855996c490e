"""Opening the catalogue: SQLite in the workspace, or PostgreSQL at `ATAG_CATALOGUE_URL`."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout
from sqlalchemy.exc import ArgumentError, DBAPIError

from atag.console import logger
from atag.errors import AtagError, refuse_newer, require
from atag.etl.catalogue.schema import FORMAT, FORMAT_TABLE, metadata
from atag.io.atomic import is_full, no_room
from atag.workspace import Workspace, WorkspaceLike

SQLITE_FILE = "catalogue.sqlite"
LOCK_FILE = "writer.lock"
_DAMAGE = re.compile("malformed|not a database|not decode|no such (table|column)|file format")
_ADVISORY_LOCK = int.from_bytes(b"ATAG")


@contextmanager
def writer_lock(workspace: Workspace) -> Iterator[None]:
    """Wait to be the only one that changes the workspace. Its holder may take it again."""
    if _is_read_only(workspace):
        raise AtagError(
            f"The workspace {workspace.home} is read-only, and this command changes it. "
            "Ask for the right to write to it, or copy it and set ATAG_HOME to the copy."
        )
    for attempt in count():
        # The folder is made each time, since a first build that fails takes it away.
        lock = FileLock(workspace.folder().resolve() / LOCK_FILE, is_singleton=True)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
        if not attempt:
            logger.warning(f"Waiting for another command that is changing {workspace.home}.")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_catalogue(
    workspace: WorkspaceLike = None, *, write: bool = False
) -> Iterator[sa.Connection]:
    """One transaction on the catalogue, committed if the block ends well.

    A reader sees one state throughout, waits for nobody and creates no file. Writers take turns.
    """
    workspace = Workspace(workspace)
    if not (write or os.environ.get("ATAG_CATALOGUE_URL") or workspace.find(SQLITE_FILE)):
        with sa.create_engine("sqlite://", poolclass=sa.NullPool).begin() as empty:
            metadata.create_all(empty)
            yield empty
        return
    with _connect(workspace) as connection:
        if _format(connection) < FORMAT:
            if connection.dialect.name == "sqlite" and _is_read_only(workspace):
                _view_as_current(connection)
            else:
                with _writing(connection, workspace):
                    _migrate(connection)
        with _writing(connection, workspace) if write else _reading(connection):
            yield connection


def scrub(workspace: Workspace) -> None:
    """Rewrite the catalogue's files, so that deleted rows leave no trace in them."""
    with writer_lock(workspace), _connect(workspace) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise AtagError(
                    "Another command is reading the catalogue, so deleted rows are still in its "
                    "file. Run this again when that has finished."
                )
        else:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(metadata.tables)}")


def _is_read_only(workspace: Workspace) -> bool:
    file = workspace.home / SQLITE_FILE
    return workspace.read_only or (file.exists() and not os.access(file, os.W_OK))


@contextmanager
def _reading(connection: sa.Connection) -> Iterator[None]:
    with connection.begin():
        sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql(
            "BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        )
        yield


@contextmanager
def _writing(connection: sa.Connection, workspace: Workspace) -> Iterator[None]:
    with writer_lock(workspace), connection.begin():
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:  # other workspaces may use the same server
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        yield


@contextmanager
def _connect(workspace: Workspace) -> Iterator[sa.Connection]:
    if address := os.environ.get("ATAG_CATALOGUE_URL"):
        engine = _postgresql(address)
        place = "at ATAG_CATALOGUE_URL"
    else:
        path = workspace.folder() / SQLITE_FILE
        engine = _sqlite(path, read_only=_is_read_only(workspace))
        place = str(path)
    driver_error = engine.dialect.loaded_dbapi.Error
    try:
        with engine.connect() as connection:
            yield connection
    except (DBAPIError, driver_error) as error:
        # After its first line, a driver's message can quote a row. SQLite does so "with text".
        cause = re.split("\n| with text ", str(getattr(error, "orig", error)))[0]
        if _DAMAGE.search(cause):
            raise damaged_catalogue(cause, place) from None
        if "disk is full" in cause or ("disk I/O" in cause and is_full(workspace.home)):
            raise no_room(place) from None
        raise AtagError(
            f"The catalogue {place} failed: {cause}. It is as it was before this step. "
            "Check its disk or server, and run the command again."
        ) from None


def damaged_catalogue(cause: object, place: str = "of this workspace") -> AtagError:
    return AtagError(
        f"The catalogue {place} is damaged ({cause}). "
        "Restore it from a backup, or move it away and build again."
    )


def _sqlite(path: Path, *, read_only: bool) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        if not path.exists():
            path.touch(mode=0o600)
        address = path.as_uri()
        if read_only:  # SQLite would want to make a write-ahead log, even to read
            address += "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
        connection = sqlite3.connect(address, uri=True, timeout=30, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA cache_size = -65536")  # KiB
        return connection

    return sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
    )


def _postgresql(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # An @ that is not escaped would put the end of the password into the host, and so into errors.
    if not url or url.get_backend_name() not in ("postgresql", "postgres") or "@" in str(url.host):
        raise AtagError(
            "ATAG_CATALOGUE_URL must look like postgresql://user:password@host/database, with %40 "
            "for an @ in the password. Unset it to use SQLite."
        )
    require("psycopg", extra="postgresql")
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        poolclass=sa.NullPool,
        hide_parameters=True,
    )


def _format(connection: sa.Connection) -> int:
    with connection.begin():
        if not sa.inspect(connection).has_table(FORMAT_TABLE):
            return 0
        found = connection.exec_driver_sql(f"SELECT version_num FROM {FORMAT_TABLE}").scalar()
    if not str(found).isdecimal():
        raise damaged_catalogue("it has no format version")
    refuse_newer("The catalogue", int(str(found)), FORMAT)
    return int(str(found))


def _view_as_current(connection: sa.Connection) -> None:
    """Show an older catalogue that cannot be migrated through temporary views of today's tables."""
    with connection.begin():
        for name, table in metadata.tables.items():
            rows = connection.exec_driver_sql(f"PRAGMA table_info({name})")
            stored = {row.name for row in rows}
            if stored != set(table.columns.keys()):
                cells = ", ".join(
                    f'{"" if each.name in stored else "NULL AS "}"{each.name}"' for each in table.c
                )
                source = f"FROM main.{name}" if stored else "WHERE 0"
                connection.exec_driver_sql(f"CREATE TEMP VIEW {name} AS SELECT {cells} {source}")


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "atag.etl.catalogue:migrations")
    command.upgrade(settings, "head")
