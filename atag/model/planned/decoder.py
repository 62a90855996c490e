"""A Transformer that writes one sentence from its brief."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from atag.model.attention import Attention, Tensors
from atag.model.decoders.base import Setup, State
from atag.model.decoders.transformer import TransformerStack
from atag.model.planned.brief import Brief


class BriefDecoder(TransformerStack):
    def __init__(self, setup: Setup, terms: Sequence[str]) -> None:
        width = setup.config.width
        super().__init__(setup, lambda: _Constant(width))
        self._columns = {term: column for column, term in enumerate(terms)}
        self.terms = nn.Parameter(0.5 * torch.randn(len(terms), width))

    def knows(self, brief: Brief) -> bool:
        return all(term in self._columns for term in brief.terms)

    def flags(self, briefs: Sequence[Brief]) -> Tensor:
        """[briefs, terms]."""
        flags = torch.zeros(len(briefs), len(self._columns))
        cells = [(row, self._columns[t]) for row, brief in enumerate(briefs) for t in brief.terms]
        flags[tuple(torch.tensor(cells).T)] = 1
        return flags.to(self.terms.device)

    def start_from(self, flags: Tensor) -> State:
        return self.start_on(((flags @ self.terms)[:, None],))


class _Constant(Attention):
    """Gives every word the same context: the sum of its brief's terms."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def keys(self, sets: Tensors) -> Tensors:
        return ()

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        return sets[0]
