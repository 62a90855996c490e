"""The entry points of `atag-kg` and `atag`."""

import io
import sys

import typer

from atag.cli import build, curate, explore, extract, generate, model, score, store
from atag.console import say
from atag.errors import AtagError


def _program(summary: str, *topics: typer.Typer) -> typer.Typer:
    # Typer's own tracebacks can print local variables, and those hold report text.
    program = typer.Typer(
        help=summary, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for topic in topics:
        program.add_typer(topic)
    return program


def _run(program: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # also when Windows pipes it to a file
    try:
        program()
    except (AtagError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)


def atag_kg() -> None:
    summary = "Turn radiology reports and RadLex into a graph; explore, correct and export it."
    _run(_program(summary, build.app, extract.app, store.app, explore.app, curate.app))


def atag() -> None:
    summary = "Train models that write chest X-ray reports, run them, and score reports."
    _run(_program(summary, model.app, generate.app, score.app))
