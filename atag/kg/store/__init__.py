"""The two graph stores: a Neo4j server, and LadybugDB in the workspace."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from atag.console import logger
from atag.workspace import Workspace, WorkspaceLike

if TYPE_CHECKING:
    from atag.kg.store.address import Address
    from atag.kg.store.base import GraphStore


@contextmanager
def open_store(
    workspace: WorkspaceLike = None, server: Address | None = None
) -> Iterator[GraphStore]:
    """Open `server`, else the one that `NEO4J_URI` names, else the embedded store.

    A workspace has one open store at a time: others wait for their turn.
    """
    from atag.kg.store.address import Address
    from atag.kg.store.identity import workspace_id

    workspace = Workspace(workspace)
    server = server or Address.from_environment()
    with _own_folder(workspace) as folder:
        if server:
            from atag.kg.store.bolt import connect

            opened = connect(server, workspace_id(workspace))
        else:
            from atag.kg.store.embedded import open_embedded

            opened = open_embedded(folder, workspace_id(workspace))
        with opened as store:
            yield store


@contextmanager
def _own_folder(workspace: Workspace) -> Iterator[Path]:
    """The store's folder, locked; or for a read-only workspace, a copy of it."""
    from filelock import FileLock, Timeout

    if workspace.read_only:
        with TemporaryDirectory() as copy:
            for file in workspace.find("graph/*.lbdb*"):
                shutil.copyfile(file, Path(copy, file.name))
            yield Path(copy)
        return
    folder = workspace.folder("graph")
    lock = FileLock(folder / "lock")
    try:
        held = lock.acquire(timeout=3)
    except Timeout:
        logger.warning("Waiting for another ATAG command that is using this workspace's graph.")
        held = lock.acquire()
    with held:
        yield folder
