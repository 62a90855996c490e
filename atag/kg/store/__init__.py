"""The two graph stores: a Neo4j server, and LadybugDB in the workspace."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from atag.console import logger
from atag.workspace import Workspace

if TYPE_CHECKING:
    from atag.kg.store.address import Address
    from atag.kg.store.base import GraphStore


@contextmanager
def open_store(
    workspace: Workspace | None = None, server: Address | None = None
) -> Iterator[GraphStore]:
    """Open `server`, else the one that `NEO4J_URI` names, else the embedded store.

    A workspace has one open store at a time: others wait for their turn.
    """
    from filelock import FileLock, Timeout

    from atag.kg.store.address import Address
    from atag.kg.store.identity import workspace_id

    workspace = workspace or Workspace()
    server = server or Address.from_environment()
    folder = workspace.folder("graph")
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=3)
    except Timeout:
        logger.warning("Waiting for another ATAG command that is using this workspace's graph.")
        lock.acquire()
    try:
        if server:
            from atag.kg.store.bolt import connect

            opened = connect(server, workspace_id(workspace))
        else:
            from atag.kg.store.embedded import open_embedded

            opened = open_embedded(folder, workspace_id(workspace))
        with opened as store:
            yield store
    finally:
        lock.release()
