"""Cross-validation, which gives held-out answers for the training studies too."""

import zlib
from collections.abc import Iterator

import torch
from torch import Tensor

from atag.model.classifier import Classifier
from atag.model.data.label_sets import without_attributes
from atag.model.training.encoder_phase import EncoderPhase

ENOUGH_VALIDATION = 1500
"""With this many validation studies, there is no cross-validation."""


class FoldPhase(EncoderPhase):
    """Trains a copy of the classifier, without attributes, on all patients but one fold's."""

    def __init__(self, whole: EncoderPhase, number: int, left_out: Tensor) -> None:
        self.name, self.left_out, original = f"fold-{number}", left_out, whole.model
        model = Classifier(original.config, without_attributes(original.graph), original.backbone)
        model.visual = original.visual  # it has seen no label
        super().__init__(model, whole.studies, whole.labels, left_out)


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
