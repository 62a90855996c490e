"""The entry points of `atag-kg` and `atag`."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from atag.address_space import restrain_libraries
from atag.cli import (
    build,
    cohort,
    curate,
    experiment,
    explore,
    extract,
    generate,
    model,
    review,
    score,
    store,
    write,
)
from atag.console import logger, show_messages
from atag.errors import AtagError, format_error


class _WholeSummaries(TyperGroup):
    """Wraps a command's summary in the list of commands, where Typer would cut it off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for command in self.commands.values():
            command.short_help = " ".join((command.help or "").split("\n\n")[0].split())
        super().format_commands(ctx, formatter)


def _program(summary: str, *topics: typer.Typer) -> typer.Typer:
    # Typer's own tracebacks can print local variables, and those hold report text.
    program = typer.Typer(
        cls=_WholeSummaries,
        help=summary,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for topic in topics:
        program.add_typer(topic)
    return program


def _run(program: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # also when Windows pipes it to a file
    show_messages()
    try:
        try:
            program()
        finally:
            _flush()
    except Exception as error:
        if os.environ.get("ATAG_DEBUG"):
            raise
        logger.error(format_error(error))
        sys.exit(1)


def _flush() -> None:
    """Fail now if the results did not fit on their disk, and not once more at exit."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # as with `| head`
            sys.exit(1)
        raise AtagError(f"The output is cut short: {error.strerror}.") from error


def atag_kg() -> None:
    restrain_libraries()
    summary = "Turn radiology reports and RadLex into a graph; explore, correct and export it."
    _run(
        _program(
            summary,
            build.app,
            extract.app,
            store.app,
            explore.app,
            cohort.app,
            curate.app,
            review.app,
        )
    )


def atag() -> None:
    summary = "Train models that write chest X-ray reports, run them, and score reports."
    _run(_program(summary, model.app, generate.app, write.app, score.app, experiment.app))
