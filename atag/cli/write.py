"""`atag write` and `check`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from atag.certainty import Wording
from atag.cli.printing import print_json, print_table
from atag.console import logger
from atag.model.sensitivity import Sensitivity

app = typer.Typer()


@app.command()
def write(
    probabilities: Annotated[
        Path, Argument(help="A table with an id, and a column of probabilities for each finding.")
    ],
    labels: Annotated[
        Path | None,
        Option(
            help="A table of the truth for studies that the classifier did not learn from. It "
            "sets the thresholds. Without it, nothing is denied or stated flatly."
        ),
    ] = None,
    held_out: Annotated[
        Path | None,
        Option(help="The labelled studies' probabilities, if they are not in the first table."),
    ] = None,
    run: Annotated[
        str | None, Option(help="A run folder, whose lexicon and learned sentences are used.")
    ] = None,
    plan: Annotated[
        bool, Option("--plan", help="Print each report's plan, for a language model to word.")
    ] = False,
    sensitivity: Annotated[
        Sensitivity, Option(help="Report fewer false findings, or miss fewer true ones.")
    ] = "balanced",
    wording: Annotated[
        Wording, Option(help="`plain` drops the hedges and denies by routine. It needs --run.")
    ] = "calibrated",
    id_column: Annotated[str | None, Option(help="The column that names each study.")] = None,
) -> None:
    """Write reports from any classifier's probabilities, as JSON Lines."""
    from atag import writing
    from atag.model.drafts import NOTICE

    if plan:
        plans = writing.plan_reports(
            probabilities,
            labels=labels,
            held_out=held_out,
            run=run,
            sensitivity=sensitivity,
            id_column=id_column,
        )
        for study in plans.items():
            print_json(writing.StudyPlan(*study))
        return
    reports = writing.write(
        probabilities,
        labels=labels,
        held_out=held_out,
        run=run,
        sensitivity=sensitivity,
        wording=wording,
        id_column=id_column,
    )
    for report in reports.iter_rows(named=True):
        print_json(report)
    logger.info(NOTICE)


@app.command()
def check(
    reports: Annotated[Path, Argument(help="A table of reports, with the columns id and text.")],
    plans: Annotated[Path, Option(help="The plans that `atag write --plan` printed.")],
    run: Annotated[str | None, Option(help="A run folder, whose lexicon is used.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of objects.")] = False,
) -> None:
    """Check reports from elsewhere against their plans.

    It lists what they invent, overstate, omit or deny unsafely, and then exits with status 3.
    """
    from atag.writing import check_reports

    problems = check_reports(reports, plans, run=run)
    (print_json if as_json else print_table)(problems.to_dicts())
    if problems.is_empty():
        logger.info("Every report keeps to its plan.")
    else:
        logger.warning(f"Reports that depart from their plans: {problems['id'].n_unique():,}.")
        raise typer.Exit(3)
