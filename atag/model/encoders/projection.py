"""From a backbone's features to the visual features that encoders and decoders share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.types import VIEWS

MAX_CELLS = 65_536
"""The principal components are taken from at most this many positions."""
_AT_ONCE = 8  # images, which stay in a CPU's cache


class VisualFeatures(nn.Module):
    """Each position's difference from the average study, along the principal components.

    The projection is fixed, since a learned one overfits a few thousand studies.
    """

    def __init__(self, positions: int, channels: int, config: EncoderConfig) -> None:
        super().__init__()
        self.view_dropout = config.view_dropout
        self.dropout = nn.Dropout(config.dropout)
        self.mean = nn.Buffer(torch.zeros(len(VIEWS), positions, channels))
        self.known_views = nn.Buffer(torch.ones(len(VIEWS), dtype=torch.bool))
        self.directions = nn.Buffer(torch.eye(channels, config.width))

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """Take the means and principal components of a sample of training studies."""
        present = views_present(features)
        mean = sum(part.float().sum(0) for part in features.split(_AT_ONCE))
        mean = mean / present.sum(0).clamp(min=1)[:, None, None]
        step = -(-features[..., 0].numel() // MAX_CELLS)
        cells = (features[::step] - mean)[present[::step]].flatten(0, 1)
        deviation = cells.std(0).clamp(min=1e-3)
        cells /= deviation
        variances, directions = torch.linalg.eigh(cells.T @ cells / len(cells))
        kept = variances.argsort(descending=True)[: self.directions.shape[1]]
        # Partial whitening: divide by the root of each deviation, so as not to amplify noise.
        spreads = variances[kept].clamp(min=1e-2).sqrt()
        scaled = directions[:, kept] / (spreads * spreads.mean()).sqrt()
        self.known_views.copy_(present.any(0))
        self.mean.copy_(mean)
        self.directions[:, : len(kept)] = (scaled / deviation[:, None]).to(self.directions)

    def forward(self, features: Tensor) -> Tensor:
        """[studies, views, positions, channels] to [studies, views, positions, width]."""
        present = views_present(features) & self.known_views
        if self.training:
            hidden = torch.rand(present.shape, device=present.device) < self.view_dropout / 2
            present = present & ~(hidden & (present & ~hidden).any(1, keepdim=True))
        visual = self.mean.new_zeros(*features.shape[:3], self.directions.shape[1])
        directions = self.directions.T.contiguous()
        for view, mean in enumerate(self.mean):
            rows = present[:, view].nonzero()[:, 0]
            for part in (
                rows.split(_AT_ONCE if features.is_cpu else len(features)) if len(rows) else ()
            ):
                centred = features[part, view].float().sub_(mean)
                visual[part, view] = functional.linear(centred, directions).float()
        kept: Tensor = self.dropout(torch.ones_like(visual[:, :, :1]))
        return visual * kept


def pooled(visual: Tensor, grid: int) -> Tensor:
    """[..., positions, width] on a square grid, averaged over the cells of a coarser one."""
    side = math.isqrt(visual.shape[-2])
    if side <= grid:
        return visual
    maps = visual.flatten(0, -3).unflatten(1, (side, side)).movedim(-1, 1)
    cells = functional.adaptive_avg_pool2d(maps, grid).flatten(2).mT
    return cells.reshape(*visual.shape[:-2], *cells.shape[1:])


def views_present(features: Tensor) -> Tensor:
    """A missing view's features are zero."""
    return features[:, :, 0].detach().bool().any(-1)
