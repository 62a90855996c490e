"""`atag generate` and `serve`."""

import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from atag.certainty import Wording
from atag.cli.printing import print_json
from atag.console import logger
from atag.errors import redact_id
from atag.model.sensitivity import Sensitivity

if TYPE_CHECKING:
    from atag.model.drafts import Draft, Failure

app = typer.Typer()

Run = Annotated[str, Argument(help="A run folder.")]
Force = Annotated[
    bool,
    Option("--force", help="Also read images that do not seem to be chests, or one study."),
]
Device = Annotated[
    str | None, Option(help="The torch device, such as cpu or cuda:1. By default a GPU, if any.")
]
_WORDING = "Calibrated drafts say how sure they are. Plain ones state all flatly, as the papers do."


@app.command()
def generate(
    run: Run,
    images: Annotated[
        list[Path] | None,
        Argument(help="One study's PNG, JPEG or DICOM files in any order, or a folder of studies."),
    ] = None,
    studies: Annotated[
        Path | None,
        Option(help="A table of id, frontal and lateral, a folder, or ReXrank's input file."),
    ] = None,
    image_root: Annotated[
        Path | None, Option("--images", help="The folder that the paths in --studies start from.")
    ] = None,
    as_json: Annotated[
        bool,
        Option("--json", help="Print JSON Lines with the evidence, as a table or folder does."),
    ] = False,
    html: Annotated[
        Path | None, Option(help="Also write a page of evidence for each study into this folder.")
    ] = None,
    sensitivity: Annotated[
        Sensitivity, Option(help="Lean towards fewer false findings, or fewer missed ones.")
    ] = "balanced",
    wording: Annotated[
        Wording | None, Option(help=f"{_WORDING} The default is calibrated, or plain for ReXrank.")
    ] = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """Write draft reports for chest X-rays."""
    from atag.model.study_sources import Batch

    batch = Batch.of_arguments(images or [], studies, image_root)  # fails before torch is loaded

    from atag.model.drafts import NOTICE, Draft, only
    from atag.model.generate import ReportWriter
    from atag.viewer.page import write_pages

    submission = None if as_json else batch.submission
    wording = wording or ("plain" if submission else "calibrated")
    writer = ReportWriter(run, device=device, force=force)
    results = (
        write_pages(writer, batch.studies, html, sensitivity, wording)
        if html
        else writer.write_all(batch.studies, sensitivity, wording)
    )
    faulty: list[str] = []
    results = _logged([only(results)] if batch.single else results, faulty)
    as_text = batch.single and not as_json
    if submission:
        print(submission.to_json(results))
        logger.info(f"The predictions have {wording} wording.")
    else:
        for result in results:
            if isinstance(result, Draft):
                (print if as_text else print_json)(result)
    if html:
        logger.info(f"The pages are in {html}.")
    if not as_text:
        logger.info(NOTICE)
    if faulty:
        raise typer.Exit(3)


def _logged(results: Iterable["Draft | Failure"], faulty: list[str]) -> Iterator["Draft | Failure"]:
    """Print each result's messages, and add to `faulty` the studies that had a bad file."""
    from atag.model.drafts import Failure

    for result in results:
        yield result
        if isinstance(result, Failure):
            logger.warning(f"Study {redact_id(result.id)} failed: {result.reason}")
        else:
            for message in (*result.notes, *result.refused):
                logger.info(message)
        if isinstance(result, Failure) or result.refused:
            faulty.append(result.id)


@app.command()
def serve(
    run: Run,
    port: Annotated[int, Option(min=0, max=65535, help="Port 0 takes any free one.")] = 8765,
    wording: Annotated[Wording, Option(help=_WORDING)] = "calibrated",
    force: Force = False,
    device: Device = None,
) -> None:
    """Serve a page that drafts reports for images dropped on it."""
    from atag.viewer import server

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's `&` leaves it ignored
    server.serve(run, port, wording=wording, force=force, device=device)
