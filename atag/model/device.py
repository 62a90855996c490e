"""Where, in what precision, and in how many processes models run."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import broadcast_object_list

from atag.console import logger, track

Item = TypeVar("Item")


def accelerator() -> Accelerator:
    """A GPU with mixed precision if there is one, else the CPU in float32.

    Accelerate's own `ACCELERATE_MIXED_PRECISION` overrides the precision.
    """
    precision = None
    if torch.cuda.is_available() and "ACCELERATE_MIXED_PRECISION" not in os.environ:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return Accelerator(
        mixed_precision=precision,
        cpu="WORLD_SIZE" in os.environ and not torch.cuda.is_available(),
        kwargs_handlers=[
            DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
            InitProcessGroupKwargs(timeout=timedelta(hours=6)),  # others may be reading images
        ],
    )


def done_once(work: Callable[[], Item]) -> Item:
    """The main process does it, and all get the result."""
    results = [work() if accelerator().is_main_process else None]
    result: Item = broadcast_object_list(results)[0]
    return result


def log_rank0(message: str) -> None:
    """Say it in one process only."""
    if accelerator().is_main_process:
        logger.info(message)


def track_once(items: Sequence[Item], description: str) -> Iterable[Item]:
    return track(items, description) if accelerator().is_main_process else items


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return f"about {max(seconds, 2):.0f} seconds"
