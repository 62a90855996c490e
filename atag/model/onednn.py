"""Linear layers by oneDNN. torch's default, MKL, takes twice as long over them on AMD's CPUs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, but for rounding."""
    plain = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if plain and torch.backends.mkldnn.is_available():
        return functional.linear(input.to_mkldnn(), weight, bias).to_dense()
    return functional.linear(input, weight, bias)


class Linears(TorchFunctionMode):
    """Within it, others' networks use `linear` too."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return (linear if func is functional.linear else func)(*args, **(kwargs or {}))
