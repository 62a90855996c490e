"""The probabilities at which a finding may be denied, called probable, or stated.

All are measured on studies that the model did not learn from. Until then, nothing is denied and
nothing is stated flatly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.certainty import CLAIMS, GRADES

MAX_HIDDEN = 0.1
"""The share of true cases that a denial may hide."""
CONFIDENCE = 0.99
"""That a denial hides no more. It must outlast the step from the folds to the whole model."""
FRONTAL_CONFIDENCE = 0.9
"""A frontal alone shows less, and at the higher confidence would rule out next to nothing."""
MAX_DENIED_CHANCE = 0.1
"""However few cases it would hide, a finding that is likelier than this is not denied."""
MIN_CASES = 50
"""With fewer true cases, a denial's threshold would rest on the lowest one or two."""
MIN_CLEARED = 1 / 3
"""A finding that can be denied in fewer of the studies without it is not assessed at all."""
STATED_MARGIN = 0.03
"""A cut that just meets its claim on the studies that chose it falls short on new ones."""
MIN_STATEMENTS = 10
LIKELIER_THAN_NOT = 0.5
_Z = 1.2816  # for a one-sided 90% bound
_SLOPE_PENALTY = 10.0


class Answers(NamedTuple):
    """A model's probabilities for held-out studies with the same views, [studies, findings]."""

    probabilities: Tensor
    truth: Tensor
    known: Tensor
    """Where it is false, `truth` means nothing."""

    def take(self, rows: Tensor) -> "Answers":
        return Answers(*(part[rows] for part in self))


class Thresholds(nn.Module):
    """For the studies with one set of views. Each buffer has a probability for each finding."""

    def __init__(self, findings: int, confidence: float = CONFIDENCE) -> None:
        super().__init__()
        self.confidence = confidence
        self.denied_below = nn.Buffer(torch.zeros(findings))
        self.probable_from = nn.Buffer(torch.full((findings,), LIKELIER_THAN_NOT))
        self.stated_from = nn.Buffer(torch.full((findings,), math.inf))

    def fit_denials(self, answers: Answers, subgroups: Sequence[Answers] = ()) -> None:
        """A denial must be shown safe in `answers`, and in each subgroup that has enough cases."""
        limits = _denial_limits(answers, self.confidence).nan_to_num(0)
        for subgroup in subgroups:
            limits = limits.fmin(_denial_limits(subgroup, self.confidence))
        limits = limits.minimum(_Reliability.of(answers).reached_at(_logit(MAX_DENIED_CHANCE)))
        without = answers.known & ~answers.truth
        cleared = (without & (answers.probabilities < limits)).sum(0) / without.sum(0).clamp(min=1)
        self.denied_below.copy_(limits.clamp(max=LIKELIER_THAN_NOT) * (cleared >= MIN_CLEARED))

    def fit_grades(self, answers: Answers, *, with_margin: bool) -> None:
        """Each grade takes in as many findings as it can while it is true as often as it claims.

        `with_margin` holds the lower confidence bound to that claim, in place of the share itself.
        """
        reliability = _Reliability.of(answers)
        eligible = answers.known & (answers.probabilities >= LIKELIER_THAN_NOT)
        scores, order = reliability.log_odds(answers.probabilities)[eligible].sort(descending=True)
        truth, taken, cut = answers.truth[eligible][order], 0, math.inf
        was_seen = (answers.truth & answers.known).any(0)
        for grade, lowest in zip(GRADES, (self.stated_from, self.probable_from), strict=False):
            # Many sure findings must not carry a doubtful one along.
            claim = CLAIMS[grade][0]
            candidates = truth[taken : int((scores >= _logit(claim)).sum())]
            aim = claim + STATED_MARGIN * (grade == "stated" and not with_margin)
            if count := _longest_run(candidates, aim, _Z * with_margin):
                taken += count
                cut = float(scores[taken - 1])
            reached = reliability.reached_at(cut).clamp(min=LIKELIER_THAN_NOT)
            lowest.copy_(reached.where(was_seen & (taken > 0), math.inf))

    def withdraw_false_grades(self, answers: Answers) -> None:
        """Gives up a grade that is plainly less true than it claims at one of the hospitals."""
        for grade, lowest in zip(GRADES, (self.stated_from, self.probable_from), strict=False):
            truth = answers.truth[answers.known & (answers.probabilities >= lowest.cpu())]
            claim, count = CLAIMS[grade][0], len(truth)
            shortfall = claim * count - int(truth.sum())
            if count >= MIN_STATEMENTS and shortfall > _Z * math.sqrt(claim * (1 - claim) * count):
                lowest.fill_(math.inf)

    def demote(self, unreliable: Tensor) -> None:
        """What would be stated is probable, and the rest, with all of `unreliable`, possible."""
        self.probable_from.copy_(self.stated_from.masked_fill(unreliable, math.inf))
        self.stated_from.fill_(math.inf)


