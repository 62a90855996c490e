"""Searching a dataset's studies, and listing their findings."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from atag.cli.graph_options import AsJson, Overwrite
from atag.cli.printing import open_output, print_json, print_table
from atag.console import logger

app = typer.Typer()

DatasetName = Annotated[
    str | None,
    typer.Option(help="The dataset. It is needed if there are several.", metavar="NAME"),
]
Since = Annotated[
    str | None,
    typer.Option(help="Start on this date: 2024-03-01, 2024-03 or 2024.", metavar="DATE"),
]
Until = Annotated[
    str | None, typer.Option(help="End with this day, month or year.", metavar="DATE")
]
From = Annotated[
    Literal["text", "annotations", "labels"] | None,
    typer.Option("--from", help="Take findings from here. The default is the graph's source."),
]
Sentences = Annotated[bool, typer.Option("--sentences", help="Add each finding's sentence.")]


@app.command()
def cohort(
    dataset: DatasetName = None,
    having: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            help="Require this, such as 'large left effusion', 'nodule over 6 mm', 'malpositioned "
            "tube', 'new pneumothorax' or 'follow-up recommended'. Repeat it for more.",
        ),
    ] = None,
    lacking: Annotated[
        list[str] | None, typer.Option("--without", help="Leave out the studies that have this.")
    ] = None,
    since: Since = None,
    until: Until = None,
    uncertain: Annotated[
        Literal["neither", "present", "absent"],
        typer.Option(help="Count a finding that is only suspected as this."),
    ] = "neither",
    exact: Annotated[
        bool, typer.Option("--exact", help="Count no subtypes, nor bilateral as left or right.")
    ] = False,
    origin: From = None,
    sentences: Sentences = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the CSV here, and not to standard output.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """List the studies that meet some criteria."""
    from atag.etl.cohort import find_cohort
    from atag.io.tables import write_rows

    with open_output(out, overwrite=overwrite) as stream:
        found = find_cohort(
            dataset,
            having or (),
            lacking or (),
            since=since,
            until=until,
            uncertain=uncertain,
            exact=exact,
            origin=origin,
            sentences=sentences,
        )
        write_rows(stream, found.studies.columns, found.studies.iter_rows())
    logger.info(found.summary())


@app.command()
def timeline(
    patient: Annotated[str, typer.Argument(help="The patient's id, as the source has it.")],
    dataset: DatasetName = None,
    as_json: AsJson = False,
) -> None:
    """List one patient's studies by date.

    Each has its findings and recommendations. What the previous study lacked is marked as new.
    """
    from atag.etl.findings import patient_timeline

    (print_json if as_json else print_table)(patient_timeline(patient, dataset).to_dicts())


@app.command()
def findings(
    dataset: DatasetName = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write this .parquet or .csv file, and not CSV to standard output."),
    ] = None,
    since: Since = None,
    until: Until = None,
    origin: From = None,
    sentences: Sentences = False,
    overwrite: Overwrite = False,
) -> None:
    """Export a row for each finding of a dataset.

    Each row has the study, the patient and the date, so the table is patient data.
    """
    from atag.etl.findings import export_findings, write_csv

    table = export_findings(
        dataset,
        out,
        since=since,
        until=until,
        origin=origin,
        sentences=sentences,
        overwrite=overwrite,
    )
    if not out:
        write_csv(table, sys.stdout)
