"""Attention to each abnormality's attributes, then to the abnormalities: equations 6 to 8.

Shapes: B studies, T queries, D graph width, W inner width, A abnormalities, N attribute nodes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from atag.model.layout import Layout


class Memory(NamedTuple):
    """A graph embedding with its projections, which are the same for every token."""

    abnormalities: Tensor  # [B, 1 + A, D]
    attributes: Tensor  # [B, N, D]
    abnormality_keys: Tensor  # [B, 1 + A, W]
    attribute_keys: Tensor  # [B, N, W]
    summary_keys: Tensor  # [B, N, W]: what each attribute adds to its abnormality's key

    def select(self, studies: Tensor) -> "Memory":
        return Memory(*(tensor[studies] for tensor in self))


class AdditiveScore(nn.Module):
    """tanh(xW₁ + yW₂)W₃, for keys yW₂ that are already projected."""

    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=False)
        self.score = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[B, T, query width] and [B, nodes, T or 1, W] to [B, nodes, T]."""
        scores: Tensor = (self.query(queries)[:, None] + keys).tanh_() @ self.score
        return scores.float()


class HierarchicalAttention(nn.Module):
    """The paper's c⁽ᴮ⁾ is never built at full width: only its projection is needed to score the
    abnormalities, and the two levels' weights then multiply into one weight for each attribute.
    """

    def __init__(self, layout: Layout, graph_width: int, query_width: int, width: int) -> None:
        super().__init__()
        self.layout = layout
        self.attribute_key = nn.Linear(graph_width, width, bias=False)
        self.abnormality_key = nn.Linear(graph_width, width, bias=False)
        self.summary_key = nn.Linear(graph_width, width, bias=False)
        self.attribute_score = AdditiveScore(query_width, width)
        self.abnormality_score = AdditiveScore(query_width, width)

    def remember(self, abnormalities: Tensor, attributes: Tensor) -> Memory:
        return Memory(
            abnormalities,
            attributes,
            self.abnormality_key(abnormalities),
            self.attribute_key(attributes),
            self.summary_key(attributes),
        )

    def forward(self, queries: Tensor, memory: Memory) -> Tensor:
        """[B, T, query width] to the context, [B, T, 2D]."""
        owner = self.layout.owner

        # Equation 7: weights within each attribute graph, and over them all for the global node.
        scores = self.attribute_score(queries, memory.attribute_keys[:, :, None])  # [B, N, T]
        overall = scores.softmax(1)
        floored = overall + 1e-30  # so that a graph with no weight overall still sums to one
        within = floored / self._sum_by_graph(floored).index_select(1, owner)
        summaries = torch.cat(
            [
                (overall.mT @ memory.summary_keys)[:, None],
                self._sum_by_graph(memory.summary_keys[:, :, None] * within[..., None]),
            ],
            dim=1,
        )  # [B, 1 + A, T, W]

        # Equation 8.
        keys = memory.abnormality_keys[:, :, None] + summaries
        weights = self.abnormality_score(queries, keys).softmax(1)  # [B, 1 + A, T]
        combined = weights[:, :1] * overall + weights[:, 1:].index_select(1, owner) * within
        return torch.cat([weights.mT @ memory.abnormalities, combined.mT @ memory.attributes], -1)

    def _sum_by_graph(self, nodes: Tensor) -> Tensor:
        """[B, N, ...] to [B, A, ...]."""
        sums = nodes.new_zeros(len(nodes), self.layout.abnormality_count, *nodes.shape[2:])
        return sums.index_add_(1, self.layout.owner, nodes)
