"""The Transformer decoder: equations 17 and 18 of the ATAG paper.

Shapes: B studies, K candidate texts for each, T tokens, D width.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import DecoderConfig
from atag.model.encoder import Embedding
from atag.model.hierarchical_attention import HierarchicalAttention, Memory
from atag.model.layout import Layout
from atag.model.plan import Plan
from atag.model.vocabulary import UNKNOWN


@dataclass(slots=True)
class LayerState:
    """What a layer keeps between steps: the study, and the keys and values of earlier tokens."""

    memory: Memory
    outline: Tensor  # [B, 1, D]: the whole plan in one vector
    past: Tensor | None = None  # [B × K, 2, heads, T, head width]

    def reorder(self, texts: Tensor, studies: Tensor | None = None) -> None:
        """Go on from these texts and, if some have ended, for these studies only."""
        if self.past is not None:
            self.past = self.past.index_select(0, texts)
        if studies is not None:
            self.memory, self.outline = self.memory.select(studies), self.outline[studies]


class Decoder(nn.Module):
    def __init__(self, layout: Layout, graph_width: int, words: int, config: DecoderConfig) -> None:
        super().__init__()
        self.layout = layout
        self.word_dropout = config.word_dropout
        self.abnormalities = NodeReader(1 + layout.abnormality_count, graph_width)
        self.attributes = NodeReader(len(layout.owner), graph_width)
        self.words = nn.Parameter(torch.randn(words, config.width) / config.width**0.5)
        self.positions = nn.Parameter(0.02 * torch.randn(config.max_tokens, config.width))
        self.pending = nn.Parameter(
            0.1 * (torch.randn(config.width) + torch.randn(layout.abnormality_count, config.width))
        )
        self.layers = nn.ModuleList(
            DecoderLayer(layout, graph_width, config) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.word_bias = nn.Parameter(torch.zeros(words))

    def start(self, embedding: Embedding, plan: Plan) -> list[LayerState]:
        abnormalities = self.abnormalities(embedding.abnormalities, plan.abnormalities)
        attributes = self.attributes(embedding.attributes, plan.attributes)
        planned = torch.cat(plan, dim=1).float()[:, None]
        return [
            LayerState(
                layer.graph_attention.remember(abnormalities, attributes), planned @ layer.outline
            )
            for layer in self.layers
            if isinstance(layer, DecoderLayer)
        ]

    def forward(self, tokens: Tensor, pending: Tensor, states: list[LayerState]) -> Tensor:
        """[B × K, T] to the logits of each next token. After the first call, T must be 1.

        `pending`, [B × K, T, abnormalities], flags what each text has yet to assert.
        """
        done = 0 if states[0].past is None else states[0].past.shape[-2]
        if self.training:
            hide = torch.rand(tokens.shape, device=tokens.device) < self.word_dropout
            tokens = tokens.masked_fill(hide, UNKNOWN)
        hidden = functional.embedding(tokens, self.words) + pending.float() @ self.pending
        hidden = hidden + self.positions[done : done + tokens.shape[1]]
        for layer, state in zip(self.layers, states, strict=True):
            hidden = layer(hidden, state)
        return functional.linear(self.norm(hidden), self.words, self.word_bias)


class NodeReader(nn.Module):
    """Adds to each node's embedding which node it is, and whether it is planned."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((width,), 0.1))
        self.identity = nn.Parameter(0.1 * torch.randn(nodes, width))
        self.planned = nn.Parameter(torch.randn(width) + torch.randn(nodes, width))

    def forward(self, nodes: Tensor, planned: Tensor) -> Tensor:
        seen = functional.layer_norm(nodes, nodes.shape[-1:], self.scale)
        return torch.addcmul(seen + self.identity, planned[..., None].float(), self.planned)


class DecoderLayer(nn.Module):
    def __init__(self, layout: Layout, graph_width: int, config: DecoderConfig) -> None:
        super().__init__()
        width = config.width
        nodes = 1 + layout.abnormality_count + len(layout.owner)
        self.outline = nn.Parameter(torch.randn(nodes, width) / width**0.5)
        self.self_attention = CausalAttention(width, config.heads)
        self.graph_attention = HierarchicalAttention(
            layout, graph_width, width, config.attention_width
        )
        # Multi-head attention to a single vector, the context, is a linear map of it.
        self.context = nn.Linear(2 * graph_width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, hidden: Tensor, state: LayerState) -> Tensor:
        hidden = hidden + self.dropout(self.self_attention(self.norms[0](hidden), state))  # 17
        # A study's K texts share its graph, so they ask it together.
        queries = self.norms[1](hidden).view(len(state.memory.attributes), -1, hidden.shape[-1])
        context = self.context(self.graph_attention(queries, state.memory)) + state.outline  # 18
        hidden = hidden + self.dropout(context.view_as(hidden))
        output: Tensor = hidden + self.dropout(self.feed_forward(self.norms[2](hidden)))
        return output


class CausalAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, hidden: Tensor, state: LayerState) -> Tensor:
        parts = self.project(hidden).unflatten(-1, (3, self.heads, -1)).permute(0, 2, 3, 1, 4)
        queries, new = parts[:, 0], parts[:, 1:]
        first = state.past is None
        state.past = new if state.past is None else torch.cat([state.past, new], dim=-2)
        keys, values = state.past.unbind(1)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, is_causal=first)
        merged: Tensor = self.merge(mixed.transpose(1, 2).flatten(2))
        return merged
