"""The workspace in Neo4j: on a server of its own, or on one that the user has."""

import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from atag.console import logger, track
from atag.errors import AtagError
from atag.etl.catalogue.datasets import require_datasets
from atag.etl.graphs import current_store
from atag.kg.curation import current_user
from atag.kg.cypher.saved import FIELDS
from atag.kg.server import browser
from atag.kg.server.process import Server, run_server, sole_server
from atag.kg.store import open_store
from atag.kg.store.address import Address
from atag.kg.store.identity import workspace_id
from atag.workspace import Workspace, WorkspaceLike


@dataclass(frozen=True, slots=True)
class Served:
    server: Server
    workspace: Workspace
    with_studies: bool

    @property
    def link(self) -> str:
        return browser.link(self.server)

    def sync(self) -> None:
        """Collect the decisions made in Browser, and show it what other commands have changed."""
        self.server.check_running()
        _sync(self.workspace, self.server.address, self.with_studies)

    def keep_in_step(self) -> None:
        """Sync each second until Ctrl-C, a closed terminal or a request to terminate."""
        stops: list[int] = []
        fault = ""
        with _on_stop(lambda number, _: stops.append(number)):
            while not stops:
                try:
                    self.sync()
                    fault = ""
                except AtagError as error:  # such as a full disk: Browser's decisions wait
                    self.server.check_running()
                    if str(error) != fault:
                        logger.warning(f"{error} Trying again each second.")
                    fault = str(error)
                time.sleep(1)


def interruptible() -> AbstractContextManager[None]:
    """Treat a closed terminal or a request to terminate as Ctrl-C, so that blocks clean up."""
    return _on_stop(signal.default_int_handler)


@contextmanager
def _on_stop(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    signals = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    earlier = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous)


@contextmanager
def serve(
    workspace: WorkspaceLike = None,
    *,
    with_studies: bool = False,
    http_port: int | None = None,
    bolt_port: int | None = None,
) -> Iterator[Served]:
    """Run Neo4j with Browser and the workspace's graphs, until the block ends.

    `with_studies` loads patient data too. Neo4j's files keep traces of what it deletes, so that
    goes into a database of its own, whose files are removed at the end.
    """
    workspace = Workspace(workspace)
    parameters = _parameters(workspace)
    folder = workspace.folder("neo4j")
    studies = folder / "studies"
    with sole_server(folder):
        browser.write_browser_jar(jar := folder / "browser.jar", parameters)
        shutil.rmtree(studies, ignore_errors=True)  # which a killed command leaves
        try:
            with run_server(
                studies if with_studies else folder / "counts",
                http_port=http_port,
                bolt_port=bolt_port,
                browser=jar,
                settings=browser.SETTINGS,
            ) as server:
                logger.info("Neo4j has started. Loading the graphs.")
                load_store(workspace, server.address, with_studies=with_studies)
                try:
                    yield Served(server, workspace, with_studies)
                finally:
                    server.check_running()
                    with current_store(workspace, server.address):  # collects the last decisions
                        pass
        finally:
            shutil.rmtree(studies, ignore_errors=True)


def load_store(
    workspace: WorkspaceLike = None, server: Address | None = None, *, with_studies: bool = False
) -> None:
    """Write the graphs to the store anew, and add or else remove the studies and sentences."""
    workspace = Workspace(workspace)
    require_datasets(workspace)
    with open_store(workspace, server) as store:
        store.write_stamp("")
        store.drop_stale_evidence({})
    _sync(workspace, server, with_studies)


def export_browser_files(out: Path | str, workspace: WorkspaceLike = None) -> str:
    """Write the saved queries and the style. Returns the Browser command to run before them."""
    command = browser.parameter_command(_parameters(Workspace(workspace)))
    browser.write_browser_files(Path(out))
    return command


def _sync(workspace: Workspace, server: Address | None, with_studies: bool) -> None:
    with current_store(workspace, server) as store:
        if not with_studies:
            return
        from atag.etl.catalogue.evidence import study_evidence

        revisions = {dataset.name: dataset.revision for dataset in require_datasets(workspace)}
        for name in sorted(revisions.keys() - store.drop_stale_evidence(revisions)):
            studies = track(study_evidence(name, workspace), f"Loading the studies of {name}")
            store.write_evidence(name, revisions[name], studies)


def _parameters(workspace: Workspace) -> dict[str, str]:
    first, *_ = require_datasets(workspace)
    session = {"workspace": workspace_id(workspace), "graph": first.name, "who": current_user()}
    return session | dict.fromkeys(FIELDS, "") | {"abnormality": "pleural effusion"}
