"""Searching a dataset's studies."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from atag.cli.graph_options import Overwrite
from atag.cli.printing import open_output
from atag.console import logger

app = typer.Typer()


@app.command()
def cohort(
    dataset: Annotated[
        str | None, typer.Option(help="Needed if there are several.", metavar="NAME")
    ] = None,
    having: Annotated[
        list[str] | None,
        typer.Option("--with", help="Such as 'moderate or large left effusion'. Repeat for more."),
    ] = None,
    lacking: Annotated[
        list[str] | None, typer.Option("--without", help="A finding that a study must not have.")
    ] = None,
    uncertain: Annotated[
        Literal["neither", "present", "absent"],
        typer.Option(help="What a finding that is only suspected counts as."),
    ] = "neither",
    exact: Annotated[
        bool, typer.Option("--exact", help="Count no subtypes, nor bilateral as left or right.")
    ] = False,
    origin: Annotated[
        Literal["text", "annotations"] | None,
        typer.Option("--from", help="Which findings to search; by default the graph's."),
    ] = None,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="Add the sentences that matched.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="By default standard output.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """List the studies with some findings and without others."""
    from atag.etl.cohort import find_cohort
    from atag.io.tables import write_rows

    with open_output(out, overwrite=overwrite) as stream:
        found = find_cohort(
            dataset,
            having or (),
            lacking or (),
            uncertain=uncertain,
            exact=exact,
            origin=origin,
            sentences=sentences,
        )
        write_rows(stream, found.studies.columns, found.studies.iter_rows())
    logger.info(found.summary())
