"""Where, and in what precision, models run."""

import os

import torch
from accelerate import Accelerator


def accelerator() -> Accelerator:
    """A GPU with mixed precision if there is one, else the CPU in float32.

    Accelerate's own `ACCELERATE_MIXED_PRECISION` overrides the precision.
    """
    if "ACCELERATE_MIXED_PRECISION" in os.environ or not torch.cuda.is_available():
        return Accelerator()
    native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Accelerator(mixed_precision="bf16" if native_bf16 else "fp16")
