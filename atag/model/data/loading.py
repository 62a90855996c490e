"""DataLoaders, with workers where those pay off."""

import os
import sys
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

MAX_WORKERS = 8

Item = TypeVar("Item")


def data_loader(dataset: Dataset[Item], *, read_ahead: bool, **options: Any) -> DataLoader[Item]:
    """Workers are forked, on Linux alone: any other start would run the user's script again."""
    options["generator"] = torch.Generator()  # leaves the global one alone
    if not (read_ahead and sys.platform == "linux"):
        return DataLoader(dataset, **options)
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = max(1, min(cores - 1, MAX_WORKERS))
    return DataLoader(dataset, num_workers=workers, multiprocessing_context="fork", **options)
