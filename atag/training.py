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
    if (graph is None) == (snapshot is None) or (snapshot and datasets):
        raise AtagError("Give either --graph NAME, with any --dataset, or else --snapshot DIR.")
    from atag.model.device import done_once
    from atag.model.training.train import train_snapshot

    workspace = workspace or Workspace()

    def exported() -> Path:
        from atag.etl.snapshots import export_snapshot

        return export_snapshot(graph or "", datasets, workspace=workspace)

    folder = Path(snapshot) if snapshot else done_once(exported)
    train_snapshot(folder, Path(out), config or Config(), images, workspace)
    return Path(out)
