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
    """Scores that are the mean of one value per report."""
    rows = np.column_stack([*values.values()])

    def score(weights: Floats) -> Scores:
        return dict(zip(values, (weights @ rows).T / len(rows), strict=True))

    return Measure(rows, score, per_report=values)


def ratio(part: ArrayLike, whole: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`part / whole`, and `otherwise` where `whole` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(whole, 0), otherwise, np.divide(part, whole))


def under(prefix: str, scores: Scores) -> Scores:
    return {f"{prefix}.{key}": values for key, values in scores.items()}
