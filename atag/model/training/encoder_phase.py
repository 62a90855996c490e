"""The phase in which the encoder learns to classify, and its probabilities are calibrated."""

import math

import torch
from torch import Tensor

from atag.metrics.classification import pr_auc, roc_auc
from atag.model.classifier import Classifier
from atag.model.data.dataset import CachedStudies
from atag.model.data.labels import NodeTargets
from atag.model.encoders.heads import MAX_STUDIES, best_threshold, log_odds
from atag.model.processes import log_rank0, shared_out
from atag.model.training.loss import ClassificationLoss
from atag.model.training.phase import Phase, subsample

ROWS_AT_ONCE = 1024


class EncoderPhase(Phase):
    name = "encoder"
    studies: CachedStudies

    def __init__(
        self,
        model: Classifier,
        studies: CachedStudies,
        in_text: Tensor,
        left_out: Tensor | None = None,
    ) -> None:
        """`left_out` are training rows that it must not learn from."""
        super().__init__(model, model.config.encoder_schedule)
        self.visual, self.encoder = model.visual, model.encoder
        self.studies, self.inputs = studies, studies.features
        snapshot, self.score_name = studies.snapshot, model.config.encoder.chosen_by
        labelled, self.normal = torch.tensor(snapshot.studies["labelled", "normal"].to_numpy()).T
        pairs = snapshot.attributes[:, : len(model.graph.pairs)]
        self.flags = tuple(map(torch.from_numpy, (snapshot.abnormalities, pairs)))
        self.training_rows = studies.rows("train", labelled)
        if left_out is not None:
            self.training_rows = self.training_rows[~torch.isin(self.training_rows, left_out)]
        self.validation_rows = studies.rows("validation", labelled)
        if not self.flags[0][self.validation_rows].any():
            log_rank0(
                "No validation study has an abnormality, so training studies set the thresholds."
            )
            self.validation_rows = subsample(self.training_rows, ROWS_AT_ONCE)
        self.in_text = in_text
        training = map(self.labels, self.training_rows.split(ROWS_AT_ONCE))
        self.objective = ClassificationLoss(model.index, training, model.config.encoder)

    def labels(self, rows: Tensor) -> NodeTargets:
        coded, pairs = (flags[rows] for flags in self.flags)
        share = self.model.config.encoder.text_share
        parts = (self.normal[rows], coded.float().lerp(self.in_text[rows].float(), share), pairs)
        return NodeTargets.of(self.model.index, *(part.to(self.model.device) for part in parts))

    def loss(self, rows: Tensor, inputs: Tensor) -> Tensor:
        return len(rows) * self.objective.forward(self.model.encode(inputs), self.labels(rows))

    def validate(self) -> float:
        """The abnormalities' and the attributes' areas, weighted as their losses are."""
        abnormalities, evidence = self._validation_logits()
        attributes = evidence + abnormalities[:, self.model.index.pair_owner]
        weights = (
            self.objective.abnormality_weights[1:],
            self.objective.attribute_weights[self.model.index.pair_nodes],
        )
        first, second = map(self._area, self.flags, (abnormalities, attributes), weights)
        share = self.objective.abnormality_share
        return first if math.isnan(second) else share * first + (1 - share) * second

    @torch.no_grad()
    def finish(self) -> None:
        model, owner = self.model, self.model.index.pair_owner
        if model.ridge:
            rows = subsample(self.training_rows, MAX_STUDIES)
            visual = [self.visual(self.inputs(part).to(model.device)) for part in rows.split(64)]
            labels = self.labels(rows).abnormalities[:, 1:]
            model.ridge.fit(torch.cat(visual), labels, model.config.encoder.readout)
        logits, evidence = self._validation_logits()
        truth, pair_truth = (flags[self.validation_rows].to(model.device) for flags in self.flags)
        counts, pair_counts = (
            torch.stack([flags[rows].sum(0) for rows in self.training_rows.split(ROWS_AT_ONCE)])
            .sum(0)
            .to(model.device)
            for flags in self.flags
        )

        model.abnormality_calibration.fit(logits, truth, log_odds(counts, len(self.training_rows)))
        odds = log_odds(pair_counts, counts[owner])
        model.attribute_calibration.fit(evidence, pair_truth, odds, counted=truth[:, owner])
        abnormalities, attributes = model.probabilities(logits, evidence)
        model.abnormality_calibration.threshold.copy_(best_threshold(abnormalities, truth))
        model.attribute_calibration.threshold.copy_(best_threshold(attributes, pair_truth))

    def _area(self, flags: Tensor, logits: Tensor, weights: Tensor) -> float:
        truth, scores = flags[self.validation_rows].numpy(), (logits - weights.log()).cpu().numpy()
        if self.score_name == "macro ROC-AUC":
            return roc_auc(truth, scores).macro
        return pr_auc(truth, scores).micro

    def _validation_logits(self) -> list[Tensor]:
        def logits(rows: Tensor) -> list[Tensor]:
            return [x.cpu() for x in self.model.label_logits(self.model.encode(self.inputs(rows)))]

        batches = shared_out(logits, list(self.validation_rows.split(self.schedule.batch_size)))
        return [torch.cat(level).to(self.model.device) for level in zip(*batches, strict=True)]
