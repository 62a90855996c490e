"""Training, from a workspace's graph or from a snapshot."""

from collections.abc import Sequence
from pathlib import Path

from atag.errors import AtagError
from atag.model.config import Config
from atag.workspace import Workspace


def train(
    graph: str | None = None,
    *,
    datasets: Sequence[str] = (),
    snapshot: Path | str | None = None,
    out: Path | str = "run",
    config: Config | None = None,
    images: Path | None = None,
    workspace: Workspace | None = None,
) -> Path:
    """Train a model and return its run folder. Calling again goes on with an interrupted run.

    `graph` names a graph of the workspace, to be learned from the studies of `datasets`.
    With `snapshot` in its place, no database is opened or imported.
    `images` is the folder of the images, if they have moved.
    """
    workspace = workspace or Workspace()
    if graph is not None and snapshot is None:
        from atag.etl.snapshots import export_snapshot

        snapshot = export_snapshot(graph, datasets, workspace=workspace)
    elif snapshot is None or graph is not None or datasets:
        raise AtagError("Give either --graph NAME, with any --dataset, or else --snapshot DIR.")

    from atag.model.train import train_snapshot

    train_snapshot(Path(snapshot), Path(out), config or Config(), images, workspace)
    return Path(out)
