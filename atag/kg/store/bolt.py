"""The store on a Neo4j server, which may hold other people's data and other workspaces."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec
import neo4j
from neo4j import exceptions
from neo4j.graph import Entity, Path

from atag.errors import AtagError, refuse_newer
from atag.kg.cypher import statement
from atag.kg.evidence import StudyEvidence
from atag.kg.store import bolt_load, evidence_rows
from atag.kg.store.address import Address
from atag.kg.store.base import GraphStore
from atag.kg.store.read_only import REFUSAL
from atag.kg.store.rows import FORMAT, LABELS, Part, Row, stamp_part, terms_part

if TYPE_CHECKING:
    from atag.kg.terms import Term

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

    def write_terms(self, graph: str, terms: Iterable["Term"]) -> None:
        part = terms_part(self.workspace_id, graph, terms)
        digest = hashlib.sha256(msgspec.json.encode(part.nodes)).hexdigest()
        if self._stamp("terms", graph) != digest:  # only a merge or a new lexicon changes them
            part.add_node("Stamp", part.prefix, {"value": digest})
            self._replace(part)

    def _drop_evidence(self, dataset: str) -> None:
        part = Part(self.workspace_id, ("evidence", dataset), labels=())
        for label in evidence_rows.LABELS:
            bolt_load.delete_all(self._session, part, label, blank=True)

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
        is_ontology = "Concept" in part.labels
        labels = {*LABELS, *part.labels, *part.nodes, *(bolt_load.STAGES if is_ontology else ())}
        if missing := labels - self._indexed:
            self._session.execute_write(bolt_load.constrain, missing)
            self._indexed |= missing
        if is_ontology:
            bolt_load.swap_ontology(self._session, part)
        else:
            self._session.execute_write(bolt_load.load, part)


def _plain(value: Any) -> Any:
    """Nodes and relationships as their properties, and a path as its relationships."""
    if isinstance(value, list | Path):
        return [_plain(item) for item in value]
    if isinstance(value, dict | Entity):
        return {key: _plain(item) for key, item in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
