"""The two phases of training: the encoder learns to classify; then, on it, the decoder to write."""

import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from atag.metrics.classification import roc_auc
from atag.model.classification_loss import ClassificationLoss
from atag.model.fit import Phase, fit
from atag.model.plan import Plan
from atag.model.reporter import Reporter
from atag.model.studies import Studies, report_texts
from atag.model.vocabulary import PAD

PROJECTION_SAMPLE = 512
BATCHES_SORTED_TOGETHER = 16


def train_encoder(model: Reporter, studies: Studies, checkpoints: Path) -> list[float]:
    config, device = model.config, model.layout.owner.device
    batch_size = config.encoder_schedule.batch_size
    labelled, labels = _labels(model, studies)
    training, validation = studies.rows("train", labelled), studies.rows("validation", labelled)
    objective = ClassificationLoss(model.layout, labels.select(training, device), config.encoder)
    sample = _shuffled(training)[:PROJECTION_SAMPLE]
    model.encoder.visual.fit(studies.features(sample))
    pair_nodes = model.layout.pair_nodes.cpu()
    truths = (labels.abnormalities[validation, 1:], labels.attributes[validation][:, pair_nodes])

    def loss(rows: Tensor) -> Tensor:
        return objective.forward(model.encode(studies.features(rows)), labels.select(rows, device))

    @torch.no_grad()
    def validation_logits() -> list[Tensor]:
        batches = (studies.features(rows) for rows in validation.split(batch_size))
        logits = [model.label_logits(model.encode(features)) for features in batches]
        return [torch.cat(level) for level in zip(*logits, strict=True)]

    def validate() -> float:
        """The abnormalities' and the attributes' areas, weighted as their losses are."""
        first, second = (
            roc_auc(truth.numpy(), logits.cpu().numpy()).macro
            for truth, logits in zip(truths, validation_logits(), strict=True)
        )
        share = config.encoder.abnormality_share
        return first if math.isnan(second) else share * first + (1 - share) * second

    phase = Phase(
        name="encoder",
        module=model.encoder,
        schedule=config.encoder_schedule,
        batches=lambda: list(_shuffled(training).split(batch_size)),
        loss=loss,
        validate=validate,
        score_name="macro ROC-AUC",
    )
    scores = fit(phase, config.seed, checkpoints)

    calibrations = (model.abnormality_calibration, model.attribute_calibration)
    weights = (objective.abnormality_weights[1:], objective.attribute_weights[pair_nodes])
    for calibration, logits, truth, weight in zip(
        calibrations, validation_logits(), truths, weights, strict=True
    ):
        calibration.fit(logits, truth.to(device), weight)
    return scores


def train_decoder(model: Reporter, studies: Studies, checkpoints: Path) -> list[float]:
    config, device = model.config, model.layout.owner.device
    batch_size = config.decoder_schedule.batch_size
    sections = studies.snapshot.studies.select("findings", "impression")
    lengths = torch.tensor(report_texts(studies.snapshot).str.len_chars().to_list())
    labelled, labels = _labels(model, studies)
    usable = labelled & (lengths > 0)
    training, validation = studies.rows("train", usable), studies.rows("validation", usable)

    def batches() -> list[Tensor]:
        """Reports of like length go together, so that little is padding."""
        pools = _shuffled(training).split(BATCHES_SORTED_TOGETHER * batch_size)
        cut = [rows for pool in pools for rows in pool[lengths[pool].argsort()].split(batch_size)]
        return [cut[position] for position in torch.randperm(len(cut)).tolist()]

    def token_losses(rows: Tensor) -> Tensor:
        texts = [model.vocabulary.encode(*sections.row(row)) for row in rows.tolist()]
        tokens = pad_sequence([torch.tensor(text) for text in texts], True, PAD)
        tokens = tokens[:, : config.decoder.max_tokens + 1].to(device)
        pending = pad_sequence([model.checklist.pending(text) for text in texts], True)
        pending = pending[:, : tokens.shape[1] - 1].to(device)
        with torch.no_grad():
            # The encoder goes on hiding views, so that the decoder learns to write from one.
            model.encoder.train(model.decoder.training)
            embedding = model.encode(studies.features(rows))
        logits = model.decoder(
            tokens[:, :-1], pending, model.decoder.start(embedding, labels.select(rows, device))
        )
        written = tokens[:, 1:] != PAD
        return functional.cross_entropy(logits[written], tokens[:, 1:][written], reduction="none")

    def validate() -> float:
        by_length = validation[lengths[validation].argsort()]
        losses = torch.cat([token_losses(rows) for rows in by_length.split(batch_size)])
        return -losses.mean().item()

    phase = Phase(
        name="decoder",
        module=model.decoder,
        schedule=config.decoder_schedule,
        batches=batches,
        # Not a mean over the batch, which would slight the long reports: the abnormal ones.
        loss=lambda rows: token_losses(rows).sum() / (batch_size * config.decoder.max_tokens),
        validate=validate,
        score_name="log-likelihood",
    )
    return fit(phase, config.seed, checkpoints)


def _labels(model: Reporter, studies: Studies) -> tuple[Tensor, Plan]:
    """Which of the snapshot's studies are labelled, and what is true of each."""
    snapshot = studies.snapshot
    labelled, normal = torch.tensor(snapshot.studies.select("labelled", "normal").to_numpy()).T
    flags = map(torch.from_numpy, (snapshot.abnormalities, snapshot.attributes))
    return labelled, Plan.of(model.layout, normal, *flags)


def _shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]
