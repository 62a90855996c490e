"""How well probabilities rank and are calibrated. Matrices are studies by labels.

Micro pools every cell. Macro is the mean over the labels that have both a positive and a negative
study. PR-AUC is average precision, with no interpolation. An undefined area is NaN.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.metrics.measure import Flags, Floats, Measure, Scores, pooled, ratio, under

Probabilities = NDArray[np.floating[Any]]

CALIBRATION_BINS = 10
CURVE_POINTS = 101
_CELLS_AT_ONCE = 1 << 22


class Area(NamedTuple):
    micro: float
    macro: float


def roc_auc(truth: Flags, scores: Probabilities) -> Area:
    return _area("roc_auc", truth, scores)


def pr_auc(truth: Flags, scores: Probabilities) -> Area:
    return _area("pr_auc", truth, scores)


def _area(name: str, truth: Flags, scores: Probabilities) -> Area:
    areas = _averaged_areas(np.asarray(truth, bool), scores, np.ones((1, len(truth))))
    return Area(areas[f"{name}.micro"].item(), areas[f"{name}.macro"].item())


def _steps(truth: Flags, scores: Probabilities, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of positives and of negatives on each step of the ranking, best step first.

    A step is a score that some positive has, or the whole stretch between two such scores.
    """
    order = np.argsort(-scores, axis=None)
    ranked, positive = -scores.ravel()[order], truth.ravel()[order]
    studies = order // truth.shape[1]
    levels = ranked[positive]
    edges = np.r_[0, ranked.searchsorted(levels, "left"), ranked.searchsorted(levels, "right")]
    starts = np.unique(edges[edges < len(ranked)])

    counts = weights.astype(np.float32)  # small whole numbers, and half the memory to move
    at_once = max(1, _CELLS_AT_ONCE // len(ranked))
    cells = np.vstack(
        [
            np.add.reduceat(counts[first : first + at_once].take(studies, axis=1), starts, axis=1)
            for first in range(0, len(counts), at_once)
        ]
    )
    steps, firsts = np.unique(starts.searchsorted(ranked.searchsorted(levels)), return_index=True)
    positives = np.zeros(cells.shape)
    positives[:, steps] = np.add.reduceat(weights.take(studies[positive], axis=1), firsts, axis=1)
    return positives, cells - positives


def _areas(truth: Flags, scores: Probabilities, weights: Floats) -> Floats:
    """ROC-AUC and PR-AUC of all cells together, as 2 by draws."""
    if truth.all() or not truth.any():
        return np.full((2, len(weights)), np.nan)
    positives, negatives = _steps(truth, scores, weights)
    found, alarms = positives.cumsum(1), negatives.cumsum(1)
    pairs = found[:, -1] * alarms[:, -1]
    roc = ratio((negatives * (found - positives / 2)).sum(1), pairs)
    precision = ratio((positives * ratio(found, found + alarms, 0)).sum(1), found[:, -1])
    return np.stack([roc, np.where(pairs > 0, precision, np.nan)])


def _label_areas(truth: Flags, scores: Probabilities, weights: Floats) -> Floats:
    """Labels by 2 by draws."""
    areas = [_areas(truth[:, [at]], scores[:, [at]], weights) for at in range(truth.shape[1])]
    return np.reshape(areas, (-1, 2, len(weights)))


def _averaged_areas(truth: Flags, scores: Probabilities, weights: Floats) -> Scores:
    micro = _areas(truth, scores, weights)
    labels = _label_areas(truth, scores, weights)
    macro = ratio(np.nansum(labels, axis=0), np.isfinite(labels).sum(axis=0))
    return {
        "roc_auc.micro": micro[0],
        "roc_auc.macro": macro[0],
        "pr_auc.micro": micro[1],
        "pr_auc.macro": macro[1],
    }


def _curves(truth: Flags, scores: Probabilities) -> dict[str, list[list[float]]]:
    """The micro ROC and precision-recall curves, thinned to a drawable number of points."""
    if truth.all() or not truth.any():
        return {"roc": [], "precision_recall": []}
    found, alarms = (step[0].cumsum() for step in _steps(truth, scores, np.ones((1, len(truth)))))
    recall, fallout, precision = found / found[-1], alarms / alarms[-1], found / (found + alarms)
    kept = np.unique(np.linspace(0, len(found) - 1, CURVE_POINTS).astype(int))
    return {
        "roc": [[0.0, 0.0], *np.column_stack([fallout, recall])[kept].tolist()],
        "precision_recall": np.column_stack([recall, precision])[kept].tolist(),
    }


def ranking(key: str, names: list[str], truth: Flags, scores: Probabilities) -> Measure:
    """Both areas under both averages, with each label's own and the curves as details."""
    areas = _label_areas(truth, scores, np.ones((1, len(truth))))[..., 0]
    details = {
        f"{key}.labels_in_macro": int(np.isfinite(areas[:, 0]).sum()),
        f"{key}.roc_auc.labels": dict(zip(names, areas[:, 0].tolist(), strict=True)),
        f"{key}.pr_auc.labels": dict(zip(names, areas[:, 1].tolist(), strict=True)),
        **{f"{key}.curves.{name}": points for name, points in _curves(truth, scores).items()},
    }
    return Measure(
        scores,
        lambda weights: under(key, _averaged_areas(truth, scores, weights)),
        details,
        leaning=[f"{key}.pr_auc.macro"],  # resamples lose the rarest labels, which score lowest
    )


def calibration(key: str, truth: Flags, probabilities: Probabilities) -> Measure:
    """Expected calibration error over bins of equal width, and the Brier score, of all cells."""
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    slots = (bins + CALIBRATION_BINS * np.arange(len(truth))[:, None]).ravel()

    def binned(values: NDArray[Any]) -> Floats:
        totals = np.bincount(slots, values.ravel(), len(truth) * CALIBRATION_BINS)
        return totals.astype(np.float64).reshape(len(truth), CALIBRATION_BINS)

    def finish(totals: Floats) -> Scores:
        return {
            f"{key}.ece": ratio(np.abs(totals[:, 1:]).sum(1), truth.size),
            f"{key}.brier": ratio(totals[:, 0], truth.size),
        }

    errors = probabilities.astype(np.float64) - truth
    cells, said, seen = (binned(part).sum(0) for part in (np.ones_like(bins), probabilities, truth))
    curve = np.column_stack([ratio(said, cells), ratio(seen, cells)])[cells > 0]
    rows = np.column_stack([(errors**2).sum(1), binned(errors)])
    measure = pooled(rows, finish, details={f"{key}.reliability": curve.tolist()})
    return replace(measure, leaning=[f"{key}.ece"])  # noise only adds to an absolute error
