"""Precision, recall and F1 of what was said against what is true, by report and label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atag.metrics.measure import Flags, Floats, Measure, Scores, pooled, ratio, under


def f_scores(right: Floats, said: Floats, true: Floats, *, blank: float) -> Scores:
    """`blank` is the score where nothing is true and nothing was said. Any other 0/0 is 0."""
    scores = {
        "precision": ratio(right, said, 0),
        "recall": ratio(right, true, 0),
        "f1": ratio(2 * right, said + true, 0),
    }
    return {name: np.where(said + true > 0, values, blank) for name, values in scores.items()}


@dataclass(frozen=True, slots=True)
class Confusion:
    """Matrices are reports by labels."""

    names: Sequence[str]
    true: Flags
    said: Flags

    def only(self, names: Sequence[str]) -> "Confusion":
        columns = [self.names.index(name) for name in names]
        return Confusion(names, self.true[:, columns], self.said[:, columns])

    def measure(self, key: str) -> Measure:
        """The three averages, and Hits: the number of labels whose F1 is above 0.

        As in published work, a label or report with no positive on either side counts as 0.
        """
        reports, labels = self.true.shape
        each = self.by_report()

        def finish(totals: Floats) -> Scores:
            right, said, true, summed = np.split(totals, labels * np.arange(1, 4), axis=1)
            micro = f_scores(right.sum(1), said.sum(1), true.sum(1), blank=np.nan)
            by_label = f_scores(right, said, true, blank=0)
            macro = {name: ratio(values.sum(1), labels) for name, values in by_label.items()}
            return {
                **under(f"{key}.micro", micro),
                **under(f"{key}.macro", macro),
                **under(f"{key}.per_report", dict(zip(each, summed.T / reports, strict=True))),
                f"{key}.hits": (right > 0).sum(axis=1, dtype=np.float64),
            }

        return pooled(np.column_stack([*self._cells, *each.values()]), finish)

    def by_report(self) -> Scores:
        return f_scores(*(part.sum(axis=1, dtype=np.float64) for part in self._cells), blank=0)

    def table(self) -> dict[str, dict[str, float]]:
        return label_table(self.names, *self._cells)

    @property
    def _cells(self) -> tuple[Flags, Flags, Flags]:
        return self.true & self.said, self.said, self.true


def label_table(
    names: Sequence[str], right: Floats | Flags, said: Flags, true: Flags
) -> dict[str, dict[str, float]]:
    """Each label's support, errors and scores. `right` may hold partial credit."""
    totals = (part.sum(axis=0, dtype=np.float64) for part in (right, said, true))
    columns = {
        "support": true.sum(axis=0),
        "missed": (true & ~said).sum(axis=0),
        "false": (said & ~true).sum(axis=0),
        **f_scores(*totals, blank=np.nan),
    }
    return {
        name: {column: values[at].item() for column, values in columns.items()}
        for at, name in enumerate(names)
    }
