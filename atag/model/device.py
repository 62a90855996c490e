"""Where, and in what precision, a model runs."""

import os
from contextlib import AbstractContextManager, nullcontext

import torch

from atag.errors import AtagError

Device = torch.device | str
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(device: Device | None = None) -> torch.device:
    """By default a CUDA GPU if there is one, and else the CPU. Apple's MPS must be asked for."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise AtagError(f"The device {device!r} cannot be used ({reason}). Try 'cpu'.") from error


def mixed_precision(device: torch.device) -> str:
    """`bf16`, `fp16` or `no`. The variable `ACCELERATE_MIXED_PRECISION` overrides the choice."""
    if chosen := os.environ.get("ACCELERATE_MIXED_PRECISION"):
        return chosen.lower()
    if device.type != "cuda":
        return "no"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def autocast_dtype(device: torch.device, default: torch.dtype = torch.float32) -> torch.dtype:
    """`default` is for a CPU whose precision the user has not set."""
    if device.type == "cpu" and not os.environ.get("ACCELERATE_MIXED_PRECISION"):
        return default
    return _DTYPES.get(mixed_precision(device), torch.float32)


def autocast(
    device: torch.device, dtype: torch.dtype | None = None
) -> AbstractContextManager[object]:
    dtype = dtype or autocast_dtype(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)
