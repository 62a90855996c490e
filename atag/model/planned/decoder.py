"""A Transformer that writes one sentence from its brief."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import Attention, Tensors
from atag.model.decoders.base import DecoderSpec, State
from atag.model.decoders.tokenizer import END
from atag.model.decoders.transformer import TransformerStack
from atag.model.planned.brief import SentencePlan


class BriefDecoder(TransformerStack):
    def __init__(self, setup: DecoderSpec, terms: Sequence[str]) -> None:
        width = setup.config.width
        super().__init__(setup, lambda: _Constant(width))
        self._columns = {term: column for column, term in enumerate(terms)}
        self.terms = nn.Parameter(0.5 * torch.randn(len(terms), width))
        # The words that training has shown with each term.
        self.lexis = nn.Buffer(torch.zeros(len(terms), setup.words))

    def knows(self, brief: SentencePlan) -> bool:
        return all(term in self._columns for term in brief.terms)

    def flags(self, briefs: Sequence[SentencePlan]) -> Tensor:
        """[briefs, terms]."""
        flags = torch.zeros(len(briefs), len(self._columns))
        cells = [(row, self._columns[t]) for row, brief in enumerate(briefs) for t in brief.terms]
        flags[tuple(torch.tensor(cells).T)] = 1
        return flags.to(self.terms.device)

    def start_from(self, flags: Tensor) -> State:
        return self.start_on(((flags @ self.terms)[:, None],))

    def start_writing(self, briefs: Sequence[SentencePlan]) -> State:
        """From here on it keeps to the words of its brief's terms."""
        flags = self.flags(briefs)
        state = self.start_from(flags)
        state["barred"] = (flags @ self.lexis == 0,)
        state["barred"][0][:, END] = False
        return state

    def admit(self, brief: SentencePlan, tokens: list[int], verbs: set[int]) -> None:
        """Takes note of a training sentence. An attribute does not bring `verbs` along, since
        whether there is a nodule, or are markings, is up to the finding.
        """
        if len(brief.asserts) + bool(brief.denies or brief.clears) > 1:
            return  # whose words are whose is not known
        for term in brief.terms[1:]:
            own = set(tokens) - verbs if term.startswith("with ") else set(tokens)
            self.lexis[self._columns[term], sorted(own)] = 1

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        logits = super().forward(tokens, state)
        if "barred" not in state:
            return logits
        return logits.masked_fill(state["barred"][0][:, None], -torch.inf)


class _Constant(Attention):
    """Gives every word the same context: the sum of its brief's terms."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def keys(self, sets: Tensors) -> Tensors:
        return ()

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        return sets[0]
