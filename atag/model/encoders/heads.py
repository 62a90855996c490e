"""What follows the encoder: a ridge head, and calibration from logits to probabilities."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.encoders.projection import pooled
from atag.types import VIEWS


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
    """Whether its dataset is one that is calibrated on: by default, one with reports."""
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

    def fit(
        self, logits: Tensor, truth: Tensor, prior: Tensor, counted: Tensor | None = None
    ) -> None:
        """Takes validation's logits and labels, of which only the `counted` cells may matter.

        `prior` is each label's log-odds in training.
        """
        log_slope, shift = _fit_logistic(
            lambda fitted: fitted[0].exp() * logits.float() + fitted[1] + prior,
            torch.ones(2, device=logits.device),
            truth,
            counted,
        )
        self.slope.copy_(log_slope.exp())
        self.shifts.copy_(shift + prior)


class LabelCalibration(nn.Module):
    """A slope and a shift of each label's own log-odds. At first it changes nothing."""

    PENALTIES = (10.0, 1.0)
    """Of the log slope and the shift. They keep a label with few cases near where it was."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.slopes = nn.Buffer(torch.ones(labels))
        self.shifts = nn.Buffer(torch.zeros(labels))

    def forward(self, probabilities: Tensor) -> Tensor:
        return (self.slopes * probabilities.logit(1e-7) + self.shifts).sigmoid()

    def refit(
        self, probabilities: Tensor, truth: Tensor, counted: Tensor, others: Tensor | None = None
    ) -> "LabelCalibration":
        """Correct it by held-out outputs of its own. Returns the correction alone, on the CPU.

        `others` is [datasets, studies, labels]: further known cells, which tell of the slopes.
        Each such dataset has shifts of its own, so its frequencies count for nothing.
        """
        logits = probabilities.logit(1e-7)
        others = counted[None][:0] if others is None else others
        pivots = (logits * counted).sum(0) / counted.sum(0).clamp(min=1)

        def calibrated(fitted: Tensor) -> Tensor:
            offsets = (fitted[2:, None] * others).sum(0)
            return fitted[0].exp() * (logits - pivots) + pivots + fitted[1] + offsets

        penalties = torch.tensor([*self.PENALTIES, *[0.01] * len(others)])
        log_slopes, shifts, *_ = _fit_logistic(
            calibrated, penalties[:, None].expand(-1, len(pivots)), truth, counted | others.any(0)
        )
        change = LabelCalibration(len(pivots))
        change.slopes.copy_(log_slopes.exp())
        change.shifts.copy_(shifts + pivots * (1 - change.slopes))
        slopes = change.slopes.to(self.slopes)
        self.slopes.mul_(slopes)
        self.shifts.mul_(slopes).add_(change.shifts.to(self.shifts))
        return change


def _fit_logistic(
    logits_of: Callable[[Tensor], Tensor], penalties: Tensor, truth: Tensor, counted: Tensor | None
) -> Tensor:
    weights = None if counted is None else counted.float()
    return minimised(
        lambda fitted: functional.binary_cross_entropy_with_logits(
            logits_of(fitted), truth.float(), weights, reduction="sum"
        ),
        penalties,
    )


@torch.enable_grad()
def minimised(loss_of: Callable[[Tensor], Tensor], penalties: Tensor) -> Tensor:
    """The parameters, shaped as `penalties`, that fit best. Penalties keep them finite."""
    fitted = torch.zeros(penalties.shape, device=penalties.device, requires_grad=True)
    optimizer = torch.optim.LBFGS([fitted], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = loss_of(fitted) + (penalties * fitted.square()).sum()
        total.backward()
        return total.detach()

    optimizer.step(loss)
    return fitted.detach()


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


MAX_STUDIES = 6144
PENALTY = 4.0


class RidgeHead(nn.Module):
    """Ridge regression for each abnormality, on all positions of both views at once.

    Attention finds a pattern wherever it lies. This knows what belongs at each place, and errs
    differently, so the sum of the two ranks studies better than either.
    """

    def __init__(self, grid: int, width: int, labels: int) -> None:
        super().__init__()
        self.grid = grid
        self.weights = nn.Buffer(torch.zeros(len(VIEWS) * grid**2 * width, labels))
        self.bias = nn.Buffer(torch.zeros(labels))

    def flatten(self, visual: Tensor) -> Tensor:
        return pooled(visual, self.grid).flatten(1).float()

    @torch.no_grad()
    def fit(
        self, flat: Tensor, labels: Tensor, known: Tensor, datasets: Tensor, gain: float
    ) -> None:
        """In closed form. Each dataset is centred on its own mean, which hides the hospital."""
        centre, targets, covered = (
            flat[datasets == datasets.min()].mean(0),
            labels.clone(),
            known.clone(),
        )
        for dataset in datasets.unique():
            own = datasets == dataset
            flat[own] -= flat[own].mean(0)
            targets[own] -= labels[own].sum(0) / known[own].sum(0).clamp(min=1)
            covered[own] = known[own].any(0)
        targets *= known
        targets /= (targets.square().sum(0) / known.sum(0).clamp(min=1)).sqrt().clamp(min=1e-3)
        kernel = functional.linear(flat, flat)
        kernel.diagonal().add_(PENALTY * kernel.diagonal().mean() + 1e-6)
        duals = torch.zeros_like(targets)
        for rows in covered.T.unique(dim=0):  # labels of the same datasets are solved together
            columns = (rows == covered.T).all(1)
            solved = torch.linalg.solve(kernel[rows][:, rows], targets[rows][:, columns])
            duals[rows[:, None] & columns] = solved.flatten()
        self.weights.copy_(gain * flat.T @ duals)
        self.bias.copy_(-centre @ self.weights)

    def forward(self, visual: Tensor) -> Tensor:
        """What to add to the logits."""
        return self.flatten(visual) @ self.weights + self.bias


class Propagation(nn.Module):
    """Passes predictions along the graph's edges, so that a rare abnormality borrows evidence.

    An edge weighs by the odds ratio of its ends, and one that has none still counts a little.
    """

    RARE = 15
    """With this many training cases, an abnormality follows its neighbours at half the gain."""
    EDGE_WEIGHT = 0.2

    def __init__(self, adjacency: Tensor, gain: float) -> None:
        super().__init__()
        self.edges, self.gain = adjacency.clone().fill_diagonal_(False), gain
        self.weights = nn.Buffer(torch.zeros(adjacency.shape))
        self.centre = nn.Buffer(torch.zeros(len(adjacency)))

    def fit(self, truth: Tensor, known: Tensor, logits: Tensor, counted: Tensor) -> None:
        """From the training labels, and validation's logits, on the CPU."""
        has, lacks = truth.float(), (known & ~truth).float()
        both, one, neither = has.T @ has, has.T @ lacks + 0.5, lacks.T @ lacks + 0.5
        log_ratios = ((both + 0.5) * neither / (one * one.T)).log()
        weights = self.edges * (self.EDGE_WEIGHT + log_ratios.clamp(min=0) * both / (both + 3))
        gains = self.gain * self.RARE / (self.RARE + has.sum(0))
        self.weights.copy_(gains[:, None] * functional.normalize(weights, p=1))
        self.centre.copy_((logits * counted).sum(0) / counted.sum(0).clamp(min=1))

    def forward(self, logits: Tensor) -> Tensor:
        return logits + (logits - self.centre) @ self.weights.T
