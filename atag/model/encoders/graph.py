"""The encoders: the graph, by equations 1 to 4 of the ATAG paper, and a plain classifier.

Shapes: B studies, V views, P positions, D width, A abnormalities, N attribute nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.model.encoders.gat import GraphAttention, GraphGroups, Group
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.projection import views_present
from atag.types import VIEWS

POSITION_GAIN = 10
"""Speeds up what is learned for one position, which moves a logit far less than a filter does."""


class Embedding(NamedTuple):
    visual: Tensor  # [B, V, P, D]
    abnormalities: Tensor  # [B, 1 + A, D]
    attributes: Tensor  # [B, N, D]
    abnormality_logits: Tensor  # [B, 1 + A]; the global node's is for "normal"
    attribute_logits: Tensor  # [B, N]; a global node's is for "has some attribute"
    attention: Tensor  # [B, V, A, P]


class Encoder(nn.Module):
    def forward(self, visual: Tensor) -> Embedding:
        """`visual` is [B, V, P, D], and zero for a missing view."""
        raise NotImplementedError


class LinearEncoder(Encoder):
    """A fully connected layer on pooled features, with attributes as flat labels."""

    def __init__(self, index: GraphIndex, positions: int, config: EncoderConfig) -> None:
        super().__init__()
        self.sizes = [1 + index.abnormality_count, len(index.owner)]
        self.classifier = nn.Parameter(torch.zeros(len(VIEWS), sum(self.sizes), config.width))
        self.bias = nn.Parameter(torch.zeros(sum(self.sizes)))

    def forward(self, visual: Tensor) -> Embedding:
        logits = torch.einsum("bvd,vld->bl", visual.mean(2), self.classifier) + self.bias
        activation = self.classifier[:, 1 : self.sizes[0]].detach() @ visual.detach().mT
        no_nodes = visual[:, 0, :0]
        abnormalities, attributes = logits.split(self.sizes, 1)
        return Embedding(
            visual, no_nodes, no_nodes, abnormalities, attributes, activation.softmax(-1)
        )


class GraphEncoder(Encoder):
    def __init__(self, index: GraphIndex, positions: int, config: EncoderConfig) -> None:
        super().__init__()
        self.index = index
        self.position_embedding = nn.Parameter(torch.zeros(len(VIEWS), positions, config.width))
        # A rare abnormality is overfitted long before a common one is learned.
        lr_scale = (index.counts / index.counts.max()) ** config.caution
        self.abnormality_attention = SpatialAttention(lr_scale, positions, config.width)
        lr_scale = torch.cat([torch.ones(1), lr_scale])
        self.abnormality_nodes = NodeEncoder(
            [index.abnormality_graph], torch.arange(len(lr_scale)), lr_scale, config
        )
        if len(index.pair_nodes):
            lr_scale = torch.ones(len(index.owner))
            self.attribute_attention = SpatialAttention(lr_scale, positions, config.width)
            self.attribute_nodes = NodeEncoder(
                index.attribute_graphs, index.concept, lr_scale, config
            )

    def forward(self, visual: Tensor, prior: Tensor | None = None) -> Embedding:
        """`prior` is [B, A, V, P]: log-weights from a detector that boxes have supervised."""
        present = views_present(visual)[..., None, None]
        features = visual + POSITION_GAIN * self.position_embedding * present

        # Equation 1: where each abnormality looks, and what it sees there.
        alpha = self.abnormality_attention(features, prior=prior)  # [B, A, V, P]
        attended = torch.einsum("bavp,bvpd->bavd", alpha, features).flatten(2)

        # Equation 2: graph attention among the abnormalities and a global node, their mean.
        level = self.abnormality_nodes
        attended = level.project(attended)  # [B, A, D]
        nodes = torch.cat([attended.mean(1, keepdim=True), attended], 1)
        abnormalities, logits = level(nodes, *level.groups)

        # An attribute is said only of an abnormality that is there, so its odds start from those.
        attribute_logits = logits[:, 1:].detach().index_select(1, self.index.owner)
        if len(self.index.pair_nodes):
            attributes, evidence = self._attributes(features, alpha)
            attribute_logits = attribute_logits + evidence
        else:
            attributes = torch.zeros_like(abnormalities[:, 1:])
        attention = alpha.transpose(1, 2)
        return Embedding(visual, abnormalities, attributes, logits, attribute_logits, attention)

    def _attributes(self, features: Tensor, alpha: Tensor) -> list[Tensor]:
        level, parts = self.attribute_nodes, []
        # Attending is linear, so the positions can be projected in place of the many nodes.
        weights = level.project.weight.unflatten(1, (len(VIEWS), -1)).unbind(1)
        projected = torch.cat(list(map(functional.linear, features.unbind(1), weights)), 1)
        focus = alpha * alpha.shape[-1]  # 1 on average
        for group in level.groups:
            # Equation 3: each attribute looks within what its abnormality attends to.
            own_focus = focus.index_select(1, self.index.owner[group.nodes])
            closer = self.attribute_attention(features, group.nodes, own_focus)  # [B, N, V, P]
            # Equation 4: graph attention among one abnormality's attributes.
            parts.append(level(closer.flatten(2) @ projected, group))
        return [torch.cat(part, dim=1) for part in zip(*parts, strict=True)]


class SpatialAttention(nn.Module):
    """A 1×1 convolution with a channel for each node, and a bias for where the node tends to be."""

    def __init__(self, lr_scale: Tensor, positions: int, width: int) -> None:
        super().__init__()
        self.lr_scale = nn.Buffer(lr_scale[:, None], persistent=False)
        self.filters = nn.Parameter(torch.zeros(len(lr_scale), width))
        self.position_bias = nn.Parameter(torch.zeros(len(VIEWS), len(lr_scale), positions))

    def forward(
        self,
        features: Tensor,
        nodes: slice = slice(None),
        focus: Tensor | None = None,
        prior: Tensor | None = None,
    ) -> Tensor:
        """[B, V, P, D] to weights, [B, nodes, V, P], which sum to 1 over each view.

        The filter is linear, so weighting its output by `focus` equals weighting its input.
        """
        scale = self.lr_scale[nodes]
        scores = functional.linear(scale * self.filters[nodes], features.flatten(0, 2))
        scores = scores.unflatten(1, features.shape[:3]).transpose(0, 1)
        bias = (POSITION_GAIN * scale * self.position_bias[:, nodes]).transpose(0, 1)
        scores = bias + scores if focus is None else bias.addcmul(focus, scores)
        return (scores if prior is None else scores + prior).softmax(-1)


class NodeEncoder(nn.Module):
    """Equations 2 and 4, and the classifier on top of them."""

    def __init__(
        self, graphs: Sequence[Tensor], concepts: Tensor, lr_scale: Tensor, config: EncoderConfig
    ) -> None:
        super().__init__()
        self.lr_scale = nn.Buffer(lr_scale[:, None], persistent=False)
        self.concepts = nn.Buffer(concepts, persistent=False)
        # (F ⊕ E)W is FW' + EW'', and a learned table times a matrix is one learned table.
        self.project = nn.Linear(len(VIEWS) * config.width, config.width, bias=False)
        nn.init.orthogonal_(self.project.weight)
        self.embeddings = nn.Parameter(0.1 * torch.randn(int(concepts.max()) + 1, config.width))
        self.graph_attention = GraphAttention(config.width, config.heads)
        self.groups = GraphGroups(graphs)
        # What all nodes share lets a rare label borrow from the common ones.
        self.shared_classifier = nn.Parameter(torch.zeros(config.width))
        self.classifier = nn.Parameter(torch.zeros(len(concepts), config.width))
        self.bias = nn.Parameter(torch.zeros(len(concepts)))

    def forward(self, attended: Tensor, group: Group) -> tuple[Tensor, Tensor]:
        """From what the group's nodes attend to, after `project`, to embeddings and logits."""
        own = group.nodes
        nodes = attended + self.embeddings[self.concepts[own]]
        nodes = nodes + functional.elu(self.graph_attention(nodes, group))
        classifier = self.shared_classifier + self.lr_scale[own] * self.classifier[own]
        return nodes, (nodes * classifier).sum(-1) + self.bias[own]
