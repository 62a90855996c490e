"""The network that turns an image into a grid of features."""

import copy
import hashlib
from collections.abc import Sequence
from itertools import compress

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.images.read import PREPROCESSING, Radiograph
from atag.model import cpu
from atag.model.config import BackboneConfig
from atag.model.device import autocast, autocast_dtype
from atag.model.networks import Architecture, Network, make_network

PIXELS_AT_ONCE = {"cpu": 4 * 224**2, "cuda": 64 * 512**2}
"""On a CPU, small batches stay in the cache."""


class Backbone(nn.Module):
    """Frozen, until training unfreezes some of `tunable`. Batch norm keeps its statistics."""

    def __init__(self, config: BackboneConfig, architecture: Architecture | None = None) -> None:
        """Loads pretrained weights, unless a stored `architecture` says that others will follow."""
        super().__init__()
        self.config, self.image_size, self.repair = config, config.largest_size, config.repair
        self.network = make_network(config, architecture)
        self.shape = (config.grid**2, self.network.architecture.channels)
        self.image_bytes = 2 * self.shape[0] * self.shape[1]
        tuned = "" if config.fine_tune == "none" else ", fine-tuned"
        self.description = f"{config.name}{tuned}, {self.image_size} pixels, grid {config.grid}"
        self._copies: dict[torch.dtype, Network] = {}
        self.register_load_state_dict_post_hook(_forget_copies)
        self.requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @property
    def precision(self) -> torch.dtype:
        """That of the matrix products in `extract_features`."""
        if self.config.precision == "float32" or self.config.name == "filters":
            return torch.float32
        fastest = torch.bfloat16 if self.device.type == "cpu" and cpu.has_bf16() else torch.float32
        return autocast_dtype(self.device, default=fastest)

    def train(self, mode: bool = True) -> "Backbone":
        return super().train(False)

    def tunable(self) -> list[nn.Parameter]:
        weights = list(self.parameters())
        return weights[-(len(weights) // 4) :] if self.config.fine_tune == "last" else weights

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, size, size] to [images, positions, channels]."""
        return self._through(self.network, pixels)

    def extract_features(self, images: Sequence[Radiograph]) -> Tensor:
        """The features of `images`, on the CPU, in half precision."""
        device, precision, network = self.device, self.precision, self._frozen_network()
        features = torch.empty(len(images), *self.shape, dtype=torch.float16)

        def extract(job: tuple[list[int], int]) -> Tensor:
            positions, size = job
            pixels = _resized(_stacked([images[position] for position in positions]), size)
            with torch.no_grad(), autocast(device, precision), cpu.fast_operations(device):
                return self._through(network, pixels).half().cpu()

        sizes = [self.image_size if i.frontal_score > 0 else self.config.image_size for i in images]
        jobs = []
        for size in sorted(set(sizes), reverse=True):
            alike = list(compress(range(len(images)), (own == size for own in sizes)))
            step = max(PIXELS_AT_ONCE.get(device.type, PIXELS_AT_ONCE["cpu"]) // size**2, 1)
            jobs += [(alike[first : first + step], size) for first in range(0, len(alike), step)]
        for (positions, _), part in zip(jobs, cpu.run_jobs(extract, jobs, device), strict=True):
            features[positions] = part
        return features

    def fingerprint(self) -> str:
        """Changes with the weights, the preprocessing, or what is taken from the network."""
        config = self.config
        parts = [config.image_size, config.grid, self.network.architecture, PREPROCESSING]
        options = [self.image_size, self.repair, str(self.precision)]
        if options != [config.image_size, True, "torch.float32"]:  # else format 1's caches serve
            parts += options
        digest = hashlib.sha256(msgspec.json.encode(parts))
        for weights in self.state_dict().values():
            digest.update(weights.cpu().numpy().tobytes())
        return digest.hexdigest()

    def _through(self, network: Network, pixels: Tensor) -> Tensor:
        stages = network(pixels[:, None].to(self.device, torch.float32))
        return torch.cat([_pooled(stage, self.config.grid) for stage in stages], 1).flatten(2).mT

    def _frozen_network(self) -> Network:
        """On a CPU, casting the weights for each batch would cost a tenth of the time."""
        precision = self.precision
        if (
            precision == torch.float32
            or self.device.type != "cpu"
            or self.config.fine_tune != "none"
        ):
            return self.network
        if precision not in self._copies:
            network = copy.deepcopy(self.network)
            for layer in network.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.to(precision)
            self._copies[precision] = network
        return self._copies[precision]

    def pixels(self) -> "Pixels":
        return Pixels(self.image_size, self.repair)


class Pixels:
    """Takes a backbone's place in the cache while it is fine-tuned, so images are decoded once."""

    def __init__(self, image_size: int, repair: bool = True) -> None:
        self.image_size, self.repair, self.shape = image_size, repair, (image_size, image_size)
        self.image_bytes = image_size**2
        self.description = f"Images resized to {image_size} pixels"

    def pixels(self) -> "Pixels":
        return self

    def extract_features(self, images: Sequence[Radiograph]) -> Tensor:
        return (255 * _stacked(images)).round().to(torch.uint8)

    def fingerprint(self) -> str:
        return f"pixels8-{PREPROCESSING}{'-' if self.repair else '='}{self.image_size}"


def _forget_copies(backbone: Backbone, _: object) -> None:
    backbone._copies.clear()


def _resized(pixels: Tensor, size: int) -> Tensor:
    if pixels.shape[-1] == size:
        return pixels
    resized: Tensor = functional.interpolate(pixels[None], size, mode="bicubic", antialias=True)
    return resized[0]


def _pooled(maps: Tensor, grid: int) -> Tensor:
    if maps.is_mps and maps.shape[-1] % grid:  # MPS pools only by whole factors
        return _pooled(maps.cpu(), grid).to(maps.device)
    return functional.adaptive_avg_pool2d(maps, grid)


def _stacked(images: Sequence[Radiograph]) -> Tensor:
    return torch.from_numpy(np.stack([image.pixels for image in images]))
