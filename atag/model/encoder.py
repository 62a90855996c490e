"""The encoders: the graph, by equations 1 to 4 of the ATAG paper, and a plain classifier.

Shapes: B studies, V views, P positions, D width, A abnormalities, N attribute nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import EncoderConfig
from atag.model.graph_attention import GraphAttention
from atag.model.layout import Layout
from atag.model.views import VIEWS
from atag.model.visual import views_present

PLACE_GAIN = 10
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

    def __init__(self, layout: Layout, positions: int, config: EncoderConfig) -> None:
        super().__init__()
        self.sizes = [1 + layout.abnormality_count, len(layout.owner)]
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
    def __init__(self, layout: Layout, positions: int, config: EncoderConfig) -> None:
        super().__init__()
        self.layout = layout
        grid = (positions, config.width)
        self.place = nn.Parameter(torch.zeros(len(VIEWS), *grid))
        # A rare abnormality is overfitted long before a common one is learned.
        pace = (layout.counts / layout.counts.max()) ** config.caution
        self.abnormality_attention = SpatialAttention(pace, *grid)
        pace = torch.cat([torch.ones(1), pace])
        self.abnormality_nodes = NodeEncoder(
            [layout.abnormality_graph], torch.arange(len(pace)), pace, config
        )
        if len(layout.pair_nodes):
            pace = torch.ones(len(layout.owner))
            self.attribute_attention = SpatialAttention(pace, *grid)
            self.attribute_nodes = NodeEncoder(
                layout.attribute_graphs, layout.concept, pace, config
            )

    def forward(self, visual: Tensor) -> Embedding:
        placed = visual + PLACE_GAIN * self.place * views_present(visual)[..., None, None]
        attention = self.abnormality_attention(placed)  # equation 1: [B, V, A, P]
        seen = _join_views(attention @ placed)  # [B, A, 2D]
        abnormalities, logits = self.abnormality_nodes(torch.cat([seen.mean(1, True), seen], 1))

        # An attribute is said only of an abnormality that is there, so its odds start from those.
        attribute_logits = logits[:, 1:].detach().index_select(1, self.layout.owner)
        if len(self.layout.pair_nodes):
            focus = (attention * attention.shape[-1]).index_select(2, self.layout.owner)
            closer = self.attribute_attention(placed, focus)  # equation 3: [B, V, N, P]
            attributes, evidence = self.attribute_nodes(_join_views(closer @ placed))
            attribute_logits = attribute_logits + evidence
        else:
            attributes = torch.zeros_like(abnormalities[:, 1:])
        return Embedding(visual, abnormalities, attributes, logits, attribute_logits, attention)


class SpatialAttention(nn.Module):
    """A 1×1 convolution with a channel for each node, and where each node tends to lie."""

    def __init__(self, pace: Tensor, positions: int, width: int) -> None:
        super().__init__()
        nodes, self.pace = len(pace), nn.Buffer(pace[:, None], persistent=False)
        self.filters = nn.Parameter(torch.zeros(nodes, width))
        self.habit = nn.Parameter(torch.zeros(len(VIEWS), nodes, positions))

    def forward(self, visual: Tensor, focus: Tensor | float = 1.0) -> Tensor:
        """[B, V, P, D] to weights, [B, V, nodes, P]. Each view has its own, as places differ.

        The filter is linear, so weighting its output by `focus` equals weighting its input.
        """
        filters, habit = self.pace * self.filters, PLACE_GAIN * self.pace * self.habit
        return (focus * (filters @ visual.mT) + habit).softmax(-1)


class NodeEncoder(nn.Module):
    """Equations 2 and 4, and the classifier on top of them."""

    def __init__(
        self, graphs: Sequence[Tensor], concepts: Tensor, pace: Tensor, config: EncoderConfig
    ) -> None:
        super().__init__()
        self.pace = nn.Buffer(pace[:, None], persistent=False)
        self.concepts = nn.Buffer(concepts, persistent=False)
        # (F ⊕ E)W is FW' + EW'', and a learned table times a matrix is one learned table.
        self.project = nn.Linear(len(VIEWS) * config.width, config.width, bias=False)
        nn.init.orthogonal_(self.project.weight)
        self.embeddings = nn.Parameter(0.1 * torch.randn(int(concepts.max()) + 1, config.width))
        self.graph_attention = GraphAttention(graphs, config.width, config.heads)
        # What all nodes share lets a rare label borrow from the common ones.
        self.shared_classifier = nn.Parameter(torch.zeros(config.width))
        self.classifier = nn.Parameter(torch.zeros(len(concepts), config.width))
        self.bias = nn.Parameter(torch.zeros(len(concepts)))

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        nodes = self.project(seen) + self.embeddings[self.concepts]
        nodes = nodes + functional.elu(self.graph_attention(nodes))
        classifier = self.shared_classifier + self.pace * self.classifier
        return nodes, (nodes * classifier).sum(-1) + self.bias


def _join_views(seen: Tensor) -> Tensor:
    return seen.transpose(1, 2).flatten(2)
