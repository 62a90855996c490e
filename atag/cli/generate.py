"""`atag generate` and `serve`."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from atag.cli.printing import print_json
from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.model.sensitivity import Sensitivity

app = typer.Typer()

Run = Annotated[Path, Argument(help="A run folder.")]
Force = Annotated[
    bool, Option("--force", help="Also read images that seem to be no chest radiographs.")
]


@app.command()
def generate(
    run: Run,
    images: Annotated[
        list[Path] | None,
        Argument(help="One study's PNG, JPEG or DICOM files in any order, or a folder of studies."),
    ] = None,
    studies: Annotated[
        Path | None, Option(help="A table of many studies (id, frontal, lateral), or their folder.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="JSON Lines, with the evidence. Always so for many studies.")
    ] = False,
    html: Annotated[
        Path | None,
        Option(help="A folder for a page per study that shows why each sentence stands."),
    ] = None,
    sensitivity: Annotated[
        Sensitivity, Option(help="Towards fewer false findings, or fewer missed ones.")
    ] = "balanced",
    force: Force = False,
) -> None:
    """Write draft reports for chest X-rays."""
    if bool(images) == bool(studies):
        raise AtagError("Give either one study's images, or a folder, or else --studies TABLE.")

    from atag.model.study_files import StudyFiles, read_studies
    from atag.model.study_folders import find_studies

    if images and any(path.is_dir() for path in images):
        if len(images) > 1:
            raise AtagError("Give one folder and nothing beside it: the one that holds them all.")
        studies = images[0]
    if studies:
        files = find_studies(studies) if studies.is_dir() else read_studies(studies)
    else:
        files = [StudyFiles.of(images or ())]

    from atag.model.drafts import NOTICE, Failure, only
    from atag.model.generate import ReportWriter
    from atag.viewer.page import write_pages

    writer = ReportWriter(run, force=force)
    results = (
        write_pages(writer, files, html, sensitivity)
        if html
        else writer.write_all(files, sensitivity)
    )
    failed = False
    for result in results if studies else [only(results)]:
        if isinstance(result, Failure):
            logger.warning(f"Study {redact_id(result.id)} failed: {result.reason}")
        else:
            (print_json if as_json or studies else print)(result)
            for message in (*result.notes, *result.refused):
                logger.info(message)
        failed |= isinstance(result, Failure) or bool(result.refused)
    if html:
        logger.info(f"The pages are in {html}.")
    if as_json or studies:
        logger.info(NOTICE)
    if failed:
        raise typer.Exit(3)


@app.command()
def serve(
    run: Run,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    force: Force = False,
) -> None:
    """Serve a page on this machine: drop images on it, and read the draft."""
    from atag.viewer import server

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's `&` leaves it ignored
    server.serve(run, port, force=force)
