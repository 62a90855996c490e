"""Setting a model's probabilities and thresholds by studies that it has not learned from."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from atag.metrics.pointing import best_fixed_point
from atag.model.classifier import Classifier
from atag.model.data.dataset import CachedStudies
from atag.model.data.labels import UNSTATED, Boxes, Labels
from atag.model.encoders.detector import SIDES, leaning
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
    both, frontal, views, peaks, leans = (torch.cat(p).cpu() for p in zip(*parts, strict=True))
    rows = torch.cat([rows for _, rows in answering])
    truth, counted = labels.abnormalities[rows], labels.counted(rows, labels.known)
    counted &= views.any(1, keepdim=True)

    of_dataset = labels.datasets[rows] == torch.arange(len(labels.dataset_names))[:, None]
    others = labels.known[rows] & ~counted & views.any(1, keepdim=True) & of_dataset[..., None]
    refined = model.label_calibration.refit(both, truth, counted, others)
    both, frontal = refined(both), refined(frontal)
    model.abnormality_calibration.threshold.copy_(best_threshold(both[counted], truth[counted]))
    if model.detector:
        sides = _true_sides(model, studies, labels, rows)
        stated = (sides != UNSTATED) & views[:, :1]
        ours = stated & (labels.datasets[rows] < len(labels.calibrated_on))[:, None]
        model.side_calibration.fit(leans, both, sides, ours if ours.any() else stated)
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
    leans = leaning(both.attention[:, 0])
    return both.abnormalities, frontal_only, both.views, both.peaks[:, 0], leans


def _true_sides(model: Reporter, studies: CachedStudies, labels: Labels, rows: Tensor) -> Tensor:
    """A report's own words, where there is one. Labels have only the sides that are common enough
    to be nodes, which would make it seem that a rare finding is always on the same side.
    """
    sides = labels.sides[rows].masked_fill(labels.has_report[rows, None], UNSTATED)
    for own, report in zip(sides, studies.snapshot.reports.gather(rows.numpy()), strict=True):
        found = (f for f in model.writer.extractor.findings(report) if f.status != "absent")
        for column, attributes in model.writer.mentions(found):
            for side in (SIDES.index(name) for name in attributes if name in SIDES):
                own[column] = side if own[column] in (UNSTATED, side) else SIDES.index("bilateral")
    return sides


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
