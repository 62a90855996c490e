"""One score and interval from several runs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from atag.metrics.bootstrap import Interval, interval_of
from atag.metrics.measure import Floats

_SAMPLES = 20_000


class Pooled(NamedTuple):
    value: float
    interval: Interval | None


def pool(runs: Iterable[tuple[int | None, Floats]]) -> Pooled | None:
    """The mean over each fold's seeds, and then over folds. None if no run has the score.

    A run is its fold, and its score followed by that score on each resample of its test studies.
    Seeds of one fold share studies and resamples, so the mean of their draws keeps all of the
    noise of the test set, while that of several folds shrinks. The noise of training is added as a
    Student variable, since few runs estimate it.
    """
    by_fold = defaultdict(list)
    for fold, values in runs:
        if np.isfinite(values[0]):
            by_fold[fold].append(values)
    if not by_fold:
        return None
    folds = np.array([np.mean(seeds, axis=0) for seeds in by_fold.values()])
    value, draws = float(folds[:, 0].mean()), folds[:, 1:].mean(axis=0)
    if not len(draws := draws[np.isfinite(draws)]):
        return Pooled(value, None)

    if len(folds) > 1:  # folds differ by their test studies too, which the draws already show
        scores, counted = folds[:, 0], draws.var()
    else:
        scores, counted = np.array([run[0] for run in next(iter(by_fold.values()))]), 0.0
    if len(scores) > 1 and (variance := scores.var(ddof=1) / len(scores) - counted) > 0:
        student = np.random.default_rng(0).standard_t(len(scores) - 1, _SAMPLES)
        draws = np.resize(draws, _SAMPLES) + np.sqrt(variance) * student
    return Pooled(value, interval_of(value, draws))
