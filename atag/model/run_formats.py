"""How runs of format 1 are read: they behave as they did when they were trained."""

import re

from msgspec.structs import replace
from torch import Tensor, nn

from atag.model.config import Config

_RENAMED = {
    r"^readout\.": "ridge.",
    r"^encoder\.place$": "encoder.position_embedding",
    r"^(encoder\.\w+)\.habit$": r"\1.position_bias",
}


def upgraded_config(config: Config, stored_format: int) -> Config:
    """Switch off what format 1 did not have."""
    if stored_format > 1:
        return config
    return replace(
        config,
        backbone=replace(config.backbone, frontal_size=None, precision="float32"),
        encoder=replace(config.encoder, folds=0, detector=0, propagation=0),
    )


def upgraded_weights(
    weights: dict[str, Tensor], model: nn.Module, stored_format: int
) -> dict[str, Tensor]:
    """Under today's names. Buffers that format 1 did not have keep the model's initial values."""
    if stored_format > 1:
        return weights
    for old, new in _RENAMED.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    buffers = dict(model.named_buffers())
    return {name: t for name, t in model.state_dict().items() if name in buffers} | weights
