"""How well probabilities rank and are calibrated. Matrices are studies by labels.

Micro pools every cell. Macro is the mean over the labels that have both a positive and a negative
study. PR-AUC is average precision, with no interpolation. An undefined area is NaN.
Cells that are not `known` count for nothing.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.metrics.measure import (
    Flags,
    Floats,
    Indices,
    Measure,
    Scores,
    key_part,
    pooled,
    ratio,
    under,
)

Probabilities = NDArray[np.floating[Any]]

CALIBRATION_BINS = 10
CURVE_POINTS = 101
_AREAS = ("roc_auc", "pr_auc")
_CELLS_AT_ONCE = 1 << 22


class Area(NamedTuple):
    micro: float
    macro: float


class _Cells(NamedTuple):
    """The known cells of some labels, flat."""

    truth: Flags
    scores: Probabilities
    studies: Indices

    @classmethod
    def of(cls, truth: Flags, scores: Probabilities, known: Flags) -> "_Cells":
        return cls(truth[known], scores[known], np.nonzero(known)[0])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.truth.any() and not self.truth.all())


def roc_auc(truth: Flags, scores: Probabilities, known: Flags | None = None) -> Area:
    return _area("roc_auc", truth, scores, known)


def pr_auc(truth: Flags, scores: Probabilities, known: Flags | None = None) -> Area:
    return _area("pr_auc", truth, scores, known)


def _area(name: str, truth: Flags, scores: Probabilities, known: Flags | None) -> Area:
    areas, _ = _Ranking(truth, scores, known).areas(np.ones((1, len(truth))))
    return Area(areas[f"{name}.micro"].item(), areas[f"{name}.macro"].item())


class _Ranking:
    def __init__(self, truth: Flags, scores: Probabilities, known: Flags | None) -> None:
        truth = np.asarray(truth, bool)
        known = np.ones_like(truth) if known is None else np.asarray(known, bool)
        self.pooled = _Cells.of(truth, scores, known)
        self.labels = list(map(_Cells.of, truth.T, scores.T, known.T))

    def areas(self, weights: Floats) -> tuple[Scores, Floats]:
        """Both areas under both averages, and each label's as labels by 2 by draws."""
        micro = _areas(self.pooled, weights)
        each = np.reshape([_areas(cells, weights) for cells in self.labels], (-1, 2, len(weights)))
        macro = ratio(np.nansum(each, axis=0), np.isfinite(each).sum(axis=0))
        averages = {"micro": micro, "macro": macro}
        return {
            f"{area}.{average}": values[at]
            for at, area in enumerate(_AREAS)
            for average, values in averages.items()
        }, each


