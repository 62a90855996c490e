"""The training loop, for every phase of every model, on one process or several."""

import math
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from atag.errors import AtagError
from atag.model.history import Epoch, best_epoch, log_to_tensorboard
from atag.model.processes import accelerator, log_rank0, track_rank0
from atag.model.training.checkpoint import Checkpoint
from atag.model.training.phase import Phase

WARM_UP_SHARE = 0.05
SECONDS_BETWEEN_CHECKPOINTS = 300
DETECTOR_RATE = 2.5
"""Its multiple of the learning rate."""
MAX_WORKERS = 4
MAX_OVERFLOWS = 20
"""Of float16, in a row."""


def fit(phase: Phase, seed: int, max_steps: int | None, run: Path) -> list[Epoch]:
    """Leave the phase with the weights of its best epoch on validation.

    An interrupted call resumes from its last checkpoint, and ends with the same weights.
    """
    phase.unfreeze(True)
    loop = _Loop(phase, seed, phase.steps(max_steps), run)
    progress = loop.checkpoint.progress
    if 0 < progress.step < loop.steps:
        log_rank0(f"The {phase.name} resumes from step {progress.step:,} of {loop.steps:,}.")
    while loop.epochs > (done := len(progress.epochs)):
        if done - 1 - (best := best_epoch(progress.epochs)) >= phase.schedule.patience:
            log_rank0(f"The {phase.name} stops early: epoch {best + 1} was its best.")
            break
        loop.run_epoch(done)
    phase.load_state_dict(loop.checkpoint.best)
    phase.unfreeze(False)
    phase.eval()
    loop.device.free_memory()
    phase.finish()
    return progress.epochs


class _Loop:
    def __init__(self, phase: Phase, seed: int, steps: int, run: Path) -> None:
        self.phase, self.seed, self.steps, self.run = phase, seed, steps, run
        self.epochs = -(-steps // phase.steps_per_epoch)
        self.device = accelerator()
        self.optimizer = self.device.prepare(_optimizer(phase, self.device.device))
        path = run / "checkpoints" / f"{phase.name}.safetensors"
        self.checkpoint = Checkpoint(path, phase, self.optimizer)
        self.shared = self.device.prepare(phase) if self.device.num_processes > 1 else phase
        self.saved = self.counted = time.monotonic()
        self.overflows = 0

    def run_epoch(self, epoch: int) -> None:
        phase, progress = self.phase, self.checkpoint.progress
        title = f"{phase.name.capitalize()} {epoch + 1}/{self.epochs}"
        first = epoch * phase.steps_per_epoch
        self._seed(epoch)
        batches = phase.batches()[: self.steps - first]
        phase.train()
        left = batches[progress.step - first :]
        for rows, stored in track_rank0(zip(left, self._read(left), strict=True), title, len(left)):
            progress.loss += self._step(rows, stored)
            progress.step += 1
            if time.monotonic() - self.saved > SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
        phase.eval()
        with torch.no_grad(), self.device.autocast():
            score = self._averaged(torch.tensor(phase.validate(), dtype=torch.float64))
        self._count_time()
        result = self.checkpoint.end_epoch(len(batches), None if math.isnan(score) else score)
        self._save()
        if self.device.is_main_process:
            log_to_tensorboard(self.run / "tensorboard" / phase.name, epoch + 1, result)
        log_rank0(
            f"{title}: loss {result.loss:.3f}, validation {phase.score_name} {score:.3f}, "
            f"{result.seconds:.0f} s"
        )

    def _own(self, rows: Tensor) -> Tensor:
        """This process's part of a batch. With none, it must still join in exchanging gradients."""
        own = rows[self.device.process_index :: self.device.num_processes]
        return own if len(own) else rows[:1]

    def _read(self, batches: list[Tensor]) -> Iterable[Tensor | None]:
        if self.phase.studies is None:
            return [None] * len(batches)
        # A CPU's cores are better spent on the model. Workers that are not forked would run the
        # user's script again.
        on_gpu = self.device.device.type == "cuda"
        forked = on_gpu and sys.platform == "linux"
        return DataLoader(
            self.phase.studies,
            sampler=[self._own(rows) for rows in batches],
            batch_size=None,
            num_workers=min(MAX_WORKERS, os.cpu_count() or 1) if forked else 0,
            multiprocessing_context="fork" if forked else None,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # leaves the global one alone
        )

    def _step(self, rows: Tensor, stored: Tensor | None) -> float:
        device, schedule, step = self.device, self.phase.schedule, self.checkpoint.progress.step
        self._seed(step, device.process_index)
        rate = _cosine((step + 0.5) / self.steps) if schedule.cosine else 1.0
        for group in self.optimizer.param_groups:
            group["lr"] = schedule.learning_rate * group["share"] * rate
        weight = device.num_processes if device.process_index < len(rows) else 0
        with device.autocast():
            loss = weight * self.shared(self._own(rows), stored)
        device.backward(loss)
        device.clip_grad_norm_(self.phase.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if math.isfinite(value := self._averaged(loss.detach())):
            self.overflows = 0
            return value
        self.overflows += 1
        if device.scaler is None or self.overflows > MAX_OVERFLOWS:
            raise AtagError(f"The {self.phase.name}'s loss is not finite. Lower its learning rate.")
        return 0.0  # the loss scaler has skipped this step

    def _seed(self, *place: int) -> None:
        """Randomness follows from where training is, so no generator's state needs saving."""
        torch.manual_seed(hash((self.seed, *place)))

    def _averaged(self, value: Tensor) -> float:
        return float(self.device.reduce(value.float().to(self.device.device), "mean"))

    def _count_time(self) -> None:
        self.checkpoint.progress.seconds -= self.counted - (now := time.monotonic())
        self.counted = now

    def _save(self) -> None:
        self._count_time()
        if self.device.is_main_process:
            self.checkpoint.save()
        self.saved = time.monotonic()


def _optimizer(phase: Phase, device: torch.device) -> torch.optim.Optimizer:
    schedule = phase.schedule
    shares = {m.weight: schedule.linear_rate for m in phase.modules() if isinstance(m, nn.Linear)}
    if phase.model.detector:
        shares |= dict.fromkeys(phase.model.detector.parameters(), DETECTOR_RATE)
    if phase.backbone:
        shares |= dict.fromkeys(phase.backbone.parameters(), schedule.backbone_rate)
    groups: dict[float, list[Tensor]] = {}
    for weights in phase.parameters():
        if weights.requires_grad:
            groups.setdefault(shares.get(weights, 1.0), []).append(weights)
    return torch.optim.AdamW(
        [{"params": members, "share": share} for share, members in groups.items()],
        weight_decay=schedule.weight_decay,
        fused=device.type in ("cpu", "cuda"),
    )


def _cosine(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
