"""RadRQI (section 7 of the ATAG paper): present abnormalities, with credit for their attributes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from atag.metrics.clinical.chexpert import LABEL_SETS
from atag.metrics.clinical.labeler import LabelledText, presence
from atag.metrics.confusion import f_scores, label_table
from atag.metrics.measure import Floats, Measure, Scores, pooled, under

ATTRIBUTE_WEIGHT = 0.5


def radrqi(
    references: Sequence[LabelledText],
    generated: Sequence[LabelledText],
    top_k: int,
    label_of: Mapping[str, str],
) -> Measure:
    """`label_of` gives the CheXpert label that an abnormality sets."""
    frequency = Counter(name for reading in references for name in reading.present)
    mentioned = {name for reading in generated for name in reading.present} | set(frequency)
    names = sorted(mentioned, key=lambda name: (-frequency[name], name))
    true, said = (presence([r.present for r in side], names) for side in (references, generated))
    credit = np.zeros(true.shape)
    for report, column in zip(*np.nonzero(true & said), strict=True):
        name = names[column]
        overlap = _overlap(references[report].present[name], generated[report].present[name])
        credit[report, column] = 1 - ATTRIBUTE_WEIGHT + ATTRIBUTE_WEIGHT * overlap  # equation 21

    def top(k: int) -> slice:
        """Where the references have fewer than K abnormalities, all the others tie and count."""
        return slice(k if k <= len(frequency) else None)

    forms: dict[str, slice | list[int]] = {"radrqi": top(top_k), "radrqi.all": slice(None)}
    for size in ("5", "13"):
        covered = (label_of.get(name) in LABEL_SETS[size] for name in names)
        forms[f"radrqi.{size}"] = [column for column, wanted in enumerate(covered) if wanted]
    counts = [part[:, form].sum(axis=1) for form in forms.values() for part in (credit, said, true)]

    def finish(totals: Floats) -> Scores:
        scores: Scores = {}
        for at, key in enumerate(forms):
            scores |= under(key, f_scores(*totals[:, 3 * at : 3 * at + 3].T, blank=1))
        hits = (totals[:, len(counts) :] > 0).sum(axis=1, dtype=np.float64)
        return scores | {"radrqi.hits": hits}

    totals = np.stack([credit.sum(axis=0), said.sum(axis=0), true.sum(axis=0)])
    details = {
        "radrqi.k": top_k,
        "radrqi.sweep": [
            [k, f_scores(*totals[:, top(k)].sum(axis=1), blank=1)["f1"].item()]
            for k in range(1, len(frequency) + 1)
        ],
        "radrqi.abnormalities": label_table(names, credit, said, true),
    }
    rows = np.column_stack([*counts, credit[:, : min(top_k, len(frequency))]])
    each = under("radrqi", f_scores(*rows[:, :3].T, blank=1))
    return replace(pooled(rows, finish, details=details), per_report=each)


def _overlap(reference: frozenset[object], generated: frozenset[object]) -> float:
    """Dice's coefficient, so that a missed attribute and a wrong one both cost."""
    size = len(reference) + len(generated)
    return 2 * len(reference & generated) / size if size else 1.0
