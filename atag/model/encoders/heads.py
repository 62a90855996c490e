"""What follows the encoder: a ridge head, and calibration from logits to probabilities."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class HeldOut(NamedTuple):
    """Answers for N studies that the answering model did not learn from, to set thresholds by.

    They are validation's, and those of cross-validation on the training studies.
    """

    rows: Tensor
    """[N]: each study's row in the snapshot."""
    abnormalities: Tensor
    """[N, abnormalities]: calibrated probabilities."""
    frontal_only: Tensor
    """The same with the lateral view hidden. NaN for a study without a frontal view."""
    views: Tensor
    """[N, views]: which were read."""
    truth: Tensor
    in_text: Tensor
    """What the report asserts or suspects."""
    known: Tensor
    """Where it is false, `truth` means nothing."""
    in_validation: Tensor
    has_report: Tensor
    datasets: list[str]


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

    @torch.enable_grad()
    def fit(
        self, logits: Tensor, truth: Tensor, prior: Tensor, counted: Tensor | None = None
    ) -> None:
        """Takes validation's logits and labels, of which only the `counted` cells may matter.

        `prior` is each label's log-odds in training.
        """
        fitted = torch.zeros(2, device=logits.device, requires_grad=True)  # log slope, shift
        optimizer = torch.optim.LBFGS([fitted], line_search_fn="strong_wolfe")
        weights = None if counted is None else counted.float()

        def loss() -> Tensor:
            optimizer.zero_grad()
            calibrated = fitted[0].exp() * logits.float() + fitted[1] + prior
            total = functional.binary_cross_entropy_with_logits(
                calibrated, truth.float(), weights, reduction="sum"
            )
            total = total + fitted.square().sum()  # keeps a split that separates fully finite
            total.backward()
            return total.detach()

        optimizer.step(loss)
        self.slope.copy_(fitted[0].detach().exp())
        self.shifts.copy_(fitted[1].detach() + prior)


def log_odds(positives: Tensor, studies: Tensor | int) -> Tensor:
    return ((positives + 0.5) / (studies - positives + 0.5).clamp(min=0.5)).log()


def best_threshold(probabilities: Tensor, truth: Tensor) -> Tensor:
    """For micro F1. Of calibrated probabilities it is half the best F1 (Lipton et al. 2014),
    which a small validation split estimates far more steadily than where that best lies.
    """
    if not truth.any():
        return torch.tensor(0.5)
    hits = truth.flatten()[probabilities.flatten().argsort(descending=True)].cumsum(0)
    claimed = torch.arange(1, len(hits) + 1, device=hits.device)
    return (hits / (claimed + hits[-1])).max()


MAX_STUDIES = 4096
PENALTY = 4.0


class RidgeHead(nn.Module):
    """Ridge regression for each abnormality, on all positions of both views at once.

    Attention finds a pattern wherever it lies. This knows what belongs at each place, and errs
    differently, so the sum of the two ranks studies better than either.
    """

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
