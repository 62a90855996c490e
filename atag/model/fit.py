"""The training loop, for either phase."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from atag.console import say, track
from atag.errors import AtagError
from atag.model.checkpoint import Checkpoint
from atag.model.config import Schedule
from atag.model.device import accelerator

WARM_UP_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Phase:
    name: str
    module: nn.Module
    """What is trained."""
    schedule: Schedule
    batches: Callable[[], list[Tensor]]
    """One epoch's batches of rows, drawn with torch's generator. Always equally many."""
    loss: Callable[[Tensor], Tensor]
    validate: Callable[[], float]
    """A score on the validation split; higher is better."""
    score_name: str


def fit(phase: Phase, seed: int, checkpoints: Path) -> list[float]:
    """Leave the module with its best epoch's weights, and return each epoch's score.

    An interrupted call goes on from its last whole epoch, and ends with the same weights.
    """
    device, module, schedule = accelerator(), phase.module, phase.schedule
    linear = {layer.weight for layer in module.modules() if isinstance(layer, nn.Linear)}
    groups = [
        {"params": [p for p in module.parameters() if (p in linear) == is_linear], "share": share}
        for is_linear, share in ((True, schedule.linear_rate), (False, 1.0))
    ]
    optimizer = device.prepare(
        torch.optim.AdamW(
            groups,
            weight_decay=schedule.weight_decay,
            fused=device.device.type in ("cpu", "cuda"),
        )
    )
    checkpoint = Checkpoint(checkpoints / f"{phase.name}.safetensors", module, optimizer)
    for epoch in range(len(checkpoint.scores), schedule.epochs):
        started = time.monotonic()
        torch.manual_seed(1_000_003 * seed + epoch)  # so no generator's state needs saving
        title = f"{phase.name.capitalize()} {epoch + 1}/{schedule.epochs}"
        batches = phase.batches()
        total = torch.zeros((), device=device.device)
        module.train()
        for step, rows in enumerate(track(batches, title), start=epoch * len(batches)):
            progress = (step + 0.5) / (schedule.epochs * len(batches))
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * group["share"] * _rate(progress)
            with device.autocast():
                loss = phase.loss(rows)
            device.backward(loss)
            device.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            total += loss.detach()
        if not total.isfinite():
            raise AtagError(f"The {phase.name}'s loss is not finite. Lower its learning rate.")
        module.eval()
        with torch.no_grad(), device.autocast():
            score = phase.validate()
        checkpoint.record(score)
        say(
            f"{title}: loss {total.item() / len(batches):.3f}, validation {phase.score_name} "
            f"{score:.3f}, {time.monotonic() - started:.0f} s"
        )
    module.load_state_dict(checkpoint.best)
    module.eval()
    device.free_memory()
    return checkpoint.scores


def _rate(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
