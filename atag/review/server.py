"""`atag-kg review`: the page, for this machine and the holder of its link alone."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.datasets import require_datasets
from atag.etl.graphs import current_store
from atag.io.loopback import HEADERS, announce_and_wait, json_response, listening
from atag.kg.store.address import Address
from atag.review.actions import ACTIONS, Action
from atag.review.session import Session
from atag.review.views import Views
from atag.workspace import WorkspaceLike

MAX_BODY_BYTES = 1 << 20
_PAUSE = 3  # seconds without a decision, after which Neo4j is brought up to date


def review(port: int = 0, workspace: WorkspaceLike = None) -> None:
    """Print the review page's link, and answer until Ctrl-C. Port 0 is any free one.

    >>> review(workspace="atag-workspace")
    """
    with serving(port, workspace) as link:
        announce_and_wait(link)


@contextmanager
def serving(port: int = 0, workspace: WorkspaceLike = None) -> Iterator[str]:
    """Serve the review page in the background, and give its link.

    >>> with serving() as link:
    ...     webbrowser.open(link)
    ...     input("Press Enter when you are done.")
    """
    session = Session(workspace)
    require_datasets(session.workspace)
    site = _Site(session)
    route = Route("/{path:path}", site.answer, methods=["GET", "POST"])
    with listening([route], port) as root, _keeping_neo4j_current(session):
        _read_ahead(session)
        yield f"{root}{site.secret}/"


class _Site:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.secret = secrets.token_urlsafe(24)

    async def answer(self, request: Request) -> Response:
        # In the path, since a cookie would also go to every other server on this machine.
        secret, slash, name = request.path_params["path"].partition("/")
        given = f"{secret}{slash}".encode(errors="replace")
        if not secrets.compare_digest(given, f"{self.secret}/".encode()):
            raise HTTPException(403, "Open the whole link that atag-kg review printed.")
        if request.method != "POST":
            return await run_in_threadpool(self._view, name or "queue", dict(request.query_params))
        action = await _read_action(request, name)
        return json_response(await run_in_threadpool(action.run, self.session))

    def _view(self, name: str, parameters: dict[str, str]) -> Response:
        views = Views(self.session, parameters)
        if name == "terms.csv":
            return Response(views.lexicon_file(), headers=HEADERS, media_type="text/csv")
        if name not in Views.NAMES:
            raise HTTPException(404, "There is no such page.")
        return HTMLResponse(*views.render(name), headers=HEADERS)


async def _read_action(request: Request, name: str) -> Action:
    if name not in ACTIONS:
        raise HTTPException(404, "There is no such action.")
    size = int(request.headers.get("content-length", MAX_BODY_BYTES))
    if size >= MAX_BODY_BYTES or "transfer-encoding" in request.headers:
        raise HTTPException(413, f"Send under {MAX_BODY_BYTES >> 20} MiB, with a Content-Length.")
    try:
        return msgspec.json.decode(await request.body(), type=ACTIONS[name])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HTTPException(400, f"The request is not valid: {error}.") from None


def _read_ahead(session: Session) -> None:
    """So that no view has to wait for the findings to be read."""
    logger.info("Reading the findings.")
    with session.derive() as derivation:
        for dataset in derivation.datasets.values():
            derivation.mentions(dataset, "text")
            derivation.graph(dataset.name)
    Views(session, {}).render("queue")


@contextmanager
def _keeping_neo4j_current(session: Session) -> Iterator[None]:
    """Exchange decisions with Neo4j in the curator's pauses, so that no click waits for it."""
    if not Address.from_environment():
        yield
        return
    stopped = Event()

    def exchange() -> None:
        warned = last = False
        while not last:
            last = stopped.wait(_PAUSE)
            if last or time.monotonic() - session.last_write > _PAUSE:
                try:
                    with current_store(session.workspace):
                        warned = False
                except AtagError as error:
                    if not warned:
                        logger.warning(f"{error}\nDecisions are saved, and Neo4j will catch up.")
                    warned = True

    thread = Thread(target=exchange)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
