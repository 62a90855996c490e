"""Making, listing and deleting datasets, and taking a patient out of one."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from atag.cli.graph_options import AsJson
from atag.cli.printing import print_json, print_table
from atag.console import logger

app = typer.Typer()


def _option(description: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, show_default=False)


def _ask(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:  # there is nobody to answer
        typer.echo(err=True)
        return False


def _ask_a_person(question: str) -> bool:
    """For a deletion, which a `yes |` that was meant for downloads must not agree to."""
    return sys.stdin is not None and sys.stdin.isatty() and _ask(question)


@app.command()
def build(
    dataset: Annotated[
        str,
        _option(
            "The dataset's name. The layouts of iu, mimic, chexpert-plus and nih are known; any "
            "other name reads your own table or folder.",
            metavar="NAME",
        ),
    ],
    source: Annotated[
        Path | None, _option("The download, table, folder or archive to read.")
    ] = None,
    radlex: Annotated[
        str | None, _option("RadLex's OWL file, or `official` to download it.", metavar="PATH")
    ] = None,
    min_count: Annotated[
        int | None,
        _option("How many studies a node needs. The default is 10, or 500 from 100,000 studies."),
    ] = None,
    origin: Annotated[
        Literal["text", "annotations", "labels"] | None,
        _option("Take findings from here. The default is annotations if any, else text.", "--from"),
    ] = None,
    all_splits: Annotated[
        bool | None,
        _option("Let validation and test studies shape the graph.", "--all-splits/--train-split"),
    ] = None,
    add: Annotated[
        bool, _option("Add the source's studies, and keep the stored ones as they are.", "--add")
    ] = False,
    amend: Annotated[
        bool, _option("Add studies, and overwrite the stored ones with the same ids.", "--amend")
    ] = False,
    replace: Annotated[
        bool, _option("Keep only the source's studies, and delete the others.", "--replace")
    ] = False,
    layout: Annotated[
        Literal["iu", "mimic", "chexpert-plus", "nih", "table"] | None,
        _option("The source's layout, if the dataset's name does not say it."),
    ] = None,
    images: Annotated[
        Path | None, _option("The folder of the images, if it is not the source's.")
    ] = None,
    boxes: Annotated[
        str | None, _option("A table of boxes for labelled images, or `none`.", metavar="PATH")
    ] = None,
    id_column: Annotated[str | None, _option("The table's column of report ids.")] = None,
    text_column: Annotated[str | None, _option("The table's columns of report text: a,b.")] = None,
    patient_column: Annotated[str | None, _option("The table's column of patient ids.")] = None,
    date_column: Annotated[
        str | None, _option("The table's column of study dates, or `none` to ignore dates.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _option("Say whether 01/02/2024 starts with day or month.")
    ] = None,
    join_rows: Annotated[
        bool | None,
        _option("Read rows that share an id as one report.", "--join-rows/--no-join-rows"),
    ] = None,
    split: Annotated[
        str | None,
        _option("Use `source` (the default), `seeded`, an id,split table or R2Gen's JSON file."),
    ] = None,
    seed: Annotated[int | None, _option("The seed of the 7:1:2 split. The default is 0.")] = None,
    fold: Annotated[int | None, _option("Which fifth of the patients to test on, 0 to 4.")] = None,
    lexicon: Annotated[
        str | None, _option("Your own terms (term,concept,kind), or `none`.", metavar="PATH")
    ] = None,
    radgraph: Annotated[
        str | None, _option("RadGraph JSON to take findings from, or `none`.", metavar="PATH")
    ] = None,
    download: Annotated[
        bool, _option("Agree to downloads without being asked.", "--download", "--yes", "-y")
    ] = False,
) -> None:
    """Read a dataset and build its graph.

    Options are remembered, so later builds need only --dataset. Stored studies are dropped or
    overwritten only with --replace or --amend, or if you confirm it.
    """
    from atag.etl.build import build

    summary = build(
        dataset,
        source,
        radlex,
        min_count,
        add=add,
        amend=amend,
        replace=replace,
        origin=origin,
        all_splits=all_splits,
        split=split,
        seed=seed,
        fold=fold,
        lexicon=lexicon,
        radgraph=radgraph,
        layout=layout,
        images=images,
        boxes=boxes,
        id_column=id_column,
        text_column=text_column,
        patient_column=patient_column,
        date_column=date_column,
        date_order=date_order,
        join_rows=join_rows,
        download=download or _ask,
        confirm=_ask_a_person,
    )
    typer.echo(summary)
    if summary.failures:
        raise typer.Exit(3)


@app.command()
def datasets(as_json: AsJson = False) -> None:
    """List the workspace's datasets."""
    from atag.etl.catalogue.datasets import NO_DATASET
    from atag.etl.datasets import describe_datasets

    rows = describe_datasets().to_dicts()
    (print_json if as_json else print_table)(rows)
    if not rows:
        logger.info(NO_DATASET)


@app.command("remove-dataset")
def remove_dataset(
    dataset: Annotated[str, typer.Argument(help="The name of the dataset to delete.")],
    yes: Annotated[bool, _option("Delete it without being asked.", "--yes", "-y")] = False,
) -> None:
    """Delete a dataset and its graph.

    Your source files and images are not touched. Snapshots and runs that hold it are listed.
    """
    from atag.etl.removal import remove_dataset

    typer.echo(remove_dataset(dataset, confirm=None if yes else _ask_a_person))


@app.command("remove-patient")
def remove_patient(
    patient: Annotated[
        str, typer.Argument(help="The patient's id, or the report's if the source has no patients.")
    ],
    dataset: Annotated[str, _option("The dataset that has the patient.", metavar="NAME")],
    undo: Annotated[bool, _option("Let builds read the patient again.", "--undo")] = False,
) -> None:
    """Delete one patient from a dataset.

    Later builds leave the patient out. Snapshots and runs that still hold them are listed.
    """
    from atag.etl.removal import readmit_patient, remove_patient

    if undo:
        readmit_patient(dataset, patient)
        typer.echo(f"Build {dataset} with --source to read the patient's reports again.")
    else:
        typer.echo(remove_patient(dataset, patient))
