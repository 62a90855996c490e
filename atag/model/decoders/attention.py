"""Attention to sets of vectors, in forms that any decoder can use in place of each other.

Shapes: B texts, T queries, W inner width.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

Tensors = tuple[Tensor, ...]
"""Each has a row for each text."""


class Attention(nn.Module):
    width: int
    """Of the context that it gives."""

    def keys(self, sets: Tensors) -> Tensors:
        """All that is the same for every query. A set is [B, members, its width]."""
        raise NotImplementedError

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        """[B, T, query width] to the context, [B, T, width]."""
        raise NotImplementedError


class AdditiveScore(nn.Module):
    """tanh(xW₁ + yW₂)W₃, for keys yW₂ that are already projected."""

    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=False)
        self.score = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[B, T, query width] and [B, members, T or 1, W] to [B, members, T]."""
        scores: Tensor = (self.query(queries)[:, None] + keys).tanh_() @ self.score
        return scores.float()


class AdditiveAttention(Attention):
    """Attends to each set by itself, and joins the contexts."""

    def __init__(self, set_widths: Sequence[int], query_width: int, inner_width: int) -> None:
        super().__init__()
        self.width = sum(set_widths)
        self.projections = nn.ModuleList(nn.Linear(w, inner_width, bias=False) for w in set_widths)
        self.scores = nn.ModuleList(AdditiveScore(query_width, inner_width) for _ in set_widths)

    def keys(self, sets: Tensors) -> Tensors:
        return tuple(project(s) for project, s in zip(self.projections, sets, strict=True))

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        contexts = [
            score(queries, key[:, :, None]).softmax(1).mT @ members
            for score, key, members in zip(self.scores, keys, sets, strict=True)
        ]
        return torch.cat(contexts, dim=-1)


class MultiHeadAttention(Attention):
    """Scaled dot products with the members of all sets, before the heads are merged."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.query = nn.Linear(width, width)
        self.key_and_value = nn.Linear(width, 2 * width)

    def keys(self, sets: Tensors) -> Tensors:
        projected = self.key_and_value(torch.cat(sets, dim=1))
        return tuple(self.split(part) for part in projected.chunk(2, dim=-1))

    def forward(
        self, queries: Tensor, sets: Tensors, keys: Tensors, mask: Tensor | None = None
    ) -> Tensor:
        asked = self.split(self.query(queries))
        mixed = functional.scaled_dot_product_attention(asked, keys[0], keys[1], mask)
        return mixed.transpose(1, 2).flatten(2)

    def split(self, vectors: Tensor) -> Tensor:
        """[B, T, width] to [B, heads, T, head width]."""
        heads: Tensor = vectors.unflatten(-1, (self.heads, -1))
        return heads.transpose(1, 2)
