"""One phase of training: what learns, from what, and how it is judged."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from atag.model.classifier import Classifier
from atag.model.config import Schedule
from atag.model.data.dataset import CachedStudies
from atag.model.processes import accelerator

BATCHES_SORTED_TOGETHER = 16


class Phase(nn.Module):
    """Its parameters are the ones that are trained. An example is named by its row."""

    name: str
    score_name: str
    training_rows: Tensor
    inputs: Callable[[Tensor], Tensor]
    studies: CachedStudies | None = None
    """Set if `inputs` are these studies' features, so that a DataLoader can read them ahead."""

    def __init__(self, model: Classifier, schedule: Schedule) -> None:
        super().__init__()
        self.schedule, self._model = schedule, (model,)  # in a tuple, its weights are not ours
        self.backbone = model.backbone if model.config.tuning_phase == self.name else None

    @property
    def model(self) -> Classifier:
        return self._model[0]

    def batches(self) -> list[Tensor]:
        """One epoch's rows, drawn with torch's generator."""
        return list(shuffled(self.training_rows).split(self.schedule.batch_size))

    def loss(self, rows: Tensor, inputs: Tensor) -> Tensor:
        """A sum over `rows`, so that processes can share a batch."""
        raise NotImplementedError

    def validate(self) -> float:
        """Higher is better."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called once the best epoch's weights are back in place."""

    def forward(self, rows: Tensor, stored: Tensor | None = None) -> Tensor:
        """`stored` is `studies[rows]`, if that has been read."""
        rows = rows.cpu()  # among several GPUs, a module's arguments are moved to its own
        inputs = self.studies.features(rows, stored) if self.studies else self.inputs(rows)
        return self.loss(rows, inputs) / self.schedule.batch_size

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.training_rows) // self.schedule.batch_size)

    def steps(self, limit: int | None) -> int:
        every = self.schedule.epochs * self.steps_per_epoch
        return min(every, limit or every)

    def unfreeze(self, unfrozen: bool) -> None:
        for weights in self.backbone.tunable() if self.backbone else ():
            weights.requires_grad_(unfrozen)

    def time_a_step(self) -> float:
        """The seconds that this process needs for its share of a batch. Nothing is learned."""
        device = accelerator()
        rows = shuffled(self.training_rows)[: -(-self.schedule.batch_size // device.num_processes)]
        inputs = None if self.backbone else self.inputs(rows)
        self.train().unfreeze(True)
        for _ in range(2):  # the first pays for setting up
            started = time.monotonic()
            with device.autocast():
                loss = self.loss(rows, self.inputs(rows) if inputs is None else inputs)
            loss.backward()
            loss.item()
            if (seconds := time.monotonic() - started) > 2:
                break
        self.zero_grad()
        self.eval().unfreeze(False)
        return seconds


def shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]


def subsample(rows: Tensor, most: int) -> Tensor:
    """Evenly spaced ones."""
    return rows if len(rows) <= most else rows[torch.arange(most) * len(rows) // most]


def batches_by_length(rows: Tensor, lengths: Tensor, size: int) -> list[Tensor]:
    """Texts of like length go together, so that little is padding."""
    pools = shuffled(rows).split(BATCHES_SORTED_TOGETHER * size)
    cut = [batch for pool in pools for batch in pool[lengths[pool].argsort()].split(size)]
    return [cut[position] for position in torch.randperm(len(cut)).tolist()]