def _steps(cells: _Cells, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of positives and of negatives on each step of the ranking, best step first.

    A step is a score that some positive has, or the whole stretch between two such scores.
    """
    order = np.argsort(-cells.scores)
    ranked, positive, studies = -cells.scores[order], cells.truth[order], cells.studies[order]
    levels = ranked[positive]
    edges = np.r_[0, ranked.searchsorted(levels, "left"), ranked.searchsorted(levels, "right")]
    starts = np.unique(edges[edges < len(ranked)])

    counts = weights.astype(np.float32)  # small whole numbers, and half the memory to move
    at_once = max(1, _CELLS_AT_ONCE // len(ranked))
    totals = np.vstack(
        [
            np.add.reduceat(counts[first : first + at_once].take(studies, axis=1), starts, axis=1)
            for first in range(0, len(counts), at_once)
        ]
    )
    steps, firsts = np.unique(starts.searchsorted(ranked.searchsorted(levels)), return_index=True)
    positives = np.zeros(totals.shape)
    positives[:, steps] = np.add.reduceat(weights.take(studies[positive], axis=1), firsts, axis=1)
    return positives, totals - positives


def _areas(cells: _Cells, weights: Floats) -> Floats:
    """ROC-AUC and PR-AUC of all cells together, as 2 by draws."""
    if not cells.has_both_classes:
        return np.full((2, len(weights)), np.nan)
    positives, negatives = _steps(cells, weights)
    found, alarms = positives.cumsum(1), negatives.cumsum(1)
    pairs = found[:, -1] * alarms[:, -1]
    roc = ratio((negatives * (found - positives / 2)).sum(1), pairs)
    precision = ratio((positives * ratio(found, found + alarms, 0)).sum(1), found[:, -1])
    return np.stack([roc, np.where(pairs > 0, precision, np.nan)])


def _curves(cells: _Cells, studies: int) -> dict[str, list[list[float]]]:
    """The micro ROC and precision-recall curves, thinned to a drawable number of points."""
    if not cells.has_both_classes:
        return {"roc": [], "precision_recall": []}
    found, alarms = (step[0].cumsum() for step in _steps(cells, np.ones((1, studies))))
    recall, fallout, precision = found / found[-1], alarms / alarms[-1], found / (found + alarms)
    kept = np.unique(np.linspace(0, len(found) - 1, CURVE_POINTS).astype(int))
    return {
        "roc": [[0.0, 0.0], *np.column_stack([fallout, recall])[kept].tolist()],
        "precision_recall": np.column_stack([recall, precision])[kept].tolist(),
    }


def ranking(
    key: str, names: list[str], truth: Flags, scores: Probabilities, known: Flags | None = None
) -> Measure:
    """Both areas, under both averages and for each label, with the curves as details.

    Attributes (named `abnormality/attribute`) are many and rare, so their own get no interval.
    """
    ranked = _Ranking(truth, scores, known)

    def own_areas(each: Floats, attributes: bool) -> Scores:
        return {
            f"{key}.{area}.labels.{key_part(name)}": values[at]
            for at, area in enumerate(_AREAS)
            for name, values in zip(names, each, strict=True)
            if ("/" in name) == attributes
        }

    def score(weights: Floats) -> Scores:
        averages, each = ranked.areas(weights)
        return under(key, averages) | own_areas(each, attributes=False)

    _, each = ranked.areas(np.ones((1, len(truth))))
    curves = _curves(ranked.pooled, len(truth))
    details = {
        f"{key}.labels_in_macro": int(np.isfinite(each[:, 0]).sum()),
        **{name: values.item() for name, values in own_areas(each, attributes=True).items()},
        **{f"{key}.curves.{name}": points for name, points in curves.items()},
    }
    # Resamples lose the rarest labels, which score lowest.
    return Measure(scores, score, details, leaning=[f"{key}.pr_auc.macro"])


def calibration(
    key: str, truth: Flags, probabilities: Probabilities, known: Flags | None = None
) -> Measure:
    """Expected calibration error over bins of equal width, and the Brier score, of all cells."""
    known = np.ones_like(truth) if known is None else known
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    slots = (bins + CALIBRATION_BINS * np.arange(len(truth))[:, None])[known]

    def binned(values: NDArray[Any]) -> Floats:
        totals = np.bincount(slots, values[known], len(truth) * CALIBRATION_BINS)
        return totals.astype(np.float64).reshape(len(truth), CALIBRATION_BINS)

    def finish(totals: Floats) -> Scores:
        return {
            f"{key}.ece": ratio(np.abs(totals[:, 2:]).sum(1), totals[:, 0]),
            f"{key}.brier": ratio(totals[:, 1], totals[:, 0]),
        }

    errors = probabilities.astype(np.float64) - truth
    cells, said, seen = (binned(part).sum(0) for part in (known, probabilities, truth))
    curve = np.column_stack([ratio(said, cells), ratio(seen, cells)])[cells > 0]
    rows = np.column_stack([known.sum(1), (errors**2).sum(1, where=known), binned(errors)])
    measure = pooled(rows, finish, details={f"{key}.reliability": curve.tolist()})
    return replace(measure, leaning=[f"{key}.ece"])  # noise only adds to an absolute error
