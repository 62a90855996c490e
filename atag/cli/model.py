"""`atag train` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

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
    preset: Annotated[
        str, Option(help="The model: planned, or one of the papers' (docs/models.md).")
    ] = "planned",
    size: Annotated[
        str | None, Option(help="small or paper. [default: paper on a GPU, else small]")
    ] = None,
    max_steps: Annotated[
        int | None, Option(min=1, help="Stop each phase after this many steps.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="A setting, as encoder.width=256. May be repeated.")
    ] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if it has moved.")] = None,
) -> None:
    """Train a model. Repeat the command to go on with an interrupted run."""
    from atag import training
    from atag.model.device import log_rank0
    from atag.model.presets import configure

    settings = [*(setting or ()), *([f"max_steps={max_steps}"] if max_steps else ())]
    run = training.train(
        graph,
        datasets=dataset or (),
        snapshot=snapshot,
        out=out,
        config=configure(preset, config, settings, size),
        images=images,
    )
    log_rank0(f"The run is in {run}. Next: atag evaluate, or atag generate.")


@app.command()
def demo(
    out: Annotated[
        Path | None, Option(help="A new folder to work in. [default: atag-demo/N]")
    ] = None,
) -> None:
    """Run the whole pipeline on synthetic studies, offline, in about a minute."""
    from atag.demo.tour import tour

    tour(out)
