"""A phase's state after its last whole epoch, as one safetensors file."""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from atag.files import staged


class Checkpoint:
    """Making one restores the module and the optimizer, if its file exists."""

    def __init__(self, path: Path, module: nn.Module, optimizer: Optimizer) -> None:
        self._path, self._module, self._optimizer = path, module, optimizer
        self.scores: list[float] = []
        self.best: dict[str, Tensor] = {}
        if path.exists():
            self._restore()

    def record(self, score: float) -> None:
        weights = self._module.state_dict()
        if not any(earlier > score for earlier in self.scores):
            self.best = {name: tensor.clone() for name, tensor in weights.items()}
        self.scores.append(score)
        groups = {
            "validation": {"scores": torch.tensor(self.scores, dtype=torch.float64)},
            "weights": weights,
            "best": self.best,
            **self._optimizer.state_dict()["state"],  # a group for each parameter's number
        }
        tensors = {f"{g}/{name}": t for g, group in groups.items() for name, t in group.items()}
        with staged(self._path, overwrite=True) as draft:
            save_file(tensors, draft)

    def _restore(self) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in load_file(self._path).items():
            group, name = key.split("/")
            groups[group][name] = tensor.clone()  # off the file, which will be replaced
        self.scores = groups.pop("validation")["scores"].tolist()
        self.best = groups.pop("best")
        self._module.load_state_dict(groups.pop("weights"))
        state = {int(number): moments for number, moments in groups.items()}
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})
