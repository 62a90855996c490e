"""The Transformer decoder. On the graph, it is equations 17 and 18 of the ATAG paper."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import Attention, MultiHeadAttention, Tensors
from atag.model.decoders.base import Decoder, DecoderSpec, State
from atag.model.decoders.layers import DecoderLayer, ImageLayer
from atag.model.decoders.source import Memory
from atag.model.encoders.graph import Embedding


class TransformerStack(Decoder):
    """The layers, for any sets of vectors."""

    def __init__(
        self, setup: DecoderSpec, attention: Callable[[], Attention], condition_width: int = 0
    ) -> None:
        super().__init__(setup)
        config = setup.config
        self.positions = nn.Parameter(0.3 * torch.randn(config.max_tokens, config.width))
        self.stack = [
            DecoderLayer(config, attention(), condition_width) for _ in range(config.layers)
        ]
        self.layers = nn.ModuleList(self.stack)

    def start_on(self, sets: Tensors) -> State:
        first: dict[Hashable, Tensors] = {layer: layer.attention.keys(sets) for layer in self.stack}
        return State({"sets": sets, **first})

    def read(self, tokens: Tensor, state: State) -> Tensor:
        return self.read_part(tokens, torch.ones_like(tokens, dtype=torch.bool), state)

    def read_part(self, tokens: Tensor, real: Tensor, state: State) -> Tensor:
        """The next tokens, of which those that are not `real` are padding."""
        hidden, mask = self.place(tokens, real, state)
        condition = self.condition(hidden, state)
        for layer in self.stack:
            hidden = layer(hidden, mask, state, condition)
        return hidden

    def place(self, tokens: Tensor, real: Tensor, state: State) -> tuple[Tensor, Tensor]:
        """The tokens' vectors, and which tokens, of all so far, each may see."""
        (seen,) = state.extend("real", (real,), dim=1)
        count = tokens.shape[1]
        order = torch.arange(seen.shape[1], device=seen.device)
        mask = seen[:, None, None] & (order <= order[-count:, None])
        positions = self.positions[seen.cumsum(1)[:, -count:] - 1]
        return self.dropout(self.embed(tokens) + positions), mask

    def condition(self, words: Tensor, state: State) -> Tensor | None:
        """What the layers' normalisation follows, at each token."""
        return None


class Transformer(TransformerStack):
    def __init__(
        self, setup: DecoderSpec, *, image_slots: int = 0, condition_width: int = 0
    ) -> None:
        config, source = setup.config, Memory(setup)
        super().__init__(setup, lambda: self.new_attention(source), condition_width)
        self.source = source
        self.image_layers = nn.Sequential(
            *(ImageLayer(config, image_slots) for _ in range(config.image_layers * source.is_image))
        )

    @staticmethod
    def new_attention(source: Memory) -> Attention:
        config = source.setup.config
        if source.is_image:
            return MultiHeadAttention(config.width, config.heads)
        return source.attention()

    def start(self, embedding: Embedding) -> State:
        return self.start_on(self.prepare(self.source(embedding)))

    def prepare(self, sets: Tensors) -> Tensors:
        return self.image_layers(sets[0]), *sets[1:]
