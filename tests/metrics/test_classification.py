import numpy as np
import pytest

from atag.metrics.bootstrap import estimate
from atag.metrics.classification import calibration, pr_auc, ranking, roc_auc

sklearn = pytest.importorskip("sklearn.metrics")
AREAS = {"roc_auc": sklearn.roc_auc_score, "pr_auc": sklearn.average_precision_score}


def guesses(seed, decimals):
    generator = np.random.default_rng(seed)
    truth = generator.random((80, 6)) < 0.3
    scores = (0.3 * truth + 0.7 * generator.random(truth.shape)).round(decimals)
    return truth, scores.astype(np.float32)


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("area", [roc_auc, pr_auc])
def test_areas_equal_scikit_learns_with_and_without_ties(area, decimals):
    truth, scores = guesses(decimals, decimals)
    expected = [AREAS[area.__name__](truth, scores, average=kind) for kind in ("micro", "macro")]
    assert area(truth, scores) == pytest.approx(expected)


def test_a_draw_scores_as_the_resampled_studies_would():
    truth, scores = guesses(3, 1)
    drawn = np.random.default_rng(0).integers(80, size=80)
    weights = np.stack([np.ones(80), np.bincount(drawn, minlength=80)])
    areas = ranking("x", list("abcdef"), truth, scores).score(weights)
    for name, area in AREAS.items():
        for kind in ("micro", "macro"):
            expected = area(truth[drawn], scores[drawn], average=kind)
            assert areas[f"x.{name}.{kind}"][1] == pytest.approx(expected)


def test_macro_leaves_out_labels_with_one_class():
    truth, scores = guesses(4, 6)
    truth[:, 0], truth[:, 1] = False, True
    assert roc_auc(truth, scores).macro == roc_auc(truth[:, 2:], scores[:, 2:]).macro
    assert np.isnan(pr_auc(truth[:, :1], scores[:, :1])).all()
    assert np.isnan(roc_auc(truth[:, :0], scores[:, :0])).all()


def test_calibration_of_a_worked_example():
    truth = np.array([[True, False], [False, False], [True, True], [True, False]])
    probabilities = np.array([[1.0, 0.25]] * 4)
    scores = calibration("x", truth, probabilities).score(np.ones((1, 4)))
    assert scores["x.ece"] == pytest.approx(0.125)
    assert scores["x.brier"] == pytest.approx((1 + 0.75**2 + 3 * 0.25**2) / 8)


def test_the_interval_of_macro_pr_auc_is_not_dragged_up_by_rare_labels():
    generator = np.random.default_rng(0)
    truth = np.column_stack([generator.random((200, 20)) < 0.3, np.eye(200, 60, dtype=bool)])
    scores = generator.random(truth.shape) + truth * (np.arange(80) < 20)
    measure = ranking("x", list(map(str, range(80))), truth, scores)
    macro = estimate([[measure]], 200, 0)[0]["x.pr_auc.macro"]
    low, high = macro.interval
    assert 0.005 < macro.value - low < 0.06
    assert 0.005 < high - macro.value < 0.06
