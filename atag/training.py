"""Training and recalibration, from a workspace's datasets or from a snapshot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atag.errors import AtagError
from atag.model.config import Config
from atag.model.presets import DEFAULT_PRESET, Setting, changed, configure, listed
from atag.workspace import Workspace, WorkspaceLike

Folders = Path | str | Mapping[str, Path | str] | None


def train(
    graph: str | None = None,
    *,
    datasets: Sequence[str] | str = (),
    snapshot: Path | str | None = None,
    out: Path | str = "run",
    preset: str | None = None,
    size: str | None = None,
    backbone: str | None = None,
    max_steps: int | None = None,
    settings: Setting | Sequence[Setting] = (),
    config: Config | Path | str | None = None,
    images: Folders = None,
    workspace: WorkspaceLike = None,
) -> Path:
    """Train a model and return its run folder. Calling it again resumes an interrupted run.

    Args:
        graph: A dataset's name, `shared`, `union`, `zhang`, or an exported graph file.
        datasets: Whose studies to learn from. By default, those of the graph.
        snapshot: A snapshot's folder, in place of `graph`. No database is then opened.
        out: The run folder to make.
        preset: The model: `planned` (the default), or one of the papers'.
        size: `small` (the default) or `paper`.
        backbone: A timm or Hugging Face model, or `torchxrayvision/NAME`, in place of the preset's.
        max_steps: End each phase after this many steps.
        settings: Changes to the preset, as `{"encoder.width": 256}` or `["encoder.width=256"]`.
        config: A TOML file of settings, or a whole `Config` in place of `preset` and `size`.
        images: The images' folder if it has moved, or a folder for each dataset.
        workspace: By default, the folder that `ATAG_HOME` names, or `./atag-workspace`.

    Example:
        run = train("iu", preset="trans-atag", max_steps=2, settings={"seed": 1}, out="trial")
    """
    if (graph is None) == (snapshot is None) or (snapshot and datasets):
        raise AtagError("Give either a graph, with any datasets, or else a snapshot.")
    options = {"max_steps": max_steps, "backbone.name": backbone}
    changes = [*listed(settings), {k: value for k, value in options.items() if value is not None}]
    if not isinstance(config, Config):
        config = configure(preset or DEFAULT_PRESET, config, changes, size)
    elif preset or size:
        raise AtagError("A Config already has its preset and size. Give one or the other.")
    else:
        config = changed(config, changes)
    from atag.model.processes import done_once, own_accelerator_state
    from atag.model.training.train import train_snapshot

    home = Workspace(workspace)
    with own_accelerator_state():
        if snapshot:
            folder = Path(snapshot).expanduser()
        else:
            folder = done_once(lambda: _export(graph, datasets, home))
        train_snapshot(folder, out := Path(out).expanduser(), config, _image_roots(images), home)
    return out


def calibrate(
    run: Path | str,
    dataset: str | Sequence[str] = (),
    *,
    out: Path | str,
    snapshot: Path | str | None = None,
    images: Folders = None,
    workspace: WorkspaceLike = None,
    device: str | None = None,
) -> Path:
    """Copy a run to `out`, with its probabilities and thresholds fitted to other labelled studies.

    No weight is trained. It uses the studies outside the test split that the run has not seen.

    Args:
        dataset: One or more of the workspace's datasets, with reports or with labels.
        snapshot: One that is labelled by the run's graph, in place of `dataset`.

    Example:
        calibrate("run", "nih", out="run-nih")
    """
    if bool(dataset) == bool(snapshot):
        raise AtagError("Give either the datasets to calibrate on, or else a snapshot.")
    from atag.model.run import Run
    from atag.model.run_location import locate_run
    from atag.model.training.recalibration import recalibrate

    source, home, out = locate_run(run), Workspace(workspace), Path(out).expanduser()
    loaded = Run.load(source, device)
    folder = Path(snapshot).expanduser() if snapshot else _export(source.resolve(), dataset, home)
    recalibrate(loaded, folder, out, _image_roots(images), home)
    return out


def _export(graph: object, datasets: str | Sequence[str], workspace: Workspace) -> Path:
    from atag.etl.snapshots import export_snapshot  # brings in the databases

    names = [datasets] if isinstance(datasets, str) else datasets
    return export_snapshot(str(graph), names, workspace=workspace)


def _image_roots(images: Folders) -> Path | dict[str, Path] | None:
    if isinstance(images, Mapping):
        return {dataset: Path(folder).expanduser() for dataset, folder in images.items()}
    return Path(images).expanduser() if images else None
