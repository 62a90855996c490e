"""The store on a Neo4j server, which may hold other people's data and other workspaces."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import neo4j
from neo4j import exceptions
from neo4j.graph import Entity, Path

from atag.errors import AtagError, refuse_newer
from atag.kg.cypher import statement
from atag.kg.evidence import StudyEvidence
from atag.kg.store import evidence_rows
from atag.kg.store.address import Address
from atag.kg.store.base import GraphStore
from atag.kg.store.read_only import REFUSAL
from atag.kg.store.rows import FORMAT, LABELS, LINK_TYPES, Part, Row, prefix, stamp_part

_BOLT_URI = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://[^/]", re.IGNORECASE)
_OTHERWISE = "or unset NEO4J_URI to use the embedded store"


@contextmanager
def open_session(address: Address) -> Iterator[neo4j.Session]:
    with _explained(address), _driver(address) as driver:
        driver.verify_connectivity()
        session = driver.session(database=address.database)
        # After an interrupt the connection may be amid a message, so only the driver is closed.
        try:
            yield session
        except Exception:
            session.close()
            raise
        session.close()


def _driver(address: Address) -> neo4j.Driver:
    if "@" in address.uri:
        raise AtagError("NEO4J_URI cannot hold a password. Set NEO4J_USERNAME and NEO4J_PASSWORD.")
    malformed = AtagError(
        f"NEO4J_URI is {address.uri!r}, which is not an address like bolt://localhost:7687."
    )
    if not _BOLT_URI.match(address.uri):
        raise malformed
    try:
        return neo4j.GraphDatabase.driver(
            address.uri,
            auth=(address.username, address.password) if address.password else None,
            connection_timeout=10,
            connection_acquisition_timeout=15,
            max_transaction_retry_time=5,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (exceptions.ConfigurationError, ValueError) as error:
        raise malformed from error


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    server = f"The Neo4j server at {address.uri}"
    try:
        yield
    except exceptions.AuthError as error:
        fault = "refused the password" if address.password else "needs a password"
        raise AtagError(
            f"{server} {fault} for user {address.username!r}. "
            "Check NEO4J_USERNAME and NEO4J_PASSWORD."
        ) from error
    except exceptions.ConstraintError as error:
        raise AtagError(
            f"{server} has someone else's constraint on a label that ATAG uses, so the load was "
            f"undone ({error.message}). Use another server, {_OTHERWISE}."
        ) from error
    except exceptions.Neo4jError as error:
        raise AtagError(f"{server} answered: {error.message}") from error
    except exceptions.DriverError as error:
        raise AtagError(
            f"{server} cannot be reached: it is down, or that is not its Bolt address. "
            f"Start it, correct NEO4J_URI, {_OTHERWISE}."
        ) from error


_ROWS_PER_MESSAGE = 10_000


@contextmanager
def connect(address: Address, workspace_id: str) -> Iterator[GraphStore]:
    with open_session(address) as session:
        store = BoltStore(session, workspace_id)
        store.check_format()
        yield store


class BoltStore(GraphStore):
    def __init__(self, session: neo4j.Session, workspace_id: str) -> None:
        super().__init__(workspace_id)
        self._session = session
        self._indexed: set[str] | None = None

    def check_format(self) -> None:
        stored = int(self._stamp("format") or FORMAT)
        refuse_newer("This workspace's graph on the Neo4j server", stored, FORMAT)

    def write_evidence(self, dataset: str, revision: str, studies: Iterable[StudyEvidence]) -> None:
        """In many transactions, to bound the server's memory. The last marks the load as whole."""
        self._drop_evidence(dataset)
        for part in evidence_rows.parts(self.workspace_id, dataset, revision, studies):
            self._replace(part)

    def drop_stale_evidence(self, revisions: Mapping[str, str]) -> set[str]:
        kept = set()
        for loaded in self._select("neo4j/evidence", "evidence"):
            if revisions.get(loaded["dataset"]) == loaded["revision"]:
                kept.add(loaded["dataset"])
            else:
                self._drop_evidence(loaded["dataset"])
        return kept

    def _drop_evidence(self, dataset: str) -> None:
        part = prefix(self.workspace_id, "evidence", dataset)
        for label in evidence_rows.LABELS:
            while self._session.execute_write(self._delete_some, label, part):
                pass

    def _delete_some(self, transaction: neo4j.ManagedTransaction, label: str, part: str) -> bool:
        query = statement("neo4j/some_keys", Label=label)
        keys = transaction.run(query, part=part).value()
        transaction.run(statement("neo4j/blank_nodes", Label=label), keys=keys)
        query = statement("neo4j/delete_nodes", Label=label)
        transaction.run(query, keys=keys, workspace=self.workspace_id)
        return bool(keys)

    def _read(self, cypher: str, parameters: Row) -> list[Row]:
        def read(transaction: neo4j.ManagedTransaction) -> list[Row]:
            return [_plain(dict(record)) for record in transaction.run(cypher, parameters)]

        try:
            return self._session.execute_read(read)
        except exceptions.ClientError as error:
            refused = error.code == "Neo.ClientError.Statement.AccessMode"
            raise AtagError(REFUSAL if refused else f"The query failed. {error.message}") from error

    def _replace(self, part: Part) -> None:
        if self._indexed is None:
            self._indexed = set(self._session.run(statement("neo4j/constraints")).value())
            self._replace(stamp_part(self.workspace_id, "format", str(FORMAT)))
        if missing := {*LABELS, *part.nodes} - self._indexed:
            self._session.execute_write(_constrain, missing)
            self._indexed |= missing
        self._session.execute_write(_load, part)


def _constrain(transaction: neo4j.ManagedTransaction, labels: Iterable[str]) -> None:
    for label in sorted(labels):
        transaction.run(statement("neo4j/schema", Label=label))


def _load(transaction: neo4j.ManagedTransaction, part: Part) -> None:
    """Nodes are updated in place, so whatever others have tied to them stays."""

    def run(name: str, identifiers: dict[str, str], **parameters: object) -> neo4j.Result:
        query = statement(f"neo4j/{name}", **identifiers)
        return transaction.run(query, parameters, workspace=part.workspace, part=part.prefix)

    for type in LINK_TYPES:
        if type.source in part.labels:
            run("delete_links", type.identifiers)
    stored = {label: set(run("keys", {"Label": label}).value()[0]) for label in part.labels}
    for label, keys in stored.items():
        if stale := keys.difference(row["atag_key"] for row in part.nodes[label]):
            run("delete_nodes", {"Label": label}, keys=list(stale))
    for label, nodes in part.nodes.items():
        first_load = stored.get(label) == set()
        for batch in _batches(nodes):
            run("create_nodes" if first_load else "merge_nodes", {"Label": label}, rows=batch)
    for type, links in part.links.items():
        for batch in _batches(links):
            run("create_links", type.identifiers, rows=batch)
    if "Attribute" in part.labels:
        run("label_attributes", {})


def _batches(rows: Sequence[object]) -> Iterator[Sequence[object]]:
    for start in range(0, len(rows), _ROWS_PER_MESSAGE):
        yield rows[start : start + _ROWS_PER_MESSAGE]


def _plain(value: Any) -> Any:
    """Nodes and relationships as their properties, and a path as its relationships."""
    if isinstance(value, list | Path):
        return [_plain(item) for item in value]
    if isinstance(value, dict | Entity):
        return {key: _plain(item) for key, item in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
