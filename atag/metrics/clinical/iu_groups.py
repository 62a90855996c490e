"""IU's 13-group F1: the text against the study's MeSH codes. It fits no other dataset.

The groups are the CheXpert labels without No Finding, drawn as IU's MeSH headings draw them.
"""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from atag.metrics.clinical.chexpert import LABEL_SETS
from atag.metrics.clinical.labeler import Labeler, Reports, presence
from atag.metrics.confusion import Confusion
from atag.metrics.measure import Flags, Floats, Measure, Scores, pooled, ratio

GROUPS = LABEL_SETS["13"]

# Coded as Markings and as Thickening, though they set no CheXpert label.
_ADDED = {"bronchovascular crowding": "Lung Opacity", "bronchial wall thickening": "Pleural Other"}
# These set a CheXpert label, but are coded under headings that belong to no group.
_LEFT_OUT = (
    "cavitation",
    "fibrosis",
    "heart failure",
    "hemopneumothorax",
    "hydropneumothorax",
    "interstitial lung disease",
)


def is_iu(study: str) -> bool:
    """Whether an id, with or without its dataset in front, is one of Open-i's."""
    return re.fullmatch(r"(.*/)?CXR\d+", study) is not None


def groups_present(labeler: Labeler, abnormalities: Sequence[Collection[str]]) -> Flags:
    """Studies by `GROUPS`, from the names of each study's abnormalities."""
    group_of = {name: label for name, label in labeler.label_of.items() if name not in _LEFT_OUT}
    group_of |= _ADDED
    found = [[group_of[name] for name in names if name in group_of] for names in abnormalities]
    return presence(found, GROUPS)


def groups_asserted(labeler: Labeler, reports: Reports) -> Flags:
    concepts = labeler.lexicon().concepts
    names = [[concepts[concept].name for concept in found] for found in labeler.asserted(reports)]
    return groups_present(labeler, names)


def group_measures(truth: Flags, said: Flags, references: Flags) -> Iterator[Measure]:
    """What a model has beyond its controls: the ceiling, the errors, the image-free baseline."""
    yield Confusion(GROUPS, truth, references).measure("groups.reference")

    answer = _best_constant_answer(truth)
    parts = (truth, truth & said, said, truth & answer, np.broadcast_to(answer, truth.shape))

    def finish(totals: Floats) -> Scores:
        true, right, asserted, blind_right, blind_asserted = totals.T
        blind = ratio(2 * blind_right, true + blind_asserted)
        gain = ratio(ratio(2 * right, true + asserted), blind)
        return {"groups.blind.f1": blind, "groups.blind.ratio": gain}

    details = {
        "groups.blind.answer": [GROUPS[column] for column in np.flatnonzero(answer)],
        "groups.labels": Confusion(GROUPS, truth, said).table(),
        "groups.studies": len(truth),
    }
    counts = np.column_stack([part.sum(axis=1, dtype=np.float64) for part in parts])
    yield pooled(counts, finish, details=details)


def _best_constant_answer(truth: Flags) -> Flags:
    """The groups with the best micro F1 as the answer for every study: always the commonest few.

    It is chosen on the studies being scored, so no constant answer can do better.
    """
    counts = truth.sum(axis=0)
    order = np.argsort(-counts, kind="stable")
    sizes = np.arange(1, len(counts) + 1)
    f1 = 2 * counts[order].cumsum() / (counts.sum() + len(truth) * sizes)
    return np.isin(np.arange(len(counts)), order[: f1.argmax() + 1])
