"""From the encoder's logits to probabilities, and to a threshold on them."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Calibration(nn.Module):
    """Equation 5's weights make every label look as common as its absence. This undoes that.

    Each label gets back its training odds; one slope and one shift, for all, fit validation.
    """

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.slope = nn.Buffer(torch.ones(()))
        self.shifts = nn.Buffer(torch.zeros(labels))
        self.threshold = nn.Buffer(torch.tensor(0.5))

    def forward(self, logits: Tensor) -> Tensor:
        return (self.slope * logits.float() + self.shifts).sigmoid()

    def fit(self, logits: Tensor, truth: Tensor, positive_weights: Tensor) -> None:
        """Takes validation's logits and labels. The threshold gives their best micro F1."""
        if not truth.any():
            return
        odds = -positive_weights.log()
        fitted = torch.zeros(2, device=logits.device, requires_grad=True)  # log slope, shift
        optimizer = torch.optim.LBFGS([fitted], line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            calibrated = fitted[0].exp() * logits.float() + fitted[1] + odds
            total = functional.binary_cross_entropy_with_logits(
                calibrated, truth.float(), reduction="sum"
            )
            total = total + fitted.square().sum()  # keeps a split that separates fully finite
            total.backward()
            return total.detach()

        optimizer.step(loss)
        self.slope.copy_(fitted[0].detach().exp())
        self.shifts.copy_(fitted[1].detach() + odds)

        ranked, order = self(logits).flatten().sort(descending=True)
        hits = truth.flatten()[order].cumsum(0)
        claimed = torch.arange(1, len(hits) + 1, device=hits.device)
        self.threshold.copy_(ranked[(hits / (claimed + hits[-1])).argmax()])
