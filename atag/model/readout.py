"""A second opinion on each abnormality: ridge regression on all positions of both views at once.

Attention finds a pattern wherever it lies. This knows what belongs at each place, and errs
differently, so the sum of the two ranks studies better than either.
"""

import torch
from torch import Tensor, nn

MAX_STUDIES = 4096
PENALTY = 4.0


class Readout(nn.Module):
    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.weights = nn.Buffer(torch.zeros(features, labels))

    @torch.no_grad()
    def fit(self, visual: Tensor, labels: Tensor, gain: float) -> None:
        """In closed form, from [studies, views, positions, width], which is centred."""
        flat = visual.flatten(1).float()
        kernel = flat @ flat.T
        kernel.diagonal().add_(PENALTY * kernel.diagonal().mean() + 1e-6)
        targets = (labels - labels.mean(0)) / labels.std(0, correction=0).clamp(min=1e-3)
        self.weights.copy_(gain * flat.T @ torch.linalg.solve(kernel, targets))

    def forward(self, visual: Tensor) -> Tensor:
        """What to add to the logits."""
        return visual.flatten(1).float() @ self.weights
