"""`atag generate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from atag.console import say
from atag.errors import AtagError

app = typer.Typer()


@app.command()
def generate(
    run: Annotated[Path, Argument(help="A run folder.")],
    images: Annotated[
        list[Path] | None, Argument(help="One study's images, in any order: PNG, JPEG or DICOM.")
    ] = None,
    studies: Annotated[
        Path | None, Option(help="A table of many studies: id, frontal, lateral.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="JSON Lines, with probabilities. Always so for --studies.")
    ] = False,
) -> None:
    """Write draft reports for chest X-rays."""
    if bool(images) == bool(studies):
        raise AtagError("Give either one study's images, or else --studies TABLE.")

    import msgspec

    from atag.model.generate import NOTICE, Draft, Failure, ReportWriter
    from atag.model.study_files import read_studies

    def show(draft: Draft) -> None:
        print(msgspec.json.encode(draft).decode() if as_json or studies else draft.report)

    failed = False
    if studies:
        table = read_studies(studies)
        for result in ReportWriter(run).write_all(table):
            if isinstance(result, Failure):
                failed = True
                say(f"Study {result.id} failed: {result.reason}")
            else:
                show(result)
    else:
        show(ReportWriter(run).write(*images or ()))
    say(NOTICE)
    if failed:
        raise typer.Exit(3)
