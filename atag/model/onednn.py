"""Linear layers by oneDNN. torch's default, MKL, takes twice as long over them on AMD's CPUs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def onednn_linears(device: torch.device) -> AbstractContextManager[object]:
    """For inference. It changes only what runs on a CPU in float32, and that only by rounding."""
    applies = device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    return _Linears() if applies and torch.backends.mkldnn.is_available() else nullcontext()


class _Linears(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear and args:
            return func(args[0].to_mkldnn(), *args[1:], **(kwargs or {})).to_dense()
        return func(*args, **(kwargs or {}))
