"""Speed-ups for CPUs. They are applied from outside a model, and change only its rounding."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from atag.model.encoders.gat import GraphGroups

GROUP_NODES = 200
"""About this many graph nodes stay in a CPU's cache."""


def fit_to_cache(model: nn.Module) -> None:
    """Have the model work on its graphs a few at a time."""
    for groups in [module for module in model.modules() if isinstance(module, GraphGroups)]:
        groups.regroup(GROUP_NODES)


def fast_operations(device: torch.device) -> AbstractContextManager[Any]:
    """Within it, a CPU runs linear layers through oneDNN. Other devices are left alone."""
    usable = device.type == "cpu" and torch.backends.mkldnn.is_available()
    return _FastOperations() if usable else nullcontext()


class _FastOperations(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return (_linear if func is functional.linear else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's default for float32, MKL, takes twice as long on AMD's CPUs."""
    if input.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    return functional.linear(input.to_mkldnn(), weight, bias).to_dense()
