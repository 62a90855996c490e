"""Out-of-distribution detection: how far an image's features lie from the training images'."""

import math

import torch
from torch import Tensor, nn

from atag.types import VIEWS

MIN_IMAGES = 200


class OODDetector(nn.Module):
    """Keeps each view's mean features and one distance."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.means = nn.Buffer(torch.zeros(len(VIEWS), channels))
        self.limit = nn.Buffer(torch.tensor(math.inf))

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """From [studies, views, positions, channels], which are zero for a missing view."""
        summaries = _summary(features).to(self.means)
        present = summaries.any(-1)
        if present.sum() < MIN_IMAGES:
            return
        self.means.copy_(summaries.sum(0) / present.sum(0).clamp(min=1)[:, None])
        distances = torch.cdist(summaries[present], self.means).amin(1)
        usual, rare = distances.median(), distances.quantile(0.99)
        # Far beyond any training image, to leave room for other hospitals' machines.
        self.limit.copy_(torch.maximum(2.3 * usual, usual + 2.2 * (rare - usual)))

    @property
    def fitted(self) -> bool:
        return bool(self.limit.isfinite())

    def forward(self, features: Tensor) -> Tensor:
        """[images, positions, channels] to [images, views]: distances, of which 1 is the limit."""
        return torch.cdist(_summary(features).to(self.means), self.means) / self.limit


def _summary(features: Tensor) -> Tensor:
    """The mean over the grid without its rim, where borders and labels lie."""
    side = math.isqrt(features.shape[-2])
    inner = slice(side // 8, side - side // 8)
    grid: Tensor = features.unflatten(-2, (side, side))[..., inner, inner, :]
    return grid.mean((-3, -2), dtype=torch.float32)
