"""The two phases of training: the encoder learns to classify; then, on it, the decoder to write."""

from pathlib import Path

import polars as pl
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from atag.metrics.classification import roc_auc
from atag.model.classification_loss import ClassificationLoss, node_labels
from atag.model.fit import Phase, fit
from atag.model.reporter import Reporter
from atag.model.studies import Studies, report_texts
from atag.model.vocabulary import PAD

STANDARDISING_STUDIES = 512
BATCHES_SORTED_TOGETHER = 16


def train_encoder(model: Reporter, studies: Studies, checkpoints: Path) -> list[float]:
    snapshot, config, device = studies.snapshot, model.config, model.layout.owner.device
    batch_size = config.encoder_schedule.batch_size
    labelled = _flags(snapshot.studies["labelled"])
    training, validation = studies.rows("train", labelled), studies.rows("validation", labelled)
    abnormalities, attributes = node_labels(
        model.layout,
        _flags(snapshot.studies["normal"]),
        torch.from_numpy(snapshot.abnormalities),
        torch.from_numpy(snapshot.attributes),
    )
    objective = ClassificationLoss(
        model.layout, abnormalities[training], attributes[training], config.encoder
    ).to(device)
    sample = _shuffled(training)[:STANDARDISING_STUDIES]
    model.encoder.visual.standardise_to(studies.features(sample))

    def loss(rows: Tensor) -> Tensor:
        embedding = model.encode(studies.features(rows))
        return objective.forward(
            embedding, abnormalities[rows].to(device), attributes[rows].to(device)
        )

    @torch.no_grad()
    def validation_logits() -> list[Tensor]:
        batches = (studies.features(rows) for rows in validation.split(batch_size))
        logits = [model.label_logits(model.encode(features)) for features in batches]
        return [torch.cat(level) for level in zip(*logits, strict=True)]

    def validate() -> float:
        truth = abnormalities[validation, 1:]
        return roc_auc(truth.numpy(), validation_logits()[0].cpu().numpy()).macro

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

    abnormality_logits, attribute_logits = validation_logits()
    model.abnormality_calibration.fit(
        abnormality_logits,
        abnormalities[validation, 1:].to(device),
        objective.abnormality_weights[1:],
    )
    model.attribute_calibration.fit(
        attribute_logits,
        attributes[validation].to(device)[:, model.layout.pair_nodes],
        objective.attribute_weights[model.layout.pair_nodes],
    )
    return scores


def train_decoder(model: Reporter, studies: Studies, checkpoints: Path) -> list[float]:
    config, device = model.config, model.layout.owner.device
    batch_size = config.decoder_schedule.batch_size
    sections = studies.snapshot.studies.select("findings", "impression")
    lengths = torch.tensor(report_texts(studies.snapshot).str.len_chars().to_list())
    training, validation = (studies.rows(split, lengths > 0) for split in ("train", "validation"))

    def batches() -> list[Tensor]:
        """Reports of like length go together, so that little is padding."""
        pools = _shuffled(training).split(BATCHES_SORTED_TOGETHER * batch_size)
        cut = [rows for pool in pools for rows in pool[lengths[pool].argsort()].split(batch_size)]
        return [cut[position] for position in torch.randperm(len(cut)).tolist()]

    def token_losses(rows: Tensor) -> Tensor:
        texts = [model.vocabulary.encode(*sections.row(row)) for row in rows.tolist()]
        tokens = pad_sequence([torch.tensor(text) for text in texts], True, PAD)
        tokens = tokens[:, : config.decoder.max_tokens + 1].to(device)
        with torch.no_grad():
            # The encoder's dropout stays on: it is surer of these studies than of any new one.
            model.encoder.train(model.decoder.training)
            embedding = model.encode(studies.features(rows))
        logits = model.decoder(tokens[:, :-1], model.decoder.start(embedding))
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
        loss=lambda rows: token_losses(rows).mean(),
        validate=validate,
        score_name="log-likelihood",
    )
    return fit(phase, config.seed, checkpoints)


def _flags(column: pl.Series) -> Tensor:
    return torch.tensor(column.to_list(), dtype=torch.bool)


def _shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]
