"""Transformers that rewrite the graph as they write."""

from typing import cast

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from atag.model.decoders.attention import Tensors
from atag.model.decoders.base import DecoderSpec, State, select
from atag.model.decoders.gate import GraphGate
from atag.model.decoders.hierarchical_attention import HierarchicalAttention
from atag.model.decoders.layers import DecoderLayer
from atag.model.decoders.sentences import after_a_sentence, by_sentence, last_real
from atag.model.decoders.transformer import Transformer


class _Gated(Transformer):
    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        config = setup.config
        inertia = config.token_inertia if config.gate == "token" else 0.0
        self.gate = GraphGate(setup.layout, config.width, setup.encoder_width, inertia)
        self.loops = config.loops


class TokenGatedTransformer(_Gated):
    """Equations 19 and 20 as written: the graph changes N times in each layer, for each token."""

    def read(self, tokens: Tensor, state: State) -> Tensor:
        outputs = []
        for token in tokens.split(1, dim=1):
            hidden, mask = self.place(token, torch.ones_like(token, dtype=torch.bool), state)
            for layer in self.stack:
                given = (layer.attend_to_past(hidden, mask, state), *state["sets"])
                if torch.is_grad_enabled():  # a graph for every loop would fill any memory
                    hidden, *sets = checkpoint(self._loop, layer, *given, use_reentrant=False)
                else:
                    hidden, *sets = self._loop(layer, *given)
                state["sets"] = tuple(sets)
            outputs.append(hidden)
        return torch.cat(outputs, dim=1)

    def _loop(self, layer: DecoderLayer, hidden: Tensor, *sets: Tensor) -> Tensors:
        attention = cast(HierarchicalAttention, layer.attention)
        for _ in range(self.loops):
            weights = attention.weigh(layer.query_norm(hidden), attention.keys(sets))
            hidden = layer.cross_attention_ffn(hidden, attention.mix(weights, sets))  # equation 19
            sets = self.gate(self.norm(hidden), sets, weights)  # equation 20
        return hidden, *sets


class SentenceGatedTransformer(_Gated):
    """The graph changes once for each sentence, by the last layer's state at its last word."""

    def read(self, tokens: Tensor, state: State) -> Tensor:
        return by_sentence(tokens, state, self._read_sentence)

    def _read_sentence(self, tokens: Tensor, real: Tensor, state: State) -> Tensor:
        if len(rows := after_a_sentence(tokens)):
            self._rewrite(rows, state)
        hidden = self.read_part(tokens, real, state)
        state["last word"] = (last_real(hidden, real),)
        return hidden

    def _rewrite(self, rows: Tensor, state: State) -> None:
        top = self.stack[-1]
        (hidden,) = select(state["last word"], rows)
        attention = cast(HierarchicalAttention, top.attention)
        weights = attention.weigh(top.query_norm(hidden), select(state[top], rows))
        sets = self.gate(self.norm(hidden), select(state["sets"], rows), weights)
        state.replace("sets", rows, sets)
        for layer in self.stack:
            state.replace(layer, rows, layer.attention.keys(sets))
