"""Transformer layers, which normalise before each part."""

import torch
from torch import Tensor, nn

from atag.model.config import DecoderConfig
from atag.model.decoders.attention import Attention, MultiHeadAttention
from atag.model.decoders.base import State
from atag.model.decoders.gate import feed_forward


class ImageLayer(nn.Module):
    """Lets the image's positions attend to each other, and to any learned `slots`."""

    def __init__(self, config: DecoderConfig, slots: int = 0) -> None:
        super().__init__()
        width = config.width
        self.slots = nn.Parameter(torch.randn(slots, width))
        self.attention = MultiHeadAttention(width, config.heads)
        self.merge = nn.Linear(width, width)
        self.feed_forward = feed_forward(width, 4 * width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, image: Tensor) -> Tensor:
        sets = (self.norms[0](image), self.slots.expand(len(image), -1, -1))
        context = self.attention(sets[0], sets, self.attention.keys(sets))
        image = image + self.dropout(self.merge(context))
        output: Tensor = image + self.dropout(self.feed_forward(self.norms[1](image)))
        return output


class Norm(nn.LayerNorm):
    """Layer normalisation whose scale and shift can follow a condition, as in R2Gen."""

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__(width)
        if condition_width:
            self.adjust = nn.Linear(condition_width, 2 * width)

    def given(self, hidden: Tensor, condition: Tensor | None) -> Tensor:
        normal: Tensor = self(hidden)
        if condition is None:
            return normal
        scale, shift = self.adjust(condition).chunk(2, dim=-1)
        return torch.addcmul(normal + shift, normal, scale)


class DecoderLayer(nn.Module):
    def __init__(self, config: DecoderConfig, attention: Attention, condition_width: int) -> None:
        super().__init__()
        width = config.width
        self.self_attention = MultiHeadAttention(width, config.heads)
        self.attention = attention
        self.merge_self = nn.Linear(width, width)
        # Equation 18's multi-head attention to a single vector is this linear map of it.
        self.merge_context = nn.Linear(attention.width, width)
        self.feed_forward = feed_forward(width, 4 * width)
        self.self_norm, self.query_norm, self.feed_norm = (
            Norm(width, condition_width) for _ in range(3)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, hidden: Tensor, mask: Tensor, state: State, condition: Tensor | None
    ) -> Tensor:
        hidden = self.attend_to_past(hidden, mask, state, condition)
        queries = self.query_norm.given(hidden, condition)
        return self.cross_attention_ffn(
            hidden, self.attention(queries, state["sets"], state[self]), condition
        )

    def attend_to_past(
        self, hidden: Tensor, mask: Tensor, state: State, condition: Tensor | None = None
    ) -> Tensor:
        """Equation 17."""
        normal = self.self_norm.given(hidden, condition)
        past = state.extend(self.self_attention, self.self_attention.keys((normal,)), dim=2)
        context = self.self_attention(normal, (), past, mask)
        output: Tensor = hidden + self.dropout(self.merge_self(context))
        return output

    def cross_attention_ffn(
        self, hidden: Tensor, context: Tensor, condition: Tensor | None = None
    ) -> Tensor:
        """The second line of equation 18."""
        hidden = hidden + self.dropout(self.merge_context(context))
        fed: Tensor = self.feed_forward(self.feed_norm.given(hidden, condition))
        output: Tensor = hidden + self.dropout(fed)
        return output
