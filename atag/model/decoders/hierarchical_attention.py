"""Attention to each abnormality's attributes, then to the abnormalities: equations 6 to 8.

Shapes: B texts, T queries, D graph width, W inner width, A abnormalities, N attribute nodes.
The two sets are the abnormalities, [B, 1 + A, D], and the attributes, [B, N, D].
"""

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import AdditiveScore, Attention, Tensors
from atag.model.encoders.graph_index import GraphIndex


class HierarchicalAttention(Attention):
    """The paper's c⁽ᴮ⁾ is never built at full width: only its projection is needed to score the
    abnormalities, and the two levels' weights then multiply into one weight for each attribute.
    """

    def __init__(self, layout: GraphIndex, graph_width: int, query_width: int, width: int) -> None:
        super().__init__()
        self.layout = layout
        self.width = 2 * graph_width
        self.attribute_key = nn.Linear(graph_width, width, bias=False)
        self.abnormality_key = nn.Linear(graph_width, width, bias=False)
        self.summary_key = nn.Linear(graph_width, width, bias=False)
        self.attribute_score = AdditiveScore(query_width, width)
        self.abnormality_score = AdditiveScore(query_width, width)

    def keys(self, sets: Tensors) -> Tensors:
        """The last is what each attribute adds to its abnormality's key."""
        abnormalities, attributes = sets
        return (
            self.abnormality_key(abnormalities),
            self.attribute_key(attributes),
            self.summary_key(attributes),
        )

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        return self.mix(self.weigh(queries, keys), sets)

    def weigh(self, queries: Tensor, keys: Tensors) -> Tensors:
        """ζ of the abnormalities, [B, 1 + A, T], and of the attributes, each [B, N, T]: within
        their own graph, and among them all for the global node.
        """
        abnormality_keys, attribute_keys, summary_keys = keys
        sum_by_graph = self.layout.sum_by_graph

        overall = self.attribute_score(queries, attribute_keys[:, :, None]).softmax(1)  # equation 7
        floored = overall + 1e-30  # so that a graph with no weight overall still sums to one
        within = floored / sum_by_graph(floored).index_select(1, self.layout.owner)
        summaries = torch.cat(
            [
                (overall.mT @ summary_keys)[:, None],
                sum_by_graph(summary_keys[:, :, None] * within[..., None]),
            ],
            dim=1,
        )  # [B, 1 + A, T, W]

        scores = self.abnormality_score(queries, abnormality_keys[:, :, None] + summaries)  # 8
        return scores.softmax(1), within, overall

    def mix(self, weights: Tensors, sets: Tensors) -> Tensor:
        (top, within, overall), (abnormalities, attributes) = weights, sets
        combined = top[:, :1] * overall + top[:, 1:].index_select(1, self.layout.owner) * within
        return torch.cat([top.mT @ abnormalities, combined.mT @ attributes], dim=-1)
