"""Probabilities for studies that a model has not learned from: what thresholds are set by."""

import math
import zlib
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from atag.model.classifier import Classifier
from atag.model.data.dataset import CachedStudies
from atag.model.data.label_sets import without_attributes
from atag.model.encoders.heads import HeldOut
from atag.model.training.encoder_phase import EncoderPhase

ENOUGH_VALIDATION = 1500
"""With this many validation studies, there is no cross-validation."""


class FoldPhase(EncoderPhase):
    """Trains a copy of the classifier, without attributes, on all patients but one fold's."""

    def __init__(self, whole: EncoderPhase, number: int, left_out: Tensor) -> None:
        self.name, self.left_out, original = f"fold-{number}", left_out, whole.model
        model = Classifier(original.config, without_attributes(original.graph), original.backbone)
        model.visual = original.visual  # it has seen no label
        super().__init__(model, whole.studies, whole.in_text, left_out)


def fold_phases(whole: EncoderPhase) -> Iterator[FoldPhase]:
    config, rows = whole.model.config, whole.training_rows
    # A tuned backbone has learned from every training study, so that none can be held out.
    if config.tuning_phase or len(whole.validation_rows) >= ENOUGH_VALIDATION:
        return
    patients = whole.studies.snapshot.studies["patient"].gather(rows.numpy())
    drawn = torch.tensor([zlib.crc32(f"{config.seed} {patient}".encode()) for patient in patients])
    for fold in range(config.encoder.folds):
        if 0 < len(left_out := rows[drawn % config.encoder.folds == fold]) < len(rows):
            yield FoldPhase(whole, fold + 1, left_out)


def held_out(
    studies: CachedStudies, in_text: Tensor, answering: Sequence[tuple[Classifier, Tensor]]
) -> HeldOut:
    """Each model answers for its rows."""
    parts = [
        _answers(model, studies.features(batch))
        for model, rows in answering
        for batch in rows.split(model.config.search.batch_size)
    ]
    abnormalities, frontal_only, views = (torch.cat(p).cpu() for p in zip(*parts, strict=True))
    rows, snapshot = torch.cat([rows for _, rows in answering]), studies.snapshot
    table = snapshot.studies[rows.numpy()]
    truth = torch.from_numpy(snapshot.abnormalities)[rows]
    return HeldOut(
        rows,
        abnormalities,
        frontal_only,
        views,
        truth,
        in_text[rows],
        known=torch.ones_like(truth),
        in_validation=torch.tensor((table["split"] == "validation").to_list()),
        has_report=torch.tensor((snapshot.reports.gather(rows.numpy()) != "").to_list()),
        datasets=table["dataset"].to_list(),
    )


def _answers(model: Classifier, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    both = model.classify(features)
    frontal_only = both.abnormalities
    if both.views[:, 1].any():
        hidden = torch.stack([features[:, 0], torch.zeros_like(features[:, 1])], 1)
        frontal_only = model.classify(hidden).abnormalities
    frontal_only = frontal_only.where(both.views[:, :1], math.nan)
    return both.abnormalities, frontal_only, both.views
