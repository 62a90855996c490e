"""`atag train` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from atag.console import say

app = typer.Typer()


@app.command()
def train(
    graph: Annotated[
        str | None, Option(help="A dataset's name, shared, zhang, or an exported graph file.")
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(help="Whose studies to learn from. May be repeated.")
    ] = None,
    snapshot: Annotated[
        Path | None, Option(help="Train on this snapshot instead, with no database.")
    ] = None,
    out: Annotated[Path, Option(help="The run folder to make.")] = Path("run"),
    preset: Annotated[str, Option(help="The model and its schedule.")] = "planned",
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="A setting, as encoder.width=256. May be repeated.")
    ] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if it has moved.")] = None,
) -> None:
    """Train a model. Repeat the command to go on with an interrupted run."""
    from atag import training
    from atag.model.config import configure

    run = training.train(
        graph,
        datasets=dataset or (),
        snapshot=snapshot,
        out=out,
        config=configure(preset, config, setting or ()),
        images=images,
    )
    say(f"The run is in {run}. Next: atag evaluate, or atag generate.")


@app.command()
def demo(
    out: Annotated[
        Path | None, Option(help="A new folder to work in. [default: atag-demo/N]")
    ] = None,
) -> None:
    """Run the whole pipeline on synthetic studies, offline, in about a minute."""
    from atag.demo.tour import tour

    tour(out)
