"""Where, and in what precision, a model runs."""

import os

import torch

from atag.errors import AtagError

Device = torch.device | str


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


def autocast(device: torch.device) -> torch.autocast:
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(mixed_precision(device))
    return torch.autocast(device.type, dtype, enabled=dtype is not None)
