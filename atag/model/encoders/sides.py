"""From a finding's map to the probability that it is on the left, on the right or on both sides."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.encoders.detector import SIDES, leaning
from atag.model.encoders.heads import minimised

MIN_SIDES = 30
"""Held-out findings whose side is known. With fewer, nothing is fitted."""


class SideCalibration(nn.Module):
    """A multinomial regression on how far the map leans, and on how likely the finding is.

    Each abnormality also has its habit: a pacemaker is mostly on the left, an effusion often on
    both sides. Until it is fitted, all three answers are as likely, so no side is ever given.
    """

    def __init__(self, abnormalities: int) -> None:
        super().__init__()
        # The three gains, the bias that all share, and then each abnormality's own.
        self.weights = nn.Buffer(torch.zeros(2 + abnormalities, len(SIDES)))

    def forward(self, maps: Tensor, probabilities: Tensor) -> Tensor:
        """From weights of positions, [studies, A, P], and [studies, A], to [studies, A, SIDES]."""
        return _logits(self.weights, leaning(maps), probabilities).softmax(-1)

    def fit(self, leans: Tensor, probabilities: Tensor, sides: Tensor, counted: Tensor) -> None:
        """All are [studies, A], and held out. `sides` are places in SIDES."""

        def loss(weights: Tensor) -> Tensor:
            logits = _logits(weights, leans, probabilities)[counted]
            return functional.cross_entropy(logits, sides[counted].long(), reduction="sum")

        if counted.sum() >= MIN_SIDES:
            penalties = torch.ones(self.weights.shape)
            penalties[:2] = 0.1
            self.weights.copy_(minimised(loss, penalties))


def _logits(weights: Tensor, leans: Tensor, probabilities: Tensor) -> Tensor:
    one_side, evenness, extent = weights[0]
    both = evenness * leans.abs() + extent * probabilities
    return torch.stack([one_side * leans, -one_side * leans, both], -1) + weights[1] + weights[2:]
