"""A run's model card: its data, held-out scores, what it cannot assess, and licences."""

import math
from itertools import compress

import numpy as np

from atag.io.html import render_page
from atag.metrics.classification import roc_auc
from atag.model.config import DINOV2_SMALL
from atag.model.encoders.heads import HeldOut
from atag.model.reporter import Reporter
from atag.model.run import RunManifest, without_paths

MIN_CASES = 10
"""Of fewer, a score says little, and a count could single out a patient."""
_UNKNOWN_TERMS = "Ask its owner"
_TERMS = {
    "iu": "CC BY-NC-ND 4.0. Indiana University, Demner-Fushman et al. 2016",
    "nih": "Free to use with credit. NIH Clinical Center, Wang et al. 2017",
    "mimic": "PhysioNet's terms for credentialed data",
    DINOV2_SMALL: "Apache-2.0. Meta AI",
    "filters": "Part of ATAG",
}


def model_card(model: Reporter, manifest: RunManifest, held_out: HeldOut) -> str:
    """Markdown, with the front matter that the Hugging Face Hub reads."""
    names, datasets = model.graph.names, np.array(held_out.datasets)
    scores = {name: _scores(held_out, datasets == name) for name in sorted(set(held_out.datasets))}
    backbone = without_paths(model.config).backbone.name
    sources = dict.fromkeys([*manifest.datasets, *manifest.calibrated_on, backbone])
    return render_page(
        __package__,
        "card.md",
        manifest=manifest,
        backbone=backbone,
        size=model.backbone.image_size,
        names=names,
        scores=scores,
        min_cases=MIN_CASES,
        deniable=list(compress(names, model.writer.planner.deniable.tolist())),
        localised=list(compress(names, model.localises.tolist())),
        terms={source: _TERMS.get(source, _UNKNOWN_TERMS) for source in sources},
    )


def _scores(held_out: HeldOut, own: np.ndarray) -> list[str]:
    """For each abnormality, its ROC-AUC and its cases."""
    arrays = held_out.truth, held_out.abnormalities, held_out.known
    cells = []
    for truth, guesses, known in zip(*(array.numpy()[own].T for array in arrays), strict=True):
        cases = int((truth & known).sum())
        area = roc_auc(truth[:, None], guesses[:, None], known[:, None]).macro
        cells.append("" if cases < MIN_CASES or math.isnan(area) else f"{area:.2f} ({cases:,})")
    return cells
