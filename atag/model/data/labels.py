"""A snapshot's labels, as the encoder's targets. Each has a mask of the cells that are known."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from atag.errors import AtagError
from atag.model.config import EncoderConfig
from atag.model.data.dataset import CachedStudies
from atag.model.encoders.detector import SIDES, ZONES
from atag.model.encoders.graph_index import GraphIndex
from atag.snapshot import Snapshot

UNSTATED = -100
"""In place of a side or a zone. Cross-entropy skips it."""
_ZONE_NAMES = {"upper": ("apex", "upper lobe"), "lower": ("base", "lower lobe")}


class NodeTargets(NamedTuple):
    """A label for each node, in the order of the encoder's logits."""

    abnormalities: Tensor  # [studies, 1 + abnormalities]; the global node's is "normal"
    attributes: Tensor  # [studies, attribute nodes]; a global node's is "has some attribute"

    @classmethod
    def of(
        cls, index: GraphIndex, normal: Tensor, abnormalities: Tensor, pairs: Tensor
    ) -> "NodeTargets":
        """From values for `graph.names` and `graph.pairs`."""
        nodes = pairs.new_zeros(len(pairs), len(index.owner))
        nodes[:, index.pair_nodes] = pairs[:, : len(index.pair_nodes)]
        nodes[:, index.global_nodes] = index.sum_by_graph(nodes.float()).bool()
        return cls(torch.cat([normal[:, None], abnormalities], dim=1), nodes)


class Targets(NamedTuple):
    truth: NodeTargets
    known: NodeTargets
    datasets: Tensor  # [studies]: places in `Labels.dataset_names`


class Boxes(NamedTuple):
    studies: Tensor  # [boxes]: places among the rows that were asked for
    columns: Tensor  # [boxes]: places in `graph.names`
    corners: Tensor  # [boxes, 4]: left, top, right and bottom, in fractions of the pixels read


class Labels:
    """Tensors on the CPU, with a row for each study of the snapshot."""

    def __init__(self, studies: CachedStudies, config: EncoderConfig) -> None:
        snapshot, self._text_share = studies.snapshot, config.text_share
        self.abnormalities = torch.from_numpy(snapshot.abnormalities)
        self.known = torch.from_numpy(snapshot.known)
        self.in_text = torch.from_numpy(snapshot.text_labels)
        self.attributes = torch.from_numpy(snapshot.attributes)
        self.known_attributes = torch.from_numpy(snapshot.known_attributes)
        self.labelled, self.normal = torch.tensor(
            snapshot.studies["labelled", "normal"].to_numpy()
        ).T
        self.known_normal = torch.from_numpy(snapshot.known_normal)
        self.has_report = torch.tensor((snapshot.reports != "").to_numpy())
        self.dataset_names, self.calibrated_on = _datasets(snapshot, config.calibrated_on)
        places = {name: place for place, name in enumerate(self.dataset_names)}
        self.datasets = torch.tensor([places[name] for name in snapshot.studies["dataset"]])
        left, right, both = _stated(snapshot, dict.fromkeys(SIDES, ()))
        self.sides = _only_one([left & ~right & ~both, right & ~left & ~both, both | left & right])
        self.zones = _only_one(_stated(snapshot, {z: _ZONE_NAMES.get(z, ()) for z in ZONES}))
        self._boxes = _frontal_boxes(studies)

    def soft(self, rows: Tensor) -> Tensor:
        """The abnormalities, blended with what the reports assert or suspect."""
        return self.abnormalities[rows].float().lerp(self.in_text[rows].float(), self._text_share)

    def learnable(self, rows: Tensor) -> Tensor:
        """Where `soft` means something."""
        return self.known[rows] | (self.soft(rows) > 0)

    def counted(self, rows: Tensor, known: Tensor) -> Tensor:
        """The cells to calibrate on: those of the chosen datasets, unless they lack the label."""
        chosen = known[rows] & (self.datasets[rows] < len(self.calibrated_on))[:, None]
        return chosen.where(chosen.any(0), known[rows])

    def targets(self, rows: Tensor, index: GraphIndex) -> Targets:
        device = index.owner.device
        truth = (self.normal[rows], self.soft(rows), self.attributes[rows])
        known = (self.known_normal[rows], self.learnable(rows), self.known_attributes[rows])
        return Targets(
            NodeTargets.of(index, *(part.to(device) for part in truth)),
            NodeTargets.of(index, *(part.to(device) for part in known)),
            self.datasets[rows].to(device),
        )

    def boxes(self, rows: Tensor) -> Boxes:
        found = [
            (place, *box)
            for place, row in enumerate(rows.tolist())
            for box in self._boxes.get(row, ())
        ]
        table = torch.tensor(found, dtype=torch.float64).view(-1, 6)
        return Boxes(table[:, 0].long(), table[:, 1].long(), table[:, 2:].float())


def _datasets(snapshot: Snapshot, chosen: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Their names, and those that are calibrated on, which come first."""
    names = snapshot.studies["dataset"].unique().sort().to_list()
    if unknown := set(chosen) - set(names):
        raise AtagError(
            f"encoder.calibrated_on names {min(unknown)!r}, which is not among the datasets that "
            f"are trained on: {', '.join(names)}."
        )
    with_reports = snapshot.studies.filter(snapshot.reports != "")["dataset"]
    first = set(chosen or with_reports.unique().to_list() or names)
    return sorted(names, key=lambda name: name not in first), tuple(sorted(first))


def _stated(snapshot: Snapshot, groups: Mapping[str, Sequence[str]]) -> list[Tensor]:
    """For each name, [studies, abnormalities]: whether it has that attribute or a synonym."""
    graph, attributes = snapshot.graph, torch.from_numpy(snapshot.attributes)
    flags = [torch.zeros(snapshot.abnormalities.shape, dtype=torch.bool) for _ in groups]
    for pair, (abnormality, attribute) in enumerate(graph.pairs):
        for stated, (name, others) in zip(flags, groups.items(), strict=True):
            if attribute in (name, *others):
                stated[:, graph.names.index(abnormality)] |= attributes[:, pair]
    return flags


def _only_one(flags: list[Tensor]) -> Tensor:
    """The place of the one flag that is set, or else `UNSTATED`."""
    stacked = torch.stack(flags, -1).to(torch.int8)
    return (
        stacked.max(-1)
        .indices.to(torch.int8)
        .where(stacked.sum(-1, dtype=torch.int8) == 1, UNSTATED)
    )


def _frontal_boxes(studies: CachedStudies) -> dict[int, list[tuple[float, ...]]]:
    """By row: each box's column and corners, moved as its image was cropped or turned."""
    boxes: dict[int, list[tuple[float, ...]]] = defaultdict(list)
    table = studies.snapshot.boxes.select(
        "row", "column", "image", "left", "top", "right", "bottom"
    )
    for row, column, name, left, top, right, bottom in table.iter_rows():
        if (image := studies.views(row)[0]) and image.name == name:
            placement = studies.cache.notes[image.digest].placement
            corners = placement.from_given(left, top), placement.from_given(right, bottom)
            (x0, x1), (y0, y1) = (sorted(axis) for axis in zip(*corners, strict=True))
            if min(x1, 1) > max(x0, 0) and min(y1, 1) > max(y0, 0):
                boxes[row].append((column, x0, y0, x1, y1))
    return boxes
