"""Synthetic graphs of the paper's two sizes, and the equations written out as they stand."""

import random
from itertools import accumulate, combinations, pairwise

import torch
from torch import nn
from torch.nn import functional

from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.model.decoders.attention import Attention
from atag.model.encoders.graph import POSITION_GAIN, Embedding

# Table 1: abnormalities, distinct attributes, and the most, fewest and mean for one abnormality.
PAPER_GRAPHS = {"IU": (41, 106, 47, 1, 11.5), "MIMIC": (47, 209, 178, 17, 69.1)}
EDGE_SHARE = 0.25
"""Of all pairs of nodes. The paper does not give its own."""


def paper_graph(name):
    count, distinct, most, fewest, mean = PAPER_GRAPHS[name]
    chance, power = random.Random(0), (most - fewest) / (mean - fewest) - 1

    def edges(names):
        return tuple(Edge(*pair) for pair in combinations(names, 2) if chance.random() < EDGE_SHARE)

    nodes = []
    for number in range(count):
        size = round(fewest + (most - fewest) * (number / (count - 1)) ** power)
        names = [f"attribute {n}" for n in chance.sample(range(distinct), size)]
        attributes = tuple(Attribute(b, f"local:{b}", "pattern", 10) for b in names)
        nodes.append(
            Abnormality(f"finding {number}", f"local:{number}", 10, attributes, edges(names))
        )
    return Graph(name, tuple(nodes), edges([node.name for node in nodes]))


class DenseAttention(nn.Module):
    """One graph in plain torch, with the weights of `tuned`."""

    def __init__(self, tuned, mask):
        super().__init__()
        self.tuned, self.mask = tuned, nn.Buffer(mask)

    def forward(self, nodes):
        tuned = self.tuned
        values = tuned.project(nodes).unflatten(-1, (tuned.heads, -1))
        scores = (values * tuned.target).sum(-1)[:, :, None] + (values * tuned.source).sum(-1)[
            :, None
        ]
        weights = functional.leaky_relu(scores, 0.2).masked_fill(~self.mask[..., None], -torch.inf)
        return torch.einsum("bijh,bjhd->bihd", weights.softmax(2), values).flatten(2) + tuned.bias


class LiteralEncoder(nn.Module):
    """Equations 1 to 4 with the weights of `tuned`: one abnormality at a time, or `batched`.

    `attention(layer, mask)` makes the graph attention for one graph.
    """

    def __init__(self, tuned, attention=DenseAttention, batched=False):
        super().__init__()
        self.tuned, self.batched, layout = tuned, batched, tuned.index
        self.top = attention(tuned.abnormality_nodes.graph_attention, layout.abnormality_graph)
        masks = [torch.block_diag(*layout.attribute_graphs)] if batched else layout.attribute_graphs
        below = tuned.attribute_nodes.graph_attention
        self.below = nn.ModuleList(attention(below, mask) for mask in masks)
        self.spans = [slice(*ends) for ends in pairwise(accumulate(map(len, masks), initial=0))]

    def forward(self, visual):
        tuned, owner = self.tuned, self.tuned.index.owner
        placed = visual + POSITION_GAIN * tuned.position_embedding
        alphas = tuned.abnormality_attention(placed).transpose(1, 2)
        seen = (alphas @ placed).transpose(1, 2).flatten(2)
        seen = torch.cat([seen.mean(1, True), seen], 1)
        top, logits = _encode(tuned.abnormality_nodes, self.top, seen, slice(None))
        parts, convolution, focus = [], tuned.attribute_attention, alphas * alphas.shape[-1]
        for number, (attention, own) in enumerate(zip(self.below, self.spans, strict=True)):
            if self.batched:
                scores = focus.index_select(2, owner) * (convolution.filters @ placed.mT)
            else:
                scores = convolution.filters[own] @ (focus[:, :, number, :, None] * placed).mT
            weights = (scores + POSITION_GAIN * convolution.position_bias[:, own]).softmax(-1)
            seen = (weights @ placed).transpose(1, 2).flatten(2)
            parts.append(_encode(tuned.attribute_nodes, attention, seen, own))
        attributes, evidence = (torch.cat(level, 1) for level in zip(*parts, strict=True))
        attribute_logits = evidence + logits[:, 1:].detach()[:, owner]
        return Embedding(visual, top, attributes, logits, attribute_logits, alphas)


def _encode(level, attention, seen, own):
    nodes = level.project(seen) + level.embeddings[level.concepts[own]]
    nodes = nodes + functional.elu(attention(nodes))
    return nodes, (nodes * (level.shared_classifier + level.classifier[own])).sum(-1) + level.bias[
        own
    ]


class LoopAttention(Attention):
    """Equations 6 to 8, one attribute graph at a time and with nothing kept between tokens."""

    def __init__(self, tuned):
        super().__init__()
        self.tuned, self.width = tuned, tuned.width
        self.sizes = [len(mask) for mask in tuned.layout.attribute_graphs]

    def keys(self, sets):
        return ()

    def forward(self, queries, sets, keys):
        tuned, (top, below) = self.tuned, sets
        summaries = [
            tuned.attribute_score(queries, tuned.attribute_key(nodes)[:, :, None]).softmax(1).mT
            @ nodes
            for nodes in (below, *below.split(self.sizes, 1))
        ]
        summaries = torch.stack(summaries, 1)
        keys = tuned.abnormality_key(top)[:, :, None] + tuned.summary_key(summaries)
        weights = tuned.abnormality_score(queries, keys).softmax(1)
        return torch.cat([weights.mT @ top, (weights[..., None] * summaries).sum(1)], -1)
