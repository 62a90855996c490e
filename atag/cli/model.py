"""`atag train` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from atag.model.presets import DEFAULT_PRESET, PRESETS

app = typer.Typer()

Images = Annotated[
    list[str] | None,
    Option(help="The images' folder, if it has moved. For several datasets, repeat NAME=DIR."),
]


def _folders(images: list[str] | None) -> str | dict[str, str] | None:
    if images and all("=" in option and not Path(option).exists() for option in images):
        return dict(option.split("=", 1) for option in images)
    return images[-1] if images else None


@app.command()
def train(
    graph: Annotated[
        str | None,
        Option(help="A dataset's name, shared, union, zhang, or an exported graph file."),
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(help="Whose studies to learn from. May be repeated.")
    ] = None,
    snapshot: Annotated[
        Path | None, Option(help="Train on this snapshot instead, with no database.")
    ] = None,
    out: Annotated[Path, Option(help="The run folder to make.")] = Path("run"),
    preset: Annotated[
        str, Option(help=f"The model. One of: {', '.join(PRESETS)}.")
    ] = DEFAULT_PRESET,
    size: Annotated[
        str | None,
        Option(help="The model's size: small, or paper for the published one. [default: small]"),
    ] = None,
    max_steps: Annotated[
        int | None, Option(min=1, help="Stop each phase after this many steps.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="A setting, as encoder.width=256. May be repeated.")
    ] = None,
    images: Images = None,
) -> None:
    """Train a model. Repeat the command to resume an interrupted run."""
    from atag import training
    from atag.model.processes import log_rank0

    run = training.train(
        graph,
        datasets=dataset or (),
        snapshot=snapshot,
        out=out,
        preset=preset,
        size=size,
        max_steps=max_steps,
        settings=setting or (),
        config=config,
        images=_folders(images),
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
