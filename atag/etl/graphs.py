"""Keeps the store in step with the catalogue: decisions come out of it, and graphs go in.

Looking at a store that is up to date needs no Polars, so derivation is imported when it is due.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import sqlalchemy as sa

from atag import __version__
from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.database import open_catalogue, writer_lock
from atag.etl.catalogue.datasets import (
    built_datasets,
    list_datasets,
    ontology_hash,
    require_datasets,
)
from atag.etl.catalogue.decisions import append_decision, read_log
from atag.kg.curation import REFUSER, Decision
from atag.kg.graph import Graph
from atag.kg.store import open_store
from atag.kg.store.address import Address
from atag.kg.store.base import GraphStore
from atag.workspace import Workspace, WorkspaceLike


def load_graph(
    name: str, workspace: WorkspaceLike = None, *, min_count: int | None = None
) -> Graph:
    """A dataset's graph, `shared` or `zhang`, with every decision so far applied.

    `min_count` gives it at another threshold than it was built with, and changes nothing.
    """
    from atag.etl.catalogue.derivation import Derivation

    with current_catalogue(workspace) as catalogue:
        return Derivation(catalogue).graph(name, min_count)


def refresh_graphs(workspace: WorkspaceLike = None) -> dict[str, Graph]:
    """Collect the decisions made in Neo4j, derive every graph anew, and write them to the store."""
    workspace = Workspace(workspace)
    with writer_lock(workspace), open_store(workspace) as store:
        return _refresh(workspace, store)


@contextmanager
def current_store(
    workspace: WorkspaceLike = None, server: Address | None = None
) -> Iterator[GraphStore]:
    """Open the store as `open_store` does, having refreshed it if it was behind."""
    workspace = Workspace(workspace)
    if not workspace.home.exists() and not built_datasets(workspace):
        # Looking must leave no workspace behind, on disk or on a server.
        with TemporaryDirectory() as home, open_store(Workspace(Path(home)), server) as store:
            yield store
        return
    with open_store(workspace, server) as store:
        current = _is_current(workspace, store)
        if workspace.read_only and not current and not (server or Address.from_environment()):
            _refresh(workspace, store)  # a temporary copy of the embedded store
        if current or workspace.read_only:
            yield store
            return
    # The catalogue's lock always comes first, or this and a build could wait for each other.
    with writer_lock(workspace), open_store(workspace, server) as store:
        if not _is_current(workspace, store):
            _refresh(workspace, store)
    with open_store(workspace, server) as store:
        yield store


@contextmanager
def current_catalogue(
    workspace: WorkspaceLike = None, *, write: bool = False
) -> Iterator[sa.Connection]:
    """As `open_catalogue`, with Neo4j's decisions collected first and any change shown there."""
    workspace = Workspace(workspace)
    _sync_server(workspace)
    if write:
        require_datasets(workspace)
    with open_catalogue(workspace, write=write) as catalogue:
        yield catalogue
    if write:
        with catching_up("The change"):
            _sync_server(workspace)


@contextmanager
def catching_up(change: str) -> Iterator[None]:
    """Around what follows a commit, so that a fault in it is not taken for a loss."""
    try:
        yield
    except AtagError as error:
        raise AtagError(
            f"{error}\n{change} is saved in the catalogue, and the graph store will catch up."
        ) from error


def _sync_server(workspace: WorkspaceLike) -> None:
    """The embedded store holds no decisions of its own, and catches up when it is next read."""
    if Address.from_environment():
        with current_store(workspace):
            pass


def _stamp(catalogue: sa.Connection) -> str:
    """Differs whenever the store's content should."""
    state = (
        __version__,
        ontology_hash(catalogue),
        [(dataset.name, dataset.revision) for dataset in list_datasets(catalogue)],
        read_log(catalogue),
    )
    return hashlib.sha256(msgspec.json.encode(state)).hexdigest()


def _is_current(workspace: Workspace, store: GraphStore) -> bool:
    with open_catalogue(workspace) as catalogue:
        return store.read_stamp() == _stamp(catalogue) and not store.pending_decisions()


def _refresh(workspace: Workspace, store: GraphStore) -> dict[str, Graph]:
    from atag.etl.catalogue.derivation import Derivation, workspace_ontology
    from atag.kg.terms import terms_of

    if pending := store.pending_decisions():
        with open_catalogue(workspace, write=True) as catalogue:
            _collect(pending, catalogue)
    stored = store.graph_names()
    with open_catalogue(workspace) as catalogue:
        derivation = Derivation(catalogue)
        graphs = {name: derivation.graph(name) for name in derivation.names}
        store.write_stamp("")  # if this is cut short, the store is known to be behind
        store.drop_stale_evidence({name: d.revision for name, d in derivation.datasets.items()})
        store.write_ontology(workspace_ontology(catalogue))
        for graph in graphs.values():
            store.write_graph(graph)
            lexicon = derivation.lexicon(derivation.sources(graph.name))
            store.write_terms(graph.name, terms_of(lexicon, derivation.corrections(graph.name)))
        for name in set(stored) - set(graphs):
            store.drop_graph(name)
        store.write_decisions(read_log(catalogue))
        store.write_stamp(_stamp(catalogue))
    return graphs


def _collect(pending: Sequence[Decision], catalogue: sa.Connection) -> None:
    """Record decisions made in Neo4j. One that fails the checks is logged, and undone at once."""
    from atag.etl.catalogue.derivation import Derivation
    from atag.etl.catalogue.validation import in_order_made, record_decision

    derivation = Derivation(catalogue)
    for decision in in_order_made(pending):
        if any(earlier.id == decision.id for earlier in read_log(catalogue)):
            continue
        try:
            record_decision(derivation, decision)
        except AtagError as error:
            logger.warning(f"Decision {decision.id}, made in Neo4j, is refused. {error}")
            append_decision(catalogue, decision)
            undo = Decision(
                graph=decision.graph, verb="undo", other=decision.id, who=REFUSER, why=str(error)
            )
            append_decision(catalogue, undo)
