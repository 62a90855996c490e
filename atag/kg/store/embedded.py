"""The embedded store: one LadybugDB file, which is only ever opened read-only.

Writes gather in memory, and then a new file takes the old one's place. That is atomic, and
quicker than LadybugDB's deletes and row-by-row inserts.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from atag.address_space import reservation, threads
from atag.console import logger
from atag.errors import AtagError, refuse_newer
from atag.io.atomic import atomic_path, is_full, no_room, sha256
from atag.kg.cypher import statement, statements
from atag.kg.evidence import StudyEvidence
from atag.kg.store.base import GraphStore
from atag.kg.store.read_only import REFUSAL
from atag.kg.store.rows import FORMAT, LABELS, LINK_TYPES, Part, Row

# By default LadybugDB reserves 8 TiB and most of the machine's memory, which `ulimit` forbids.
_MAX_BYTES = 2**30


@contextmanager
def open_embedded(folder: Path, workspace_id: str) -> Iterator[GraphStore]:
    """A file of an older format, or of another LadybugDB version or workspace, is rebuilt."""
    for file in folder.glob("*.lbdb"):
        if named := re.search(r"-format-(\d+)-", file.name):
            refuse_newer(f"The embedded graph {file}", int(named[1]), FORMAT)
    path = folder / f"{workspace_id}-format-{FORMAT}-ladybug-{ladybug.version}.lbdb"
    store = EmbeddedStore(path, workspace_id)
    try:
        yield store
        store.flush()
    finally:
        store.close()


class EmbeddedStore(GraphStore):
    def __init__(self, path: Path, workspace_id: str) -> None:
        super().__init__(workspace_id)
        self._path, self._checksum = path, Path(f"{path}.sha256")
        self._unwritten: list[Part] = []
        self._resources = ExitStack()
        self._reader: ladybug.Connection | None = None

    def write_evidence(self, dataset: str, revision: str, studies: Iterable[StudyEvidence]) -> None:
        raise AtagError(
            "Studies are loaded into Neo4j only: run `atag-kg serve --with-studies`, or set "
            "NEO4J_URI. Without a server, use `atag-kg explain` and `atag-kg cohort`."
        )

    def drop_stale_evidence(self, revisions: Mapping[str, str]) -> set[str]:
        return set()

    def write_terms(self, graph: str, terms: Iterable[object]) -> None:
        """It has no Browser."""

    def flush(self) -> None:
        if not self._unwritten:
            return
        old = self._open()
        with self._new_file() as writer:
            _copy_with(self._unwritten, old, writer)
        self._unwritten.clear()

    def close(self) -> None:
        self._resources.close()
        self._reader = None

    def _replace(self, part: Part) -> None:
        self._unwritten.append(part)

    def _read(self, cypher: str, parameters: Row) -> list[Row]:
        self.flush()
        try:
            result = cast(ladybug.QueryResult, self._open().execute(cypher, parameters))
            return [_plain(row) for row in result.rows_as_dict()]
        except RuntimeError as error:
            reason = REFUSAL if "read-only" in str(error) else f"The query failed. {error}"
            raise AtagError(reason) from error

    def _open(self) -> ladybug.Connection:
        if self._reader is None:
            if not self._is_sound():
                with self._new_file():
                    pass
            try:
                self._reader = self._resources.enter_context(_connect(self._path, read_only=True))
            except RuntimeError as error:
                raise AtagError(f"The graph {self._path} could not be opened: {error}") from error
        return self._reader

    def _is_sound(self) -> bool:
        """LadybugDB does not check its pages, and can crash on a damaged one."""
        if not (self._path.is_file() and self._checksum.is_file()):
            return False
        sound = self._checksum.read_bytes() == sha256(self._path).encode()
        if not sound:
            logger.warning("The embedded graph is damaged, and will be rebuilt.")
        return sound

    @contextmanager
    def _new_file(self) -> Iterator[ladybug.Connection]:
        """Fill empty tables, which then replace every earlier file."""
        try:
            with atomic_path(self._path, overwrite=True) as draft:
                with _connect(draft) as writer:
                    try:
                        _create_schema(writer)
                        yield writer
                        writer.execute("CHECKPOINT")
                    finally:
                        if is_full(draft.parent):  # LadybugDB may have lost a page unawares
                            raise no_room(self._path)
                self.close()
                self._checksum.unlink(missing_ok=True)
        except RuntimeError as error:
            raise AtagError(f"The graph could not be written to {self._path}: {error}") from error
        with atomic_path(self._checksum) as draft:
            draft.write_text(sha256(self._path))
        for outdated in set(self._path.parent.glob("*.lbdb*")) - {self._path, self._checksum}:
            outdated.unlink()


@contextmanager
def _connect(path: Path, *, read_only: bool = False) -> Iterator[ladybug.Connection]:
    size = reservation(_MAX_BYTES)
    with (
        ladybug.Database(
            path,
            read_only=read_only,
            max_db_size=size,
            buffer_pool_size=size,
            max_num_threads=threads(),
        ) as database,
        ladybug.Connection(database) as connection,
    ):
        yield connection


def _create_schema(connection: ladybug.Connection) -> None:
    for table in ("BEGIN TRANSACTION", *statements("ladybug/schema"), "COMMIT"):
        connection.execute(table)


def _plain(value: Any) -> Any:
    """Nodes and relationships as their properties, and a path as its relationships, as on Neo4j."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_RELS" in value:
        return _plain(value["_RELS"])
    if "_LABEL" in value:
        return {k: v for k, v in value.items() if not k.startswith("_") and v is not None}
    return {key: _plain(item) for key, item in value.items()}


def _copy_with(parts: Sequence[Part], old: ladybug.Connection, new: ladybug.Connection) -> None:
    keys = {}
    for label in LABELS:
        table = _dump(old, statement("ladybug/dump_nodes", Label=label))
        for part in parts:
            given = pa.Table.from_pylist(part.nodes[label], table.schema)
            replaced = pc.is_in(table["atag_key"], given["atag_key"].combine_chunks())
            if label in part.labels:
                replaced = pc.starts_with(table["atag_key"], part.prefix)
            table = pa.concat_tables([table.filter(pc.invert(replaced)), given])
        keys[label] = table["atag_key"].combine_chunks()
        _copy(new, statement("ladybug/copy_nodes", Label=label), table)

    for type in LINK_TYPES:
        table = _dump(old, statement("ladybug/dump_links", **type.identifiers))
        for part in parts:
            if type.source in part.labels:
                rows = [{"source": s, "target": t, **row} for s, t, row in part.links[type]]
                kept = table.filter(pc.invert(pc.starts_with(table["source"], part.prefix)))
                table = pa.concat_tables([kept, pa.Table.from_pylist(rows, table.schema)])
        table = table.filter(pc.is_in(table["source"], keys[type.source]))
        table = table.filter(pc.is_in(table["target"], keys[type.target]))
        _copy(new, statement("ladybug/copy_links", **type.identifiers), table)


def _dump(connection: ladybug.Connection, query: str) -> pa.Table:
    table = connection.execute(query).get_as_arrow()  # type: ignore[union-attr]
    return table.rename_columns([name.removeprefix("row.") for name in table.column_names])


def _copy(connection: ladybug.Connection, query: str, table: pa.Table) -> None:
    if table.num_rows:
        connection.execute(query, {"rows": table.combine_chunks()})
