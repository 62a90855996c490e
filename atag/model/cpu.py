"""Speed-ups for CPUs. They are applied from outside a model, and change only its rounding."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from atag.model.encoders.gat import GraphGroups

GROUP_NODES = 200
"""About this many graph nodes stay in a CPU's cache."""

Job = TypeVar("Job")
Result = TypeVar("Result")


def has_bf16() -> bool:
    """Whether the processor has bfloat16 instructions. Without them, it is slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def run_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], device: torch.device
) -> list[Result]:
    """Give each of torch's CPU threads whole jobs, so that none waits for another at every step."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1 or len(jobs) < threads:
        return [work(job) for job in jobs]
    workers = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        return list(workers.map(work, jobs))
    finally:
        workers.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def fit_to_cache(model: nn.Module) -> None:
    """Have the model work on its graphs a few at a time."""
    for groups in [module for module in model.modules() if isinstance(module, GraphGroups)]:
        groups.regroup(GROUP_NODES)


def fast_operations(device: torch.device) -> AbstractContextManager[Any]:
    """Within it, a CPU runs linear layers and attention through oneDNN."""
    usable = device.type == "cpu" and torch.backends.mkldnn.is_available()
    return _FastOperations() if usable else nullcontext()


class _FastOperations(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's default for float32, MKL, takes twice as long on AMD's CPUs."""
    if input.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    return functional.linear(input.to_mkldnn(), weight, bias).to_dense()


def _attention(query: Tensor, key: Tensor, value: Tensor, *args: Any, **options: Any) -> Tensor:
    """In bfloat16, plain products a head at a time take under half the fused kernel's time."""
    scale = options.get("scale") or query.shape[-1] ** -0.5
    plain = not args and options.get("attn_mask") is None
    plain = plain and not (options.get("dropout_p") or options.get("is_causal"))
    if not plain or query.dtype != torch.bfloat16 or query.shape[:-2] != key.shape[:-2]:
        return functional.scaled_dot_product_attention(query, key, value, *args, **options)
    heads = (part.flatten(0, -3) for part in (query * scale, key, value))
    mixed = [(q @ k.mT).softmax(-1) @ v for q, k, v in zip(*heads, strict=True)]
    return torch.stack(mixed).view(*query.shape[:-1], -1)


_REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    functional.linear: _linear,
    functional.scaled_dot_product_attention: _attention,
}
