"""The graph encoder: equations 1 to 4 of the ATAG paper.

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


class Embedding(NamedTuple):
    abnormalities: Tensor  # [B, 1 + A, D]
    attributes: Tensor  # [B, N, D]
    abnormality_logits: Tensor  # [B, 1 + A]; the global node's is for "normal"
    attribute_logits: Tensor  # [B, N]; a global node's is for "has some attribute"


class GraphEncoder(nn.Module):
    def __init__(self, layout: Layout, features: tuple[int, int], config: EncoderConfig) -> None:
        super().__init__()
        self.layout = layout
        self.visual = VisualFeatures(*features, config)
        abnormality_nodes = torch.arange(1 + layout.abnormality_count)
        self.abnormality_filters = _filters(layout.abnormality_count, config.width)
        self.attribute_filters = _filters(len(layout.owner), config.width)
        self.abnormality_nodes = NodeEncoder([layout.abnormality_graph], abnormality_nodes, config)
        self.attribute_nodes = NodeEncoder(layout.attribute_graphs, layout.concept, config)

    def forward(self, features: Tensor) -> Embedding:
        """`features` is [B, V, P, channels], and zero for a missing view."""
        visual = self.visual(features)  # [B, V, P, D]

        # Equation 1. Each view has its own map, since their positions do not correspond.
        attention = (self.abnormality_filters @ visual.mT).softmax(-1)  # [B, V, A, P]
        seen = _join_views(attention @ visual)  # [B, A, 2D]
        seen = torch.cat([seen.mean(1, keepdim=True), seen], dim=1)
        abnormalities, abnormality_logits = self.abnormality_nodes(seen)

        # Equation 3. The filter is linear, so weighting its output equals weighting its input.
        focus = (attention * attention.shape[-1]).index_select(2, self.layout.owner)
        attention = (focus * (self.attribute_filters @ visual.mT)).softmax(-1)  # [B, V, N, P]
        attributes, attribute_logits = self.attribute_nodes(_join_views(attention @ visual))
        return Embedding(abnormalities, attributes, abnormality_logits, attribute_logits)


class VisualFeatures(nn.Module):
    """Standardises the backbone's features, narrows them to D, and tells them their place."""

    def __init__(self, positions: int, channels: int, config: EncoderConfig) -> None:
        super().__init__()
        self.view_dropout = config.view_dropout
        self.mean = nn.Buffer(torch.zeros(len(VIEWS), positions, channels))
        self.deviation = nn.Buffer(torch.ones(len(VIEWS), 1, channels))
        self.project = nn.Linear(channels, config.width)
        self.place = nn.Parameter(0.1 * torch.randn(len(VIEWS), positions, config.width))
        self.dropout = nn.Dropout(config.dropout)

    def standardise_to(self, features: Tensor) -> None:
        """Take the statistics from a sample of training studies."""
        for view, present in enumerate(views_present(features).T):
            if present.sum() > 1:
                sample = features[present, view].float()
                self.mean[view] = sample.mean(0)
                self.deviation[view] = sample.var(0).mean(0).sqrt().clamp(min=1e-3)

    def forward(self, features: Tensor) -> Tensor:
        present = views_present(features)
        if self.training:
            hidden = torch.rand(present.shape, device=present.device) < self.view_dropout / 2
            present = present & ~(hidden & (present & ~hidden).any(1, keepdim=True))
        standard = (features - self.mean) / self.deviation
        visual: Tensor = self.dropout(functional.gelu(self.project(standard) + self.place))
        return visual * present[..., None, None]


class NodeEncoder(nn.Module):
    """Equations 2 and 4, and the classifier on top of them."""

    def __init__(self, graphs: Sequence[Tensor], concepts: Tensor, config: EncoderConfig) -> None:
        super().__init__()
        self.concepts = nn.Buffer(concepts, persistent=False)
        # (F ⊕ E)W is FW' + EW'', and a learned table times a matrix is one learned table.
        self.project = nn.Linear(len(VIEWS) * config.width, config.width, bias=False)
        self.embeddings = nn.Parameter(0.1 * torch.randn(int(concepts.max()) + 1, config.width))
        self.graph_attention = GraphAttention(graphs, config.width, config.heads)
        self.classifier = nn.Parameter(torch.zeros(len(concepts), config.width))
        self.bias = nn.Parameter(torch.zeros(len(concepts)))

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        nodes = self.project(seen) + self.embeddings[self.concepts]
        nodes = nodes + functional.elu(self.graph_attention(nodes))
        return nodes, (nodes * self.classifier).sum(-1) + self.bias


def views_present(features: Tensor) -> Tensor:
    """[B, V, P, channels] to [B, V]."""
    return features[:, :, 0].any(-1)


def _filters(count: int, width: int) -> nn.Parameter:
    """A bias-free 1×1 convolution with a channel for each node."""
    return nn.Parameter(torch.randn(count, width) / width)


def _join_views(seen: Tensor) -> Tensor:
    return seen.transpose(1, 2).flatten(2)
