"""The encoders: the graph, by equations 1 to 4 of the ATAG paper, and a plain classifier.

Shapes: B studies, V views, P positions, D width, A abnormalities, N attribute nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model import onednn
from atag.model.config import EncoderConfig
from atag.model.encoders.gat import GraphAttention, Group, grouped
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.projection import views_present
from atag.types import VIEWS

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

    def __init__(self, layout: GraphIndex, positions: int, config: EncoderConfig) -> None:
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
    def __init__(self, layout: GraphIndex, positions: int, config: EncoderConfig) -> None:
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
        attention = self.abnormality_attention(placed)  # equation 1: [B, A, V, P]
        top = self.abnormality_nodes
        seen = top.project(torch.einsum("bavp,bvpd->bavd", attention, placed).flatten(2))
        abnormalities, logits = top(torch.cat([seen.mean(1, True), seen], 1), top.groups[0])

        # An attribute is said only of an abnormality that is there, so its odds start from those.
        attribute_logits = logits[:, 1:].detach().index_select(1, self.layout.owner)
        if len(self.layout.pair_nodes):
            attributes, evidence = self._attributes(placed, attention * attention.shape[-1])
            attribute_logits = attribute_logits + evidence
        else:
            attributes = torch.zeros_like(abnormalities[:, 1:])
        maps = attention.transpose(1, 2)
        return Embedding(visual, abnormalities, attributes, logits, attribute_logits, maps)

    def _attributes(self, placed: Tensor, focus: Tensor) -> list[Tensor]:
        """Attention is linear, and there are fewer positions than nodes: so project those."""
        level, parts = self.attribute_nodes, []
        by_view = level.project.weight.unflatten(1, (len(VIEWS), -1))
        projected = torch.cat(list(map(onednn.linear, placed.unbind(1), by_view.unbind(1))), 1)
        for group in level.groups:
            own_focus = focus.index_select(1, self.layout.owner[group.nodes])
            closer = self.attribute_attention(placed, group.nodes, own_focus)  # equation 3
            parts.append(level(closer.flatten(2) @ projected, group))
        return [torch.cat(part, dim=1) for part in zip(*parts, strict=True)]


class SpatialAttention(nn.Module):
    """A 1×1 convolution with a channel for each node, and where each node tends to lie."""

    def __init__(self, pace: Tensor, positions: int, width: int) -> None:
        super().__init__()
        nodes, self.pace = len(pace), nn.Buffer(pace[:, None], persistent=False)
        self.filters = nn.Parameter(torch.zeros(nodes, width))
        self.habit = nn.Parameter(torch.zeros(len(VIEWS), nodes, positions))

    def forward(
        self, visual: Tensor, nodes: slice = slice(None), focus: Tensor | None = None
    ) -> Tensor:
        """[B, V, P, D] to weights, [B, nodes, V, P]. Each view has its own, as places differ.

        The filter is linear, so weighting its output by `focus` equals weighting its input.
        """
        pace = self.pace[nodes]
        scores = onednn.linear(pace * self.filters[nodes], visual.flatten(0, 2))
        scores = scores.unflatten(1, visual.shape[:3]).transpose(0, 1)
        habit = (PLACE_GAIN * pace * self.habit[:, nodes]).transpose(0, 1)
        weights: Tensor = (
            habit + scores if focus is None else habit.addcmul(focus, scores)
        ).softmax(-1)
        return weights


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
        self.graph_attention = GraphAttention(config.width, config.heads)
        self.groups = grouped(graphs)
        self.packings = nn.ModuleList(self.groups)
        # What all nodes share lets a rare label borrow from the common ones.
        self.shared_classifier = nn.Parameter(torch.zeros(config.width))
        self.classifier = nn.Parameter(torch.zeros(len(concepts), config.width))
        self.bias = nn.Parameter(torch.zeros(len(concepts)))

    def forward(self, seen: Tensor, group: Group) -> tuple[Tensor, Tensor]:
        """From what the group's nodes see, after `project`, to their embeddings and logits."""
        own = group.nodes
        nodes = seen + self.embeddings[self.concepts[own]]
        nodes = nodes + functional.elu(self.graph_attention(nodes, group))
        classifier = self.shared_classifier + self.pace[own] * self.classifier[own]
        return nodes, (nodes * classifier).sum(-1) + self.bias[own]
