"""A phase's state after some step, as one safetensors file."""

from collections import defaultdict
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.optim import Optimizer

from atag.errors import AtagError
from atag.io.atomic import UNDECODABLE, atomic_path
from atag.model.history import Epoch, best_epoch
from atag.model.training.phase import Phase


class Progress(msgspec.Struct):
    step: int = 0
    epochs: list[Epoch] = []
    loss: float = 0.0
    seconds: float = 0.0
    """These two are sums over the epoch under way."""


class Checkpoint:
    """Making one restores the module and the optimizer, if its file exists."""

    def __init__(self, path: Path, module: Phase, optimizer: Optimizer) -> None:
        self._path, self._module, self._optimizer = path, module, optimizer
        self.progress = Progress()
        self.best: dict[str, Tensor] = {}
        try:
            if path.exists():
                self._restore()
        except torch.OutOfMemoryError:
            raise  # the file may well be sound
        except (SafetensorError, RuntimeError, KeyError, TypeError, *UNDECODABLE) as error:
            raise AtagError(f"{path} is damaged. Delete it to train its phase again.") from error

    def end_epoch(self, steps: int, score: float | None) -> Epoch:
        progress = self.progress
        measure = self._module.score_name
        progress.epochs.append(Epoch(progress.loss / steps, score, progress.seconds, measure))
        if best_epoch(progress.epochs) == len(progress.epochs) - 1:
            self.best = {name: w.cpu().clone() for name, w in self._module.state_dict().items()}
        progress.loss = progress.seconds = 0.0
        return progress.epochs[-1]

    def save(self) -> None:
        groups = {
            "weights": self._module.state_dict(),
            "best": self.best,
            **self._optimizer.state_dict()["state"],  # a group for each parameter's number
        }
        tensors = {
            f"{group}/{name}": tensor.contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        with atomic_path(self._path, overwrite=True) as draft:
            save_file(tensors, draft, {"progress": msgspec.json.encode(self.progress).decode()})

    def _restore(self) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(self._path, framework="pt") as stored:
            self.progress = msgspec.json.decode(stored.metadata()["progress"], type=Progress)
            for key in stored.offset_keys():
                group, name = key.split("/")
                groups[group][name] = stored.get_tensor(key).clone()  # the file will be replaced
        self.best = groups.pop("best", {})
        self._module.load_state_dict(groups.pop("weights"))
        weights = [w for group in self._optimizer.param_groups for w in group["params"]]
        state = {int(n): _laid_out(moments, weights[int(n)]) for n, moments in groups.items()}
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})


def _laid_out(moments: dict[str, Tensor], weights: Tensor) -> dict[str, Tensor]:
    """A fused optimizer takes it for granted that moments lie in memory as their weights do."""
    return {
        name: weights.detach().clone().copy_(moment) if moment.ndim else moment
        for name, moment in moments.items()
    }
