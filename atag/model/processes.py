"""Training in several processes, as torchrun starts them. Inference uses no Accelerator."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar, cast

from torch import distributed

from atag.console import logger, track
from atag.model.device import choose_device, mixed_precision

if TYPE_CHECKING:
    from accelerate import Accelerator

Item = TypeVar("Item")
Result = TypeVar("Result")


def accelerator() -> "Accelerator":
    """The first call joins the other processes, if there are any."""
    from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

    device = choose_device()
    return Accelerator(
        mixed_precision=mixed_precision(device),
        cpu=device.type == "cpu",  # else Accelerate takes Apple's MPS
        kwargs_handlers=[
            DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
            InitProcessGroupKwargs(timeout=timedelta(hours=6)),  # others may be reading images
        ],
    )


@contextmanager
def own_accelerator_state() -> Iterator[None]:
    """Accelerate has one state for a whole program. Set the user's aside, and then put it back."""
    from accelerate.state import AcceleratorState, GradientState, PartialState

    states = [kind._shared_state for kind in (AcceleratorState, GradientState, PartialState)]
    before = [dict(state) for state in states]
    for state in states:
        state.clear()
    try:
        yield
    finally:
        for state, contents in zip(states, before, strict=True):
            state.clear()
            state.update(contents)


def done_once(work: Callable[[], Item]) -> Item:
    """The main process does the work, and every process gets the result."""
    if accelerator().num_processes == 1:
        return work()
    results: list[Any] = [work() if is_main_process() else None]
    distributed.broadcast_object_list(results)
    return cast(Item, results[0])


def shared_out(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    """Each process works on some of the items, and gets the results of all, in order."""
    processes = accelerator()
    count, own = processes.num_processes, processes.process_index
    shares = [[work(item) for item in items[own::count]]] * count
    if count > 1:
        distributed.all_gather_object(shares, shares[own])
    return [shares[position % count][position // count] for position in range(len(items))]


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def log_rank0(message: str) -> None:
    if is_main_process():
        logger.info(message)


def track_rank0(
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterable[Item]:
    return track(items, description, total) if is_main_process() else items