def cases_that_may_be_hidden(cases: int, confidence: float) -> int:
    """The largest k for which a threshold at the k-th lowest true case is safe, or 0.

    If the threshold hid more than MAX_HIDDEN of all true cases, fewer than k of the `cases` would
    lie in that lowest share: a binomial event, which is kept rarer than 1 - `confidence`.
    This is the Neyman-Pearson umbrella (Tong, Feng and Li 2018).
    """
    if cases < MIN_CASES:
        return 0
    binomial = torch.distributions.Binomial(cases, torch.tensor(MAX_HIDDEN, dtype=torch.float64))
    at_most = binomial.log_prob(torch.arange(cases, dtype=torch.float64)).exp().cumsum(0)
    return int((at_most <= 1 - confidence).sum())


def _denial_limits(answers: Answers, confidence: float) -> Tensor:
    """NaN for a finding with too few true cases."""
    limits = []
    for probabilities, truth, known in zip(*(part.T for part in answers), strict=True):
        cases = probabilities[truth & known]
        rank = cases_that_may_be_hidden(len(cases), confidence)
        limits.append(float(cases.kthvalue(rank).values) if rank else math.nan)
    return torch.tensor(limits)


def _longest_run(truth: Tensor, share: float, z: float) -> int:
    """How many of the first statements are true at `share` together, by a score test at `z`."""
    counts = torch.arange(1, len(truth) + 1)
    needed = share + z * (share * (1 - share) / counts).sqrt()
    holds = (truth.cumsum(0) / counts >= needed) & truth & (counts >= MIN_STATEMENTS)
    return int(counts[holds].max()) if holds.any() else 0


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


class _Reliability(NamedTuple):
    """For each finding, a line from the model's logit to the log-odds that it really is there.

    The same probability is worth more for an effusion than for an opacity.
    """

    slopes: Tensor
    shifts: Tensor

    def log_odds(self, probabilities: Tensor) -> Tensor:
        return self.slopes * probabilities.logit(1e-6) + self.shifts

    def reached_at(self, log_odds: float) -> Tensor:
        """The model's probabilities that are worth so much."""
        return ((log_odds - self.shifts) / self.slopes).sigmoid()

    @classmethod
    @torch.enable_grad()
    def of(cls, answers: Answers) -> "_Reliability":
        """A finding with few cases keeps near the line that all share."""
        logits = answers.probabilities.logit(1e-6)
        centre = logits.mean(0).nan_to_num(0)
        shared = torch.zeros(2, 1, requires_grad=True)
        own = torch.zeros(2, logits.shape[1], requires_grad=True)
        optimizer = torch.optim.LBFGS([shared, own], max_iter=40, line_search_fn="strong_wolfe")

        def line() -> tuple[Tensor, Tensor]:
            log_slopes, offsets = shared + own
            return log_slopes.exp(), offsets + centre * (1 - log_slopes.exp())

        def loss() -> Tensor:
            optimizer.zero_grad()
            slopes, shifts = line()
            total = functional.binary_cross_entropy_with_logits(
                slopes * logits + shifts,
                answers.truth.float(),
                answers.known.float(),
                reduction="sum",
            )
            total = total + _SLOPE_PENALTY * own[0].square().sum()
            total = total + own[1].square().sum() + shared.square().sum()
            total.backward()
            return total.detach()

        optimizer.step(loss)
        slopes, shifts = line()
        return cls(slopes.detach(), shifts.detach())
