"""Frozen networks that turn an image into a grid of features."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.errors import AtagError
from atag.model.config import DINOV2_SMALL, BackboneConfig
from atag.model.device import accelerator
from atag.model.images import PREPROCESSING, Radiograph

_BEST_STAGES = {DINOV2_SMALL: (7,)}  # its middle sees more in a radiograph than its end


class Backbone(nn.Module):
    def __init__(self, config: BackboneConfig, *, pretrained: bool) -> None:
        super().__init__()
        self.config = config
        self.network = (
            _Filters(config.grid) if config.name == "filters" else _Timm(config, pretrained)
        )
        self.shape = (config.grid**2, self.network.channels)
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, 1, size, size] to [images, positions, channels], in half precision."""
        maps = [
            functional.adaptive_avg_pool2d(stage, self.config.grid)
            for stage in self.network(pixels)
        ]
        return torch.cat(maps, dim=1).flatten(2).transpose(1, 2).half().contiguous()

    @torch.inference_mode()
    def see(self, images: Sequence[Radiograph]) -> Tensor:
        """The features of `images`, on the CPU."""
        device = next(self.buffers()).device
        pixels = torch.from_numpy(np.stack([image.pixels for image in images]))[:, None]
        at_once = 4 if device.type == "cpu" else 64  # small batches stay in a CPU's cache
        with accelerator().autocast():
            parts = [self(part.to(device)).cpu() for part in pixels.split(at_once)]
        return torch.cat(parts)

    def fingerprint(self) -> str:
        """Changes with the weights, the settings or the preprocessing."""
        digest = hashlib.sha256(msgspec.json.encode([self.config, PREPROCESSING]))
        for weights in self.state_dict().values():
            digest.update(weights.cpu().numpy().tobytes())
        return digest.hexdigest()


class _Timm(nn.Module):
    def __init__(self, config: BackboneConfig, pretrained: bool) -> None:
        import timm

        super().__init__()
        try:
            published = timm.models.get_pretrained_cfg(config.name, allow_unregistered=False)
            assert published is not None
            options: dict[str, Any] = {
                "features_only": True,
                "out_indices": config.stages or _BEST_STAGES.get(config.name, (-1,)),
            }
            if published.fixed_input_size:
                options["img_size"] = config.image_size
            model: Any = timm.create_model(config.name, pretrained, **options)
        except Exception as error:  # timm and the hub raise many kinds
            raise AtagError(
                f"The backbone {config.name!r} did not load: {error} Name a timm model. Its "
                "weights come once from huggingface.co; offline, copy them into HF_HOME."
            ) from error
        self.model = model.to(memory_format=torch.channels_last)
        self.channels = sum(model.feature_info.channels())
        self.mean = nn.Buffer(torch.tensor(published.mean)[:, None, None])
        self.deviation = nn.Buffer(torch.tensor(published.std)[:, None, None])

    def forward(self, pixels: Tensor) -> list[Tensor]:
        colour = (pixels - self.mean) / self.deviation
        stages = self.model(colour.contiguous(memory_format=torch.channels_last))
        return [
            functional.layer_norm(stage.movedim(1, -1), stage.shape[1:2]).movedim(-1, 1)
            for stage in stages
        ]


class _Filters(nn.Module):
    """Brightness, edges and blobs at three scales: their mean and extremes in each cell."""

    SCALES = (1.0, 2.0, 3.5)

    def __init__(self, grid: int) -> None:
        super().__init__()
        self.grid = grid
        y, x = torch.meshgrid(torch.arange(-9.0, 10), torch.arange(-9.0, 10), indexing="ij")
        kernels = []
        for scale in self.SCALES:
            u, v = x / scale, y / scale
            bell = torch.exp(-(u**2 + v**2) / 2)
            shapes = (torch.ones_like(u), u, v, 1 - u**2, 1 - v**2, 2 - u**2 - v**2)
            kernels += [shape * bell / bell.sum() for shape in shapes]
        self.kernels = nn.Buffer(torch.stack(kernels)[:, None])
        self.channels = 3 * len(kernels)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        responses = functional.conv2d(functional.pad(pixels, (9,) * 4, "replicate"), self.kernels)
        extremes = functional.adaptive_max_pool2d(torch.cat([responses, -responses], 1), self.grid)
        return [responses, extremes]
