"""From a backbone's features to the visual features that encoders and decoders share."""

import torch
from torch import Tensor, nn

from atag.model.config import EncoderConfig
from atag.types import VIEWS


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
        mean = features.float().sum(0) / present.sum(0).clamp(min=1)[:, None, None]
        cells = (features - mean)[present].flatten(0, 1)
        deviation = cells.std(0).clamp(min=1e-3)
        cells = cells / deviation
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
        visual = (features - self.mean) @ self.directions
        kept: Tensor = self.dropout(present[..., None, None] * torch.ones_like(visual[:, :, :1]))
        return visual * kept


def views_present(features: Tensor) -> Tensor:
    """A missing view's features are zero."""
    return features[:, :, 0].detach().bool().any(-1)
