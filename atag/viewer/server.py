"""`atag serve`: the page and its JSON endpoint, for this machine only."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from atag.console import logger
from atag.errors import AtagError
from atag.model.drafts import Draft, only
from atag.model.generate import ReportWriter
from atag.model.sensitivity import Sensitivity, step_named
from atag.model.study_files import StudyFiles
from atag.viewer.page import Shown, render
from atag.viewer.requests import MAX_UPLOAD_BYTES, check_sender, read_uploads

LOOPBACK = "127.0.0.1"
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}


def serve(run: Path | str, port: int = 8765, *, force: bool = False) -> None:
    """Print the page's address, and answer until Ctrl-C."""
    with serving(ReportWriter(run, force=force), port) as url, suppress(KeyboardInterrupt):
        print(url, flush=True)
        logger.info("Open that address in a browser on this machine. Ctrl-C stops the server.")
        while True:
            time.sleep(1)  # a Ctrl-C that reaches another thread waits for this to end


@contextmanager
def serving(writer: ReportWriter, port: int = 0) -> Iterator[str]:
    """Serve in the background, and give the address. Port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise AtagError(f"Port {port} is taken or forbidden. Name another, or 0.") from error
    # Its logs could hold file names, or a decoder's words about a file.
    config = uvicorn.Config(
        _Site(writer).app, log_config=None, log_level="critical", timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],))
    with listener:
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


class _Site:
    def __init__(self, writer: ReportWriter) -> None:
        self.writer = writer
        self.model_in_use = asyncio.Lock()
        self.app = Starlette(
            routes=[
                Route("/", self.page),
                Route("/api/generate", self.generate, methods=["POST"]),
            ],
            exception_handlers=dict.fromkeys((HTTPException, AtagError, Exception), _refusal),
        )

    async def page(self, request: Request) -> Response:
        check_sender(request)
        return HTMLResponse(render(None, MAX_UPLOAD_BYTES), headers=_HEADERS)

    async def generate(self, request: Request) -> Response:
        check_sender(request)
        uploads, fields = await read_uploads(request)
        options = {**request.query_params, **fields}
        sensitivity = step_named(options.get("sensitivity", "balanced"))
        answer = self._shown if options.get("page") == "true" else self._draft
        async with self.model_in_use:
            return _json(await run_in_threadpool(answer, StudyFiles.of(uploads), sensitivity))

    def _draft(self, study: StudyFiles, sensitivity: Sensitivity) -> Draft:
        return only(self.writer.write_all([study], sensitivity))

    def _shown(self, study: StudyFiles, sensitivity: Sensitivity) -> Shown:
        drafts = only(self.writer.write_steps([study], [*self.writer.steps, sensitivity]))
        return Shown.of(study, drafts, sensitivity)


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    if isinstance(error, AtagError):
        return _json({"error": str(error)}, 422)
    return _json({"error": f"ATAG failed ({type(error).__name__})."}, 500)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS, "application/json")
