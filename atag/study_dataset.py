"""A graph's labelled studies as a torch `Dataset`, for models and training loops of your own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypedDict

import torch
from torch import Tensor
from torch.utils.data import Dataset

from atag.errors import AtagError
from atag.model.backbone import Backbone, Pixels
from atag.model.config import BackboneConfig
from atag.model.data.dataset import CachedStudies
from atag.snapshot import Snapshot, is_snapshot
from atag.types import SPLITS, Split
from atag.workspace import Workspace, WorkspaceLike


class StudyItem(TypedDict, total=False):
    id: str
    dataset: str
    images: Tensor
    """[views, size, size]: frontal and lateral, from 0 (black) to 1. A missing view is all 0."""
    features: Tensor
    """[views, positions, channels], in place of `images` when there is a backbone."""
    views: Tensor
    """[views]: which of the two the study has."""
    labels: Tensor
    """1 or 0 for each of `graph.names`."""
    known: Tensor
    """Which of those labels are known. The others are 0, and belong in no loss or score."""
    attributes: Tensor
    """1 or 0 for each of `graph.pairs`."""
    findings: str
    impression: str
    text: str
    """Findings with Impression."""


class StudyDataset(Dataset[StudyItem]):
    """One split's studies, each with its images or features, its labels and its report.

    Images are decoded once, into the workspace's cache. Studies without one are left out.

    Args:
        graph: A graph of the workspace, or the path of a snapshot, which needs no database.
        split: train, validation or test.
        datasets: Whose studies to take. The default is those of the graph.
        backbone: A timm or Hugging Face model, or "default". Items then have that frozen network's
            `features` in place of `images`.
        image_size: The side of the square to which images are resized.
        transform: Applied to each item's images or features. Never mirror: it swaps the sides.
        images: The images' folder, if it has moved.
        workspace: The workspace's folder. The default is `ATAG_HOME`, or `./atag-workspace`.

    Example:
        studies = atag.StudyDataset("iu", "train", image_size=224)
        for batch in torch.utils.data.DataLoader(studies, batch_size=16, shuffle=True):
            batch["images"], batch["labels"], batch["text"]
    """

    def __init__(
        self,
        graph: Path | str,
        split: Split = "train",
        *,
        datasets: Sequence[str] = (),
        backbone: str | None = None,
        image_size: int = 224,
        transform: Callable[[Tensor], Tensor] | None = None,
        images: Path | str | None = None,
        workspace: WorkspaceLike = None,
    ) -> None:
        if split not in SPLITS:
            raise AtagError(f"The split is one of {', '.join(SPLITS)}, not {split!r}.")
        workspace = Workspace(workspace)
        snapshot = Snapshot.load(_snapshot_folder(graph, datasets, workspace))
        self.graph, self.split, self.transform = snapshot.graph, split, transform
        self._studies = CachedStudies(
            snapshot,
            _frozen(backbone, image_size) if backbone else Pixels(image_size),
            workspace.folder("features"),
            [split],
            image_root=Path(images) if images else None,
        )
        self._rows: list[int] = self._studies.rows(split).tolist()
        self._reports = snapshot.reports
        self._input: Literal["features", "images"] = "features" if backbone else "images"

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> StudyItem:
        row, snapshot = self._rows[index], self._studies.snapshot
        study = snapshot.studies.row(row, named=True)
        item = StudyItem(
            id=study["id"],
            dataset=study["dataset"],
            views=torch.tensor([image is not None for image in self._studies.views(row)]),
            labels=torch.tensor(snapshot.abnormalities[row], dtype=torch.float32),
            known=torch.tensor(snapshot.known[row]),
            attributes=torch.tensor(snapshot.attributes[row], dtype=torch.float32),
            findings=study["findings"],
            impression=study["impression"],
            text=self._reports[row],
        )
        stored = self._studies[row].float()
        item[self._input] = self.transform(stored) if self.transform else stored
        return item

    def __repr__(self) -> str:
        return f"StudyDataset({self.graph.name!r}, {self.split!r}, {len(self):,} studies)"


def _snapshot_folder(graph: Path | str, datasets: Sequence[str], workspace: Workspace) -> Path:
    if is_snapshot(Path(graph)) and not datasets:
        return Path(graph)
    from atag.etl.snapshots import export_snapshot

    return export_snapshot(str(graph), datasets, workspace=workspace)


def _frozen(name: str, image_size: int) -> Backbone:
    name = BackboneConfig().name if name == "default" else name
    return Backbone(BackboneConfig(name=name, image_size=image_size, frontal_size=None, grid=8))
