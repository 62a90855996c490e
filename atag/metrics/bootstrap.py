"""Intervals and paired tests, from one seeded set of resamples that all systems share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from atag.metrics.measure import Floats, Measure, Scores

CONFIDENCE = 0.95
_Z = 1.959964  # the normal quantile for that confidence
_WEIGHTS_AT_ONCE = 1 << 19  # few enough to stay in the processor's cache
_NEGLIGIBLE = 1e-6  # BLEU and MIRQI add constants up to this size, to avoid dividing by zero

Interval = tuple[float, float]


@dataclass(frozen=True, slots=True, repr=False)
class Estimate:
    value: float
    draws: Floats
    measure: Measure
    trials: int = 0

    @property
    def interval(self) -> Interval | None:
        """A share is widened to Wilson's interval: no resample of 0 hits in 3 cases has a hit."""
        interval = interval_of(self.value, self.draws)
        if not (interval and self.trials):
            return interval
        low, high = _wilson(self.value, self.trials)
        return min(interval[0], low), max(interval[1], high)


@dataclass(frozen=True, slots=True)
class Difference:
    """A system's score minus the first system's, on the same reports."""

    value: float
    interval: Interval | None
    p: float | None
    """Two-sided, with no correction for the number of tests."""


def estimate(
    systems: Sequence[Sequence[Measure]], resamples: int, seed: int
) -> list[dict[str, Estimate]]:
    """Each system's scores, on all of its reports and on every resample of them."""
    measures = [(at, measure) for at, system in enumerate(systems) for measure in system]
    scores: list[list[Scores]] = [[] for _ in measures]
    # The products are small: on a busy machine, BLAS threads cost many times what they save.
    with threadpool_limits(1, "blas"):
        for size in {len(measure.rows) for _, measure in measures}:
            for weights in _weights(size, resamples, seed):
                for (_, measure), parts in zip(measures, scores, strict=True):
                    if len(measure.rows) == size:
                        parts.append(measure.score(weights))

    estimates: list[dict[str, Estimate]] = [{} for _ in systems]
    for (at, measure), parts in zip(measures, scores, strict=True):
        for key in parts[0]:
            values = np.concatenate([part[key] for part in parts])
            value, draws = values[0].item(), values[1:]
            if key in measure.leaning and np.isfinite(draws).any():
                draws = np.clip(draws - np.nanmedian(draws) + value, 0, 1)
            estimates[at][key] = Estimate(value, draws, measure, measure.trials.get(key, 0))
    return estimates


def difference(first: Estimate, other: Estimate) -> Difference:
    draws = other.draws - first.draws
    draws = draws[np.isfinite(draws)]
    value = other.value - first.value
    if not len(draws):
        return Difference(value, None, None)
    against = min((draws <= _NEGLIGIBLE).sum(), (draws >= -_NEGLIGIBLE).sum())
    # The bootstrap is overconfident when few reports differ. An exact test, which swaps the two
    # systems report by report, could not go below this floor.
    differing = int((first.measure.rows != other.measure.rows).any(axis=1).sum())
    p = max(2 * (against + 1) / (len(draws) + 1), 2.0 ** (1 - differing))
    return Difference(value, interval_of(value, draws), min(1.0, float(p)))


def interval_of(value: float, draws: Floats) -> Interval | None:
    """Percentiles, widened to hold `value`: a resample can lose a hit, but never gain one."""
    draws = draws[np.isfinite(draws)]
    if not len(draws):
        return None
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return min(float(low), value), max(float(high), value)


def _wilson(share: float, trials: int) -> Interval:
    prior = _Z**2 / trials
    spread = (prior * share * (1 - share) + prior**2 / 4) ** 0.5
    low, high = ((share + prior / 2 + side * spread) / (1 + prior) for side in (-1, 1))
    return max(0.0, low), min(1.0, high)


def _weights(size: int, resamples: int, seed: int) -> Iterator[Floats]:
    """The corpus as it is, then how often each resample draws each report."""
    yield np.ones((1, size))
    generator = np.random.default_rng(seed)
    at_once = max(1, _WEIGHTS_AT_ONCE // size)
    for done in range(0, resamples if size > 1 else 0, at_once):
        drawn = generator.integers(size, size=(min(at_once, resamples - done), size))
        weights = np.empty(drawn.shape)
        for row, draw in zip(weights, drawn, strict=True):
            row[:] = np.bincount(draw, minlength=size)
        yield weights
