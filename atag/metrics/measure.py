"""The one shape that every metric has: statistics per report, and scores under any weights.

Weights of one give the corpus score. Drawn weights give the bootstrap, at no further reading.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Scores = dict[str, Floats]
"""Values by key. A key's dots are its path in the JSON. NaN means undefined."""


@dataclass(frozen=True, slots=True)
class Measure:
    rows: NDArray[Any]
    """The statistics, a row per report."""
    score: Callable[[Floats], Scores]
    """From weights (draws by reports) to one value per draw."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Counts, tables and curves of the whole corpus, keyed like scores. They get no interval."""
    per_report: Scores = field(default_factory=dict)
    leaning: Collection[str] = ()
    """Scores from 0 to 1 that resampling pushes to one side. Their draws are centred again."""
    trials: Mapping[str, int] = field(default_factory=dict)
    """For scores that are a share of few cases, how many cases there are."""


def pooled(
    rows: Floats,
    finish: Callable[[Floats], Scores],
    *,
    details: Mapping[str, Any] | None = None,
    per_report: bool = False,
) -> Measure:
    """Scores that depend on column totals alone. `finish` takes them as draws by columns."""
    return Measure(
        rows,
        lambda weights: finish(weights @ rows),
        details or {},
        finish(rows) if per_report else {},
    )


def averaged(values: Scores) -> Measure:
    """Scores that are the mean of one value per report. Reports whose value is NaN are left out."""
    rows = np.column_stack([*values.values()])
    missing = np.isnan(rows)
    rows, counted = np.where(missing, 0, rows), ~missing if missing.any() else None

    def score(weights: Floats) -> Scores:
        means = ratio(weights @ rows, len(rows) if counted is None else weights @ counted)
        return dict(zip(values, means.T, strict=True))

    return Measure(rows, score, per_report=values)


def shares(
    counts: Mapping[str, tuple[ArrayLike, ArrayLike]], details: Mapping[str, Any]
) -> Measure:
    """Scores that are hits over cases, from the number of each in every report."""
    rows = np.column_stack([part for parts in counts.values() for part in parts]).astype(np.float64)

    def score(weights: Floats) -> Scores:
        totals = (weights @ rows).T
        return dict(zip(counts, ratio(totals[::2], totals[1::2]), strict=True))

    trials = dict(zip(counts, map(int, rows[:, 1::2].sum(axis=0)), strict=True))
    return Measure(rows, score, details, trials=trials)


def ratio(part: ArrayLike, whole: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`part / whole`, and `otherwise` where `whole` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(whole, 0), otherwise, np.divide(part, whole))


def under(prefix: str, scores: Scores) -> Scores:
    return {f"{prefix}.{key}": values for key, values in scores.items()}


def key_part(name: str) -> str:
    """A name as one step of a key, whose steps are parted by dots."""
    return name.replace(".", "_")
