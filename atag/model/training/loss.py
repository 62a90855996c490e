"""The encoder's objective: equation 5 of the ATAG paper, and where each finding is."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.model.data.labels import UNSTATED, Boxes, Targets
from atag.model.encoders.detector import Detections, box_shares
from atag.model.encoders.graph import Embedding
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import log_odds

OFFSET_GAIN = 10
"""Makes a dataset's offset the quickest way to learn that its studies are sicker."""
BOX_WEIGHT, SIDE_WEIGHT, ZONE_WEIGHT = 3.0, 1.5, 0.2


class ClassificationLoss(nn.Module):
    """Unknown labels count for nothing.

    Each dataset has its own label weights and, but for the first, a learned offset for each label.
    So a model gains nothing by recognising the hospital in place of the finding.
    """

    def __init__(
        self,
        index: GraphIndex,
        training: Iterable[Targets],
        config: EncoderConfig,
        datasets: int = 1,
    ) -> None:
        """A label's weight is the training studies without it, over those with it."""
        super().__init__()
        self.index, self.balance = index, config.balance
        self.conditional = config.conditional
        self.abnormality_share = config.abnormality_share if len(index.pair_nodes) else 1.0
        sizes = [1 + index.abnormality_count, len(index.owner)]
        sums = torch.zeros(datasets, 2 * sum(sizes) + sizes[1], device=index.owner.device)
        for truth, known, of in training:
            owners = truth.abnormalities[:, 1:][:, index.owner] * known.attributes
            sums.index_add_(0, of, torch.cat([*truth, *known, owners], 1).float())
        present, described, asked, asked_about, owners = sums.split([*sizes, *sizes, sizes[1]], 1)
        self.abnormality_weights = nn.Buffer(_weights(present, asked))
        self.overall_weights = nn.Buffer(_weights(present.sum(0), asked.sum(0)))
        self.attribute_weights = nn.Buffer(_weights(described.sum(0), asked_about.sum(0)))
        self.odds_given = nn.Buffer(log_odds(described.sum(0), owners.sum(0)))
        # For the encoder, and for the detector.
        self.offsets = nn.Parameter(torch.zeros(2, datasets, sizes[0]))

    def forward(self, embedding: Embedding, targets: Targets) -> Tensor:
        abnormality_loss = self._abnormalities(embedding.abnormality_logits, targets, 0).mean()
        attribute_loss = (self._given if self.conditional else self._overall)(embedding, targets)
        share = self.abnormality_share
        return share * abnormality_loss + (1 - share) * attribute_loss

    def of_detector(self, logits: Tensor, targets: Targets) -> Tensor:
        """[studies]. The detector has no logit for "normal"."""
        losses = self._abnormalities(functional.pad(logits, (1, 0)), targets, 1)
        return losses[:, 1:].mean(1)

    def _abnormalities(self, logits: Tensor, targets: Targets, head: int) -> Tensor:
        truth, known, datasets = targets
        offsets = OFFSET_GAIN * self.offsets[head, datasets] * (datasets > 0)[:, None]
        weights = self.abnormality_weights[datasets]
        return self._weighted(logits + offsets, truth.abnormalities, weights) * known.abnormalities

    def _overall(self, embedding: Embedding, targets: Targets) -> Tensor:
        losses = self._weighted(
            embedding.attribute_logits, targets.truth.attributes, self.attribute_weights
        )
        losses = (losses * targets.known.attributes).mean(0, keepdim=True)
        graph_losses = self.index.sum_by_graph(losses)[0] / self.index.owner.bincount()
        return functional.normalize(self.overall_weights[1:], dim=0) @ graph_losses

    def _given(self, embedding: Embedding, targets: Targets) -> Tensor:
        """Left or right is then all that there is to learn, and not presence a second time."""
        index, (truth, known, _) = self.index, targets
        owners = embedding.abnormality_logits[:, 1:].detach()[:, index.owner]
        losses = functional.binary_cross_entropy_with_logits(
            embedding.attribute_logits - owners + self.odds_given,
            truth.attributes.float(),
            ((truth.abnormalities[:, 1:] >= 0.5)[:, index.owner] & known.attributes).float(),
            reduction="none",
        )
        return losses[:, index.pair_nodes].sum(1).mean() / index.abnormality_count

    def _weighted(self, logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        """What weighting leaves of a label's rarity goes into its logit, so that the encoder
        always learns the evidence alone.
        """
        return functional.binary_cross_entropy_with_logits(
            logits - (1 - self.balance) * weights.log(),
            truth.float(),
            pos_weight=weights**self.balance,
            reduction="none",
        )


def location_loss(found: Detections, boxes: Boxes, sides: Tensor, zones: Tensor) -> Tensor:
    """[studies], on the scale of one label in the mean over abnormalities."""

    def stated(logits: Tensor, truth: Tensor) -> Tensor:
        truth = truth.to(logits.device, torch.long)
        return functional.cross_entropy(logits.mT, truth, ignore_index=UNSTATED, reduction="none")

    losses = SIDE_WEIGHT * stated(found.sides, sides) + ZONE_WEIGHT * stated(found.zones, zones)
    studies, columns, corners = (part.to(losses.device) for part in boxes)
    inside = torch.zeros_like(found.maps).index_put_(
        (studies, columns), box_shares(corners, round(found.maps.shape[-1] ** 0.5)), accumulate=True
    )
    boxed = inside.any(-1).nonzero(as_tuple=True)
    inside, maps = inside[boxed].clamp(max=1), found.maps[boxed]
    # A map should cover its boxes, and put its weight nowhere else.
    covering = -(maps * inside).sum(-1) / inside.sum(-1)
    within = -(maps + (inside + 1e-6).log()).logsumexp(-1)
    return losses.index_put(boxed, BOX_WEIGHT * (covering + within), accumulate=True).mean(1)


def _weights(positives: Tensor, known: Tensor) -> Tensor:
    return (known - positives).clamp(min=1) / positives.clamp(min=1)
