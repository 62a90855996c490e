"""`atag serve`: the page and its JSON endpoint, for this machine only."""

import asyncio
from contextlib import AbstractContextManager
from pathlib import Path
from typing import cast

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from atag.certainty import Wording
from atag.io.loopback import HEADERS, announce_and_wait, json_response, listening
from atag.model.drafts import Failure, as_text
from atag.model.generate import UNUSED_INDICATION, ReportWriter
from atag.model.sensitivity import step_named
from atag.model.study_files import StudyFiles
from atag.model.study_images import FORCE_HINT
from atag.viewer.page import Shown, render
from atag.viewer.uploads import MAX_UPLOAD_BYTES, read_uploads


def serve(
    run: Path | str,
    port: int = 8765,
    *,
    wording: Wording = "calibrated",
    force: bool = False,
    device: str | None = None,
) -> None:
    """Print the page's address, and answer until Ctrl-C.

    >>> serve("run", port=0)
    """
    with serving(ReportWriter(run, device=device, force=force), port, wording=wording) as url:
        announce_and_wait(url)


def serving(
    writer: ReportWriter, port: int = 0, *, wording: Wording = "calibrated"
) -> AbstractContextManager[str]:
    """Serve in the background, and give the address. Port 0 is any free one.

    >>> with serving(ReportWriter("run")) as url: ...
    """
    site = _Site(writer, wording)
    routes = [Route("/", site.page), Route("/api/generate", site.generate, methods=["POST"])]
    return listening(routes, port)


class _Site:
    def __init__(self, writer: ReportWriter, wording: Wording) -> None:
        self.writer, self.wording = writer, wording
        self.model_in_use = asyncio.Lock()

    async def page(self, request: Request) -> Response:
        return HTMLResponse(render(None, MAX_UPLOAD_BYTES), headers=HEADERS)

    async def generate(self, request: Request) -> Response:
        uploads, fields = await read_uploads(request)
        options = {**request.query_params, **fields}
        async with self.model_in_use:
            return await run_in_threadpool(self._answer, StudyFiles.of(uploads), options)

    def _answer(self, study: StudyFiles, options: dict[str, str]) -> Response:
        step = step_named(options.get("sensitivity", "balanced"))
        wording = cast(Wording, options.get("wording", self.wording))  # the writer checks it
        page, force = (options.get(name) == "true" for name in ("page", "force"))
        steps = [*self.writer.steps, step] if page else [step]
        (result,) = self.writer.write_steps([study], steps, wording, force=force)
        if isinstance(result, Failure):
            hint = " To read it anyway, send force=true." if result.forceable and not page else ""
            error = as_text(result.reason.replace(FORCE_HINT, "") + hint)
            return json_response({"error": error, "forceable": result.forceable}, 422)
        if options.get("indication"):
            result.steps[step].notes.append(UNUSED_INDICATION)
        return json_response(Shown.of(result, step) if page else result.steps[step])
