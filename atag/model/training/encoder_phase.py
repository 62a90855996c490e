"""The phase in which the encoder learns to classify, and its probabilities are calibrated."""

import math

import numpy as np
import torch
from torch import Tensor

from atag.metrics.classification import pr_auc, roc_auc
from atag.model.classifier import Classifier, Logits
from atag.model.data.dataset import CachedStudies
from atag.model.data.labels import Labels
from atag.model.encoders.heads import MAX_STUDIES, RidgeHead, best_threshold, log_odds
from atag.model.processes import log_rank0, shared_out
from atag.model.training.loss import ClassificationLoss, location_loss
from atag.model.training.phase import Phase, subsample

ROWS_AT_ONCE = 1024


class EncoderPhase(Phase):
    name = "encoder"
    studies: CachedStudies

    def __init__(
        self,
        model: Classifier,
        studies: CachedStudies,
        labels: Labels,
        left_out: Tensor | None = None,
    ) -> None:
        """`left_out` are training rows that it must not learn from."""
        super().__init__(model, model.config.encoder_schedule)
        self.visual, self.encoder, self.detector = model.visual, model.encoder, model.detector
        self.studies, self.inputs, self.labels = studies, studies.features, labels
        self.score_name = model.config.encoder.chosen_by
        self.training_rows = studies.rows("train", labels.labelled)
        if left_out is not None:
            self.training_rows = self.training_rows[~torch.isin(self.training_rows, left_out)]
        self.validation_rows = studies.rows("validation", labels.labelled)
        if not labels.abnormalities[self.validation_rows].any():
            if left_out is None:
                log_rank0(
                    "No validation study is abnormal, so training studies set the thresholds."
                )
            self.validation_rows = subsample(self.training_rows, ROWS_AT_ONCE)
        self.objective = ClassificationLoss(
            model.index,
            (labels.targets(rows, model.index) for rows in self.training_rows.split(ROWS_AT_ONCE)),
            model.config.encoder,
            len(labels.dataset_names),
        )

    def loss(self, rows: Tensor, inputs: Tensor) -> Tensor:
        labels, targets = self.labels, self.labels.targets(rows, self.model.index)
        embedding, found, views = self.model.see(inputs)
        loss = len(rows) * self.objective.forward(embedding, targets)
        if found is None:
            return loss
        where = location_loss(found, labels.boxes(rows), labels.sides[rows], labels.zones[rows])
        losses = self.objective.of_detector(found.logits, targets) + where
        return loss + (losses * views[:, 0]).sum()

    def validate(self) -> float:
        """Each dataset's score, weighted by its studies."""
        logits, datasets = self._validation_logits(), self.labels.datasets[self.validation_rows]
        places, sizes = datasets.unique(return_counts=True)
        scores = [self._score(logits, datasets == place, place) for place in places.tolist()]
        scored = np.ma.masked_invalid(scores)
        return float(np.ma.average(scored, weights=sizes.numpy())) if scored.count() else math.nan

    @torch.no_grad()
    def finish(self) -> None:
        """Fit what has a closed form, and calibrate on validation."""
        model, labels, owner = self.model, self.labels, self.model.index.pair_owner.cpu()
        if model.ridge:
            self._fit_ridge(model.ridge)
        training, rows, pairs = self.training_rows, self.validation_rows, slice(len(owner))
        truth, pair_truth = labels.abnormalities[rows], labels.attributes[rows, pairs]
        counted = labels.counted(rows, labels.known)
        logits, evidence = self._validation_logits()
        if model.propagation:
            known = labels.known[training]
            model.propagation.fit(labels.abnormalities[training], known, logits, counted)
            logits = model.propagation(logits.to(model.device)).cpu()

        def odds(flags: Tensor, cells: Tensor) -> Tensor:
            return log_odds((flags & cells).count_nonzero(0), cells.count_nonzero(0))

        prior = odds(labels.abnormalities[training], labels.counted(training, labels.known))
        model.abnormality_calibration.fit(logits, truth, prior, counted)
        described = labels.known_attributes[:, pairs] & labels.abnormalities[:, owner]
        prior = odds(labels.attributes[training, pairs], labels.counted(training, described))
        model.attribute_calibration.fit(
            evidence, pair_truth, prior, labels.counted(rows, described)
        )
        abnormalities = model.abnormality_calibration(logits.to(model.device)).cpu()
        attributes = model.attribute_calibration(evidence.to(model.device)).cpu()
        cells = labels.counted(rows, labels.known_attributes[:, pairs])
        threshold = best_threshold((attributes * abnormalities[:, owner])[cells], pair_truth[cells])
        model.attribute_calibration.threshold.copy_(threshold)

    def _fit_ridge(self, ridge: RidgeHead) -> None:
        rows, labels = subsample(self.training_rows, MAX_STUDIES), self.labels
        flat = torch.cat(
            [ridge.flatten(self.model.project(self.inputs(r))) for r in rows.split(32)]
        )
        targets = (labels.soft(rows), labels.learnable(rows), labels.datasets[rows])
        truth, known, datasets = (part.to(flat.device) for part in targets)
        ridge.fit(flat, truth, known, datasets, self.model.config.encoder.readout)

    def _score(self, logits: Logits, own: Tensor, dataset: int) -> float:
        """The abnormalities' and the attributes' areas, weighted as their losses are."""
        labels, objective, index = self.labels, self.objective, self.model.index
        rows, pairs = self.validation_rows[own], slice(len(index.pair_nodes))
        abnormalities = logits.abnormalities[own]
        attributes = logits.evidence[own] + abnormalities[:, index.pair_owner.cpu()]
        first = self._area(
            labels.abnormalities[rows],
            abnormalities - objective.abnormality_weights[dataset, 1:].log().cpu(),
            labels.known[rows],
        )
        second = self._area(
            labels.attributes[rows, pairs],
            attributes - objective.attribute_weights[index.pair_nodes].log().cpu(),
            labels.known_attributes[rows, pairs],
        )
        share = objective.abnormality_share
        return first if math.isnan(second) else share * first + (1 - share) * second

    def _area(self, truth: Tensor, scores: Tensor, known: Tensor) -> float:
        arrays = truth.numpy(), scores.numpy(), known.numpy()
        macro = self.score_name == "macro ROC-AUC"
        return roc_auc(*arrays).macro if macro else pr_auc(*arrays).micro

    def _validation_logits(self) -> Logits:
        """On the CPU."""

        def logits(rows: Tensor) -> list[Tensor]:
            return [part.cpu() for part in self.model.logits(self.model.see(self.inputs(rows)))]

        batches = shared_out(logits, list(self.validation_rows.split(self.schedule.batch_size)))
        return Logits(*(torch.cat(level) for level in zip(*batches, strict=True)))
