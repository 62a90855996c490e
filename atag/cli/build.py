"""Making datasets, and taking a patient out of one."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

app = typer.Typer()


def _option(description: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, show_default=False)


def _ask(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:  # there is nobody to answer
        typer.echo(err=True)
        return False


@app.command()
def build(
    dataset: Annotated[
        str, _option("iu, mimic, chexpert-plus, or any name for your own reports.", metavar="NAME")
    ],
    source: Annotated[Path | None, _option("The download, table, folder or archive.")] = None,
    radlex: Annotated[
        str | None, _option("RadLex's OWL file, or `official` to download it.", metavar="PATH")
    ] = None,
    min_count: Annotated[
        int | None, _option("Studies that a node needs: 10, or 500 from 100,000 studies on.")
    ] = None,
    origin: Annotated[
        Literal["text", "annotations"] | None,
        _option("Where findings come from: annotations if there are any, else text.", "--from"),
    ] = None,
    all_splits: Annotated[
        bool | None,
        _option("Let validation and test studies shape the graph.", "--all-splits/--train-split"),
    ] = None,
    add: Annotated[bool, _option("Keep the studies that the dataset has.", "--add")] = False,
    amend: Annotated[
        bool, _option("As --add, but a report replaces one with the same id.", "--amend")
    ] = False,
    layout: Annotated[
        Literal["iu", "mimic", "chexpert-plus", "table"] | None,
        _option("The source's layout, if the dataset's name does not say it."),
    ] = None,
    images: Annotated[Path | None, _option("The images' folder, if not the source's.")] = None,
    id_column: Annotated[str | None, _option("A table's column of report ids.")] = None,
    text_column: Annotated[str | None, _option("A table's column of report text.")] = None,
    patient_column: Annotated[str | None, _option("A table's column of patient ids.")] = None,
    join_rows: Annotated[
        bool | None,
        _option("Read rows that share an id as addenda.", "--join-rows/--no-join-rows"),
    ] = None,
    split: Annotated[
        str | None,
        _option("`source` (the default), `seeded`, an id,split table or R2Gen's annotation.json."),
    ] = None,
    seed: Annotated[int | None, _option("Of the seeded 7:1:2 split; 0 by default.")] = None,
    fold: Annotated[int | None, _option("0 to 4: which fifth of the patients is tested.")] = None,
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
    """Read a dataset's reports, extract their findings and load its graph.

    Options are remembered, so later builds need only --dataset.
    """
    from atag.etl.build import build

    summary = build(
        dataset,
        source,
        radlex,
        min_count,
        origin=origin,
        all_splits=all_splits,
        add=add,
        amend=amend,
        layout=layout,
        images=images,
        id_column=id_column,
        text_column=text_column,
        patient_column=patient_column,
        join_rows=join_rows,
        split=split,
        seed=seed,
        fold=fold,
        lexicon=lexicon,
        radgraph=radgraph,
        download=download or _ask,
    )
    typer.echo(summary)
    if summary.failures:
        raise typer.Exit(3)


@app.command("remove-patient")
def remove_patient(
    patient: Annotated[
        str, typer.Argument(help="The patient's id, or the report's if the source has no patients.")
    ],
    dataset: Annotated[str, _option("The dataset that has the patient.", metavar="NAME")],
    undo: Annotated[bool, _option("Let builds read the patient again.", "--undo")] = False,
) -> None:
    """Delete a patient from the catalogue and the graphs, and name what still holds them."""
    from atag.etl.removal import readmit_patient, remove_patient

    if undo:
        readmit_patient(dataset, patient)
        typer.echo(f"Build {dataset} with --source to read the patient's reports again.")
    else:
        typer.echo(remove_patient(dataset, patient))
