"""`atag experiment`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from atag.cli.printing import print_table
from atag.errors import AtagError

app = typer.Typer()


@app.command()
def experiment(
    file: Annotated[
        str | None,
        Argument(help="A TOML file, or a shipped experiment's name. Leave it out to list those."),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the runs and the tables.")] = (
        Path("atag-experiments")
    ),
    row: Annotated[
        list[str] | None, Option(help="Run only this row: a name, number or wildcard. Repeatable.")
    ] = None,
    dataset: Annotated[str | None, Option(help="Use this dataset in every row.")] = None,
    size: Annotated[str | None, Option(help="Use this model size: small or paper.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="Set KEY=VALUE in every row. Repeatable.")
    ] = None,
    max_steps: Annotated[int | None, Option(help="Stop each phase after this many steps.")] = None,
    fold: Annotated[list[int] | None, Option(help="Run this fold. Repeatable.")] = None,
    seed: Annotated[list[int] | None, Option(help="Train with this seed. Repeatable.")] = None,
    split: Annotated[str | None, Option(help="Score on test or on validation.")] = None,
    snapshot: Annotated[
        Path | None, Option(help="A snapshot, or a folder of exported ones: no database is used.")
    ] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if it has moved.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check the settings and list the rows.")
    ] = False,
    table_only: Annotated[
        bool, Option("--table-only", help="Only write the tables, from the scores in --out.")
    ] = False,
    export_snapshots: Annotated[
        Path | None, Option(help="Only write every row's and fold's snapshot, into this folder.")
    ] = None,
    form: Annotated[
        str, Option("--format", help="What is printed: table, markdown, latex, csv or json.")
    ] = "table",
) -> None:
    """Train and score a grid of models.

    It writes their table as Markdown, LaTeX, CSV and JSON. Repeat the command to resume.
    """
    from atag.experiment.design import shipped_experiments
    from atag.experiment.rendering import FORMATS
    from atag.experiment.results import rewrite_tables
    from atag.metrics.settings import check_choice

    check_choice("format", form, FORMATS)
    chosen: dict[str, Any] = {
        "rows": row or (),
        "dataset": dataset,
        "size": size,
        "settings": setting or (),
        "max_steps": max_steps,
        "folds": fold or (),
        "seeds": seed or (),
    }
    if dry_run + table_only + bool(export_snapshots) > 1:
        raise AtagError("Give only one of --dry-run, --table-only and --export-snapshots.")
    if file is None:
        print_table([{"name": n, "title": title} for n, title in shipped_experiments().items()])
        return
    if table_only:
        if any(chosen.values()) or snapshot or split:
            raise AtagError("--table-only shows the last command's runs. Give it only --out.")
        print(rewrite_tables(file, out).render(form))
        return

    from atag.experiment import running

    if dry_run:
        print_table(running.list_grid(file, **chosen))
    elif export_snapshots:
        running.export_snapshots(file, export_snapshots, **chosen)
    else:
        results = running.run_experiment(
            file, out, split=split, snapshot=snapshot, images=images, **chosen
        )
        print(results.render(form))
        if results.failures:
            raise typer.Exit(3)
