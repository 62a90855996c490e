"""`atag train`, `calibrate`, `cache` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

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
    backbone: Annotated[
        str | None,
        Option(
            help="The image network: a timm or Hugging Face model, such as microsoft/rad-dino, or "
            "torchxrayvision/densenet121-res224-all. [default: the preset's]"
        ),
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
        backbone=backbone,
        max_steps=max_steps,
        settings=setting or (),
        config=config,
        images=_folders(images),
    )
    log_rank0(f"The run is in {run}. Next: atag evaluate, or atag generate.")


@app.command()
def calibrate(
    run: Annotated[str, Argument(help="A run folder, or its name on the Hugging Face Hub.")],
    out: Annotated[Path, Option(help="The folder for the calibrated copy of the run.")],
    dataset: Annotated[
        list[str] | None, Option(help="Whose labelled studies to fit. May be repeated.")
    ] = None,
    snapshot: Annotated[
        Path | None, Option(help="Fit this snapshot of the run's graph instead.")
    ] = None,
    images: Images = None,
) -> None:
    """Fit a run's probabilities and thresholds to your own studies, without retraining."""
    from atag import training
    from atag.console import logger

    training.calibrate(run, dataset or (), out=out, snapshot=snapshot, images=_folders(images))
    logger.info(f"The run is in {out}. Its test split is left for: atag evaluate --dataset.")


@app.command()
def cache(
    names: Annotated[list[str] | None, Argument(help="Only these caches.")] = None,
    prune: Annotated[bool, Option("--prune", help="Delete them.")] = False,
    unused_for: Annotated[
        float, Option(min=0, metavar="DAYS", help="Only those that were not used for this long.")
    ] = 0,
) -> None:
    """Show the workspace's caches of image features, or delete them."""
    from atag.caches import list_caches, prune_caches
    from atag.console import logger

    caches = (prune_caches if prune else list_caches)(names or (), unused_for=unused_for)
    for each in caches:
        print(
            f"{each.name:16}  {each.size / 1e6:>9,.0f} MB  {each.used:%Y-%m-%d}  {each.description}"
        )
    total = sum(each.size for each in caches) / 1e6
    logger.info(f"{'Deleted' if prune else 'In all'}: {total:,.0f} MB.")


@app.command()
def demo(
    out: Annotated[
        Path | None, Option(help="A new folder to work in. [default: atag-demo/N]")
    ] = None,
) -> None:
    """Run the whole pipeline on synthetic studies, offline, in about a minute."""
    from atag.demo.tour import tour

    tour(out)
