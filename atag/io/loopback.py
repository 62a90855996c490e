"""A web server for this machine only, whose logs and errors never quote a request."""

import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread, current_thread, main_thread

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from atag.console import logger
from atag.errors import AtagError

LOOPBACK = "127.0.0.1"
HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin"}


@contextmanager
def listening(routes: Sequence[BaseRoute], port: int = 0) -> Iterator[str]:
    """Serve in the background, and give the address. Port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise AtagError(f"Port {port} is taken or forbidden. Name another, or 0.") from error
    handlers = dict.fromkeys((HTTPException, AtagError, Exception), _refusal)
    app = _Guarded(routes=routes, exception_handlers=handlers)
    config = uvicorn.Config(
        app, ws="none", log_config=None, log_level="critical", timeout_graceful_shutdown=5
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


def announce_and_wait(url: str) -> None:
    """Print the address, and return at Ctrl-C."""
    if current_thread() is main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's `&` leaves it ignored
    with suppress(KeyboardInterrupt):
        print(url, flush=True)
        logger.info("Open that address in a browser on this machine. Ctrl-C stops the server.")
        while True:
            time.sleep(1)  # a Ctrl-C that reaches another thread waits for this to end


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, HEADERS, "application/json")


class _Guarded(Starlette):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (reason := _foreign(Headers(scope=scope))):
            await json_response({"error": reason}, 403)(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def _foreign(headers: Headers) -> str | None:
    """Another site's script can reach loopback, by its own name or through the user's browser."""
    host = headers.get("host", "")
    if host.partition(":")[0].lower() not in (LOOPBACK, "localhost"):
        return f"This server answers only as {LOOPBACK} or localhost."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server does not answer other sites' pages."
    return None


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code)
    if isinstance(error, AtagError):
        return json_response({"error": str(error)}, 422)
    return json_response({"error": f"ATAG failed ({type(error).__name__})."}, 500)
