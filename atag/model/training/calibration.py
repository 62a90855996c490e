"""Setting a model's probabilities and thresholds by studies that it has not learned from."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from atag.metrics.pointing import best_fixed_point
from atag.model.classifier import Classifier
from atag.model.data.dataset import CachedStudies
from atag.model.data.labels import UNSTATED, Boxes, Labels
from atag.model.encoders.heads import HeldOut, best_threshold
from atag.model.reporter import Reporter

MIN_BOXES = 10
"""Held-out boxes of an abnormality, and training boxes, before its map can count as validated."""


@torch.no_grad()
def calibrate(
    model: Reporter,
    studies: CachedStudies,
    labels: Labels,
    answering: Sequence[tuple[Classifier, Tensor]],
    training_rows: Tensor | None = None,
) -> HeldOut:
    """`answering` pairs the model, and copies of it, with rows that each has not learned from.

    With `training_rows`, its maps are also judged, against those studies' best fixed points.
    """
    parts = [
        _answers(classifier, studies.features(batch))
        for classifier, rows in answering
        for batch in rows.split(model.config.search.batch_size)
    ]
    both, frontal, views, peaks, sides = (torch.cat(p).cpu() for p in zip(*parts, strict=True))
    rows = torch.cat([rows for _, rows in answering])
    truth, counted = labels.abnormalities[rows], labels.counted(rows, labels.known)
    counted &= views.any(1, keepdim=True)

    of_dataset = labels.datasets[rows] == torch.arange(len(labels.dataset_names))[:, None]
    others = labels.known[rows] & ~counted & views.any(1, keepdim=True) & of_dataset[..., None]
    refined = model.label_calibration.refit(both, truth, counted, others)
    both, frontal = refined(both), refined(frontal)
    model.abnormality_calibration.threshold.copy_(best_threshold(both[counted], truth[counted]))
    if model.detector:
        stated = (labels.sides[rows] != UNSTATED) & views[:, :1]
        model.side_sharpness.mul_(_best_sharpness(sides[stated], labels.sides[rows][stated].long()))
    if training_rows is not None:
        model.localises.copy_(
            _beats_fixed_point(peaks, labels.boxes(rows), labels.boxes(training_rows))
        )

    table = studies.snapshot.studies[rows.numpy()]
    held_out = HeldOut(
        rows,
        both,
        frontal,
        views,
        truth,
        labels.in_text[rows],
        labels.known[rows],
        in_validation=torch.tensor((table["split"] == "validation").to_numpy()),
        has_report=labels.datasets[rows] < len(labels.calibrated_on),
        datasets=table["dataset"].to_list(),
    )
    model.writer.fit(held_out)
    return held_out


def _answers(model: Classifier, features: Tensor) -> tuple[Tensor, ...]:
    both = model.classify(features)
    frontal_only = both.abnormalities
    if both.views[:, 1].any():
        hidden = torch.stack([features[:, 0], torch.zeros_like(features[:, 1])], 1)
        frontal_only = model.classify(hidden).abnormalities
    frontal_only = frontal_only.where(both.views[:, :1], math.nan)
    sides = both.views if both.sides is None else both.sides
    return both.abnormalities, frontal_only, both.views, both.peaks[:, 0], sides


def _best_sharpness(probabilities: Tensor, truth: Tensor) -> float:
    """The power of the sides' probabilities that fits best: 1 over a temperature."""
    if len(truth) < 3 * MIN_BOXES:
        return 1.0
    logits = probabilities.clamp(min=1e-6).log()
    powers = torch.logspace(-2, 2, 33, base=2).tolist()
    return float(min(powers, key=lambda p: functional.cross_entropy(p * logits, truth).item()))


def _beats_fixed_point(peaks: Tensor, held_out: Boxes, training: Boxes) -> Tensor:
    """For each abnormality, from the frontal peaks of the held-out studies, [studies, A, 2]."""
    better = torch.zeros(peaks.shape[1], dtype=torch.bool)
    for column in held_out.columns.unique().tolist():
        own, taught = held_out.columns == column, training.corners[training.columns == column]
        if min(int(own.sum()), len(taught)) >= MIN_BOXES:
            starts, ends = held_out.corners[own].chunk(2, 1)
            points = (
                peaks[held_out.studies[own], column],
                torch.tensor(best_fixed_point(taught.tolist())),
            )
            ours, fixed = (((starts <= p) & (p <= ends)).all(1).sum() for p in points)
            better[column] = ours > fixed
    return better
