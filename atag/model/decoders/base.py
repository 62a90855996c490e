"""What training and search ask of a decoder."""

import math
from collections.abc import Hashable

import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from atag.model.config import DecoderConfig
from atag.model.decoders.attention import Tensors
from atag.model.encoders.graph import Embedding
from atag.model.encoders.graph_index import GraphIndex


class DecoderSpec(Struct, frozen=True):
    """All that a decoder is built from."""

    config: DecoderConfig
    layout: GraphIndex
    positions: int
    """Of one view."""
    encoder_width: int
    words: int


def select(tensors: Tensors, rows: Tensor) -> Tensors:
    return tuple(tensor.index_select(0, rows) for tensor in tensors)


class State:
    """What a decoder keeps between steps, under keys of its choice."""

    def __init__(self, first: dict[Hashable, Tensors]) -> None:
        self._kept = first
        self._changed: set[Hashable] = set()

    def __getitem__(self, key: Hashable) -> Tensors:
        return self._kept[key]

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def __setitem__(self, key: Hashable, tensors: Tensors) -> None:
        self._kept[key] = tensors
        self._changed.add(key)

    def extend(self, key: Hashable, tensors: Tensors, dim: int) -> Tensors:
        """Append to what is kept, if anything is, and return the whole."""
        if earlier := self._kept.get(key):
            tensors = tuple(torch.cat(pair, dim) for pair in zip(earlier, tensors, strict=True))
        self[key] = tensors
        return tensors

    def replace(self, key: Hashable, rows: Tensor, tensors: Tensors) -> None:
        pairs = zip(self[key], tensors, strict=True)
        self[key] = tuple(old.index_copy(0, rows, new.to(old.dtype)) for old, new in pairs)

    def reorder(self, rows: Tensor, *, among_beams: bool = False) -> None:
        """Go on from these texts. A study's beams still agree on all that never changed."""
        for key in self._changed if among_beams else self._kept:
            self._kept[key] = select(self._kept[key], rows)


class Decoder(nn.Module):
    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__()
        width = setup.config.width
        self.words = nn.Parameter(torch.randn(setup.words, width) / width**0.5)
        self.norm = nn.LayerNorm(width)
        self.word_bias = nn.Parameter(torch.zeros(setup.words))
        self.dropout = nn.Dropout(setup.config.dropout)

    def start(self, embedding: Embedding) -> State:
        raise NotImplementedError

    def read(self, tokens: Tensor, state: State) -> Tensor:
        """[texts, T] to hidden states, [texts, T, width]: of whole texts, or of one more token."""
        raise NotImplementedError

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        """The logits of each next token."""
        return functional.linear(self.norm(self.read(tokens, state)), self.words, self.word_bias)

    def embed(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.words) * math.sqrt(self.words.shape[1])
