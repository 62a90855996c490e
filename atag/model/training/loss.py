"""The encoder's objective: equation 5 of the ATAG paper."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.model.data.labels import NodeTargets
from atag.model.encoders.graph import Embedding
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import log_odds


class ClassificationLoss(nn.Module):
    def __init__(
        self, index: GraphIndex, training: Iterable[NodeTargets], config: EncoderConfig
    ) -> None:
        """A label's weight is the training studies without it, over those with it."""
        super().__init__()
        self.index, self.balance = index, config.balance
        self.conditional = config.conditional
        self.abnormality_share = config.abnormality_share if len(index.pair_nodes) else 1.0
        sizes, sums = zip(*((len(p[0]), torch.cat(p, 1).sum(0)) for p in training), strict=True)
        positives = torch.stack(sums).sum(0)
        weights = (sum(sizes) - positives).clamp(min=1) / positives.clamp(min=1)
        self.abnormality_weights = nn.Buffer(weights[: 1 + index.abnormality_count].clone())
        self.attribute_weights = nn.Buffer(weights[1 + index.abnormality_count :].clone())
        owners = positives[1:][index.owner]
        self.odds_given = nn.Buffer(log_odds(positives[1 + index.abnormality_count :], owners))

    def forward(self, embedding: Embedding, truth: NodeTargets) -> Tensor:
        abnormality_loss = self._weighted(
            embedding.abnormality_logits, truth.abnormalities, self.abnormality_weights
        ).mean()
        attribute_loss = (self._given if self.conditional else self._overall)(embedding, truth)
        share = self.abnormality_share
        return share * abnormality_loss + (1 - share) * attribute_loss

    def _overall(self, embedding: Embedding, truth: NodeTargets) -> Tensor:
        losses = self._weighted(
            embedding.attribute_logits, truth.attributes, self.attribute_weights
        )
        graph_losses = self.index.sum_by_graph(losses)[0] / self.index.owner.bincount()
        return functional.normalize(self.abnormality_weights[1:], dim=0) @ graph_losses

    def _given(self, embedding: Embedding, truth: NodeTargets) -> Tensor:
        """Left or right is then all that there is to learn, and not presence a second time."""
        index = self.index
        owners = embedding.abnormality_logits[:, 1:].detach()[:, index.owner]
        losses = functional.binary_cross_entropy_with_logits(
            embedding.attribute_logits - owners + self.odds_given,
            truth.attributes.float(),
            (truth.abnormalities[:, 1:] >= 0.5)[:, index.owner].float(),
            reduction="none",
        )
        return losses[:, index.pair_nodes].sum(1).mean() / index.abnormality_count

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
