"""The network that turns an image into a grid of features."""

import hashlib
from collections.abc import Sequence

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.images.read import PREPROCESSING, Radiograph
from atag.model import cpu
from atag.model.config import BackboneConfig
from atag.model.device import autocast
from atag.model.networks import Architecture, make_network


class Backbone(nn.Module):
    """Frozen, until training unfreezes some of `tunable`. Batch norm keeps its statistics."""

    def __init__(self, config: BackboneConfig, architecture: Architecture | None = None) -> None:
        """Loads pretrained weights, unless a stored `architecture` says that others will follow."""
        super().__init__()
        self.config, self.image_size, self.repair = config, config.image_size, config.repair
        self.network = make_network(config, architecture)
        self.shape = (config.grid**2, self.network.architecture.channels)
        self.requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def train(self, mode: bool = True) -> "Backbone":
        return super().train(False)

    def tunable(self) -> list[nn.Parameter]:
        weights = list(self.parameters())
        return weights[-(len(weights) // 4) :] if self.config.fine_tune == "last" else weights

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, size, size] to [images, positions, channels]."""
        stages = self.network(pixels[:, None].to(self.device, torch.float32))
        maps = [_pooled(stage, self.config.grid) for stage in stages]
        return torch.cat(maps, dim=1).flatten(2).mT

    @torch.inference_mode()
    def extract_features(self, images: Sequence[Radiograph]) -> Tensor:
        """The features of `images`, on the CPU, in half precision."""
        at_once = 4 if self.device.type == "cpu" else 64  # small batches stay in a CPU's cache
        with autocast(self.device), cpu.fast_operations(self.device):
            parts = [self(part).half().cpu() for part in _stacked(images).split(at_once)]
        return torch.cat(parts).contiguous()

    def fingerprint(self) -> str:
        """Changes with the weights, the preprocessing, or what is taken from the network."""
        shape = (self.image_size, self.config.grid, self.network.architecture, PREPROCESSING)
        digest = hashlib.sha256(msgspec.json.encode(shape if self.repair else (*shape, "as given")))
        for weights in self.state_dict().values():
            digest.update(weights.cpu().numpy().tobytes())
        return digest.hexdigest()

    def pixels(self) -> "Pixels":
        return Pixels(self.image_size, self.repair)


class Pixels:
    """Takes a backbone's place in the cache while it is fine-tuned, so images are decoded once."""

    def __init__(self, image_size: int, repair: bool = True) -> None:
        self.image_size, self.repair, self.shape = image_size, repair, (image_size, image_size)

    def pixels(self) -> "Pixels":
        return self

    def extract_features(self, images: Sequence[Radiograph]) -> Tensor:
        return _stacked(images).half()

    def fingerprint(self) -> str:
        return f"pixels-{PREPROCESSING}{'-' if self.repair else '='}{self.image_size}"


def _pooled(maps: Tensor, grid: int) -> Tensor:
    if maps.is_mps and maps.shape[-1] % grid:  # MPS pools only by whole factors
        return _pooled(maps.cpu(), grid).to(maps.device)
    return functional.adaptive_avg_pool2d(maps, grid)


def _stacked(images: Sequence[Radiograph]) -> Tensor:
    return torch.from_numpy(np.stack([image.pixels for image in images]))
