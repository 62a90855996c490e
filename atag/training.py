"""Training, from a workspace's graph or from a snapshot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atag.errors import AtagError
from atag.model.config import Config
from atag.model.presets import DEFAULT_PRESET, Setting, changed, configure, listed
from atag.workspace import Workspace

Folders = Path | str | Mapping[str, Path | str] | None


def train(
    graph: str | None = None,
    *,
    datasets: Sequence[str] | str = (),
    snapshot: Path | str | None = None,
    out: Path | str = "run",
    preset: str | None = None,
    size: str | None = None,
    max_steps: int | None = None,
    settings: Setting | Sequence[Setting] = (),
    config: Config | Path | str | None = None,
    images: Folders = None,
    workspace: Workspace | Path | str | None = None,
) -> Path:
    """Train a model and return its run folder. Calling it again resumes an interrupted run.

    Args:
        graph: A dataset's name, `shared`, `union`, `zhang`, or an exported graph file.
        datasets: Whose studies to learn from. By default, those of the graph.
        snapshot: A snapshot's folder, in place of `graph`. No database is then opened.
        out: The run folder to make.
        preset: The model: `planned` (the default), or one of the papers'.
        size: `small` (the default) or `paper`.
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
    changes = [*listed(settings), {} if max_steps is None else {"max_steps": max_steps}]
    if not isinstance(config, Config):
        config = configure(preset or DEFAULT_PRESET, config, size=size)
    elif preset or size:
        raise AtagError("A Config already has its preset and size. Give one or the other.")
    config = changed(config, changes)
    from atag.model.processes import done_once
    from atag.model.training.train import train_snapshot

    home = _workspace(workspace)

    def exported() -> Path:
        from atag.etl.snapshots import export_snapshot

        names = [datasets] if isinstance(datasets, str) else datasets
        return export_snapshot(graph or "", names, workspace=home)

    folder = Path(snapshot).expanduser() if snapshot else done_once(exported)
    train_snapshot(folder, out := Path(out).expanduser(), config, _image_roots(images), home)
    return out


def _workspace(given: Workspace | Path | str | None) -> Workspace:
    return Workspace(Path(given)) if isinstance(given, Path | str) else given or Workspace()


def _image_roots(images: Folders) -> Path | dict[str, Path] | None:
    if isinstance(images, Mapping):
        return {dataset: Path(folder).expanduser() for dataset, folder in images.items()}
    return Path(images).expanduser() if images else None
