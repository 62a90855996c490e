"""Three Transformers with learned memories, reimplemented from their papers."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import Attention, MultiHeadAttention, Tensors
from atag.model.decoders.base import DecoderSpec, State
from atag.model.decoders.gate import Gate
from atag.model.decoders.source import Memory
from atag.model.decoders.transformer import Transformer
from atag.model.encoders.graph import Embedding

RESPONDING_SLOTS = 32


class MeshedTransformer(Transformer):
    """M² (Cornia et al. 2020): image layers with memory slots, each read by every text layer."""

    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup, image_slots=setup.config.memory_slots)

    @staticmethod
    def new_attention(source: Memory) -> Attention:
        config = source.setup.config
        return _MeshedAttention(config.width, config.heads, config.image_layers)

    def prepare(self, sets: Tensors) -> Tensors:
        levels = accumulate(self.image_layers, lambda image, layer: layer(image), initial=sets[0])
        return tuple(levels)[1:]


class _MeshedAttention(Attention):
    def __init__(self, width: int, heads: int, levels: int) -> None:
        super().__init__()
        self.width = width
        self.attention = MultiHeadAttention(width, heads)
        self.gates = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(levels))

    def keys(self, sets: Tensors) -> Tensors:
        return tuple(part for level in sets for part in self.attention.keys((level,)))

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        gated = []
        for level, gate in enumerate(self.gates):
            context = self.attention(queries, (), keys[2 * level : 2 * level + 2])
            gated.append(gate(torch.cat([queries, context], dim=-1)).sigmoid() * context)
        total: Tensor = torch.stack(gated).sum(0) / len(gated) ** 0.5
        return total


class RelationalTransformer(Transformer):
    """R2Gen (Chen et al. 2020): a memory that each word rewrites steers the layer norms."""

    def __init__(self, setup: DecoderSpec) -> None:
        config = setup.config
        super().__init__(setup, condition_width=config.memory_slots * config.width)
        self.first_memory = nn.Buffer(
            torch.eye(config.memory_slots, config.width), persistent=False
        )
        self.memory_attention = MultiHeadAttention(config.width, config.heads)
        self.memory_gate = Gate(config.width, config.width)  # the ATAG paper's has the same form

    def start(self, embedding: Embedding) -> State:
        state = super().start(embedding)
        state["memory"] = (self.first_memory.expand(len(embedding.visual), -1, -1),)
        return state

    def condition(self, words: Tensor, state: State) -> Tensor:
        (memory,), memories = state["memory"], []
        for word in words.split(1, dim=1):
            recalled = self.memory_attention(memory, (), self.memory_attention.keys((memory, word)))
            memory = self.memory_gate(word, memory, recalled)
            memories.append(memory.flatten(1))
        state["memory"] = (memory,)
        return torch.stack(memories, dim=1)


class CrossModalTransformer(Transformer):
    """R2Gen-CMN (Chen et al. 2021): image and words both query one memory for its nearest slots."""

    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        config = setup.config
        self.memory = nn.Parameter(torch.randn(1, config.memory_slots, config.width))
        self.memory_attention = MultiHeadAttention(config.width, config.heads)
        self.merge = nn.Linear(config.width, config.width)

    def prepare(self, sets: Tensors) -> Tensors:
        return super().prepare((self._respond(sets[0]), *sets[1:]))

    def embed(self, tokens: Tensor) -> Tensor:
        return self._respond(super().embed(tokens))

    def _respond(self, vectors: Tensor) -> Tensor:
        attention, queries = self.memory_attention, vectors.flatten(0, 1)[None]
        keys = attention.keys((self.memory,))
        with torch.no_grad():
            scores = attention.split(attention.query(queries)) @ keys[0].mT
            count = min(RESPONDING_SLOTS, scores.shape[-1])
            least = scores.topk(count, sorted=False).values.amin(-1, keepdim=True)
        response: Tensor = self.merge(attention(queries, (), keys, scores >= least))
        return vectors + response.view_as(vectors)
