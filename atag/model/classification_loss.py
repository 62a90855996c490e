"""The encoder's objective: equation 5 of the ATAG paper."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.model.encoder import Embedding
from atag.model.labels import Labels
from atag.model.layout import Layout


class ClassificationLoss(nn.Module):
    def __init__(self, layout: Layout, training: Iterable[Labels], config: EncoderConfig) -> None:
        """A label's weight is the training studies without it, over those with it."""
        super().__init__()
        self.layout, self.balance = layout, config.balance
        self.abnormality_share = config.abnormality_share if len(layout.pair_nodes) else 1.0
        sizes, sums = zip(*((len(p[0]), torch.cat(p, 1).sum(0)) for p in training), strict=True)
        positives = torch.stack(sums).sum(0)
        weights = (sum(sizes) - positives).clamp(min=1) / positives.clamp(min=1)
        self.abnormality_weights = nn.Buffer(weights[: 1 + layout.abnormality_count].clone())
        self.attribute_weights = nn.Buffer(weights[1 + layout.abnormality_count :].clone())

    def forward(self, embedding: Embedding, truth: Labels) -> Tensor:
        abnormalities, attributes = truth
        abnormality_loss = self._weighted(
            embedding.abnormality_logits, abnormalities, self.abnormality_weights
        ).mean()
        node_losses = self._weighted(embedding.attribute_logits, attributes, self.attribute_weights)
        graph_losses = self.layout.sum_by_graph(node_losses)[0] / self.layout.owner.bincount()
        attribute_loss = functional.normalize(self.abnormality_weights[1:], dim=0) @ graph_losses
        share = self.abnormality_share
        return share * abnormality_loss + (1 - share) * attribute_loss

    def _weighted(self, logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        """[1, labels]. What weighting leaves of a label's rarity goes into its logit, so that
        the encoder always learns the evidence alone.
        """
        return functional.binary_cross_entropy_with_logits(
            logits - (1 - self.balance) * weights.log(),
            truth.float(),
            pos_weight=weights**self.balance,
            reduction="none",
        ).mean(0, keepdim=True)
