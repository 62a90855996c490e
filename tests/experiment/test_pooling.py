"""Intervals over folds and seeds, against a truth that is known."""

import numpy as np
import pytest

from atag.experiment.pooling import pool
from atag.metrics.bootstrap import interval_of

STUDIES = 100
WEIGHTS = np.vstack(
    [np.ones(STUDIES), np.random.default_rng(0).multinomial(STUDIES, [0.01] * STUDIES, 400)]
)


def runs(generator, folds, seeds, training_noise):
    """The true score is 0, and a test set alone misses it by 0.1."""
    for fold in range(folds):
        studies = generator.normal(size=STUDIES)
        for _ in range(seeds):
            yield fold, WEIGHTS @ studies / STUDIES + training_noise * generator.normal()


@pytest.mark.parametrize(
    ("folds", "seeds", "noise"), [(1, 1, 0), (1, 5, 0), (1, 3, 0.3), (5, 1, 0.3), (5, 3, 0.1)]
)
def test_the_interval_holds_the_truth_about_95_times_in_100(folds, seeds, noise):
    generator = np.random.default_rng(1)
    intervals = [pool(runs(generator, folds, seeds, noise)).interval for _ in range(400)]
    assert 0.92 < np.mean([low < 0 < high for low, high in intervals]) < 0.99


def test_one_run_keeps_its_own_interval_and_like_seeds_do_not_narrow_it():
    ((_, values),) = runs(np.random.default_rng(2), 1, 1, 0)
    expected = interval_of(values[0], values[1:])
    assert pool([(None, values)]) == (values[0], expected)
    assert pool([(0, values)] * 4).interval == pytest.approx(expected)


def test_each_fold_weighs_the_same_and_undefined_scores_are_left_out():
    scores = [(0, 0.1), (0, 0.3), (1, 0.6), (2, np.nan)]
    assert pool((fold, np.array([score])) for fold, score in scores) == (pytest.approx(0.4), None)
    assert pool([(0, np.array([np.nan]))]) is None
