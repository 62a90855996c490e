"""A Transformer that writes one sentence from its plan."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import Attention, Tensors
from atag.model.decoders.base import DecoderSpec, State
from atag.model.decoders.tokenizer import END
from atag.model.decoders.transformer import TransformerStack
from atag.model.planned.sentence_plan import SentencePlan


class SentenceDecoder(TransformerStack):
    def __init__(self, spec: DecoderSpec, terms: Sequence[str]) -> None:
        width = spec.config.width
        super().__init__(spec, lambda: _Constant(width))
        self._columns = {term: column for column, term in enumerate(terms)}
        self.terms = nn.Parameter(0.5 * torch.randn(len(terms), width))
        # The words that training has shown with each term.
        self.allowed_tokens = nn.Buffer(torch.zeros(len(terms), spec.words))
        self.register_load_state_dict_pre_hook(_rename_format_1)

    def knows(self, plan: SentencePlan) -> bool:
        return all(term in self._columns for term in plan.terms)

    def flags(self, plans: Sequence[SentencePlan]) -> Tensor:
        """[plans, terms]."""
        flags = torch.zeros(len(plans), len(self._columns))
        cells = [(row, self._columns[t]) for row, plan in enumerate(plans) for t in plan.terms]
        flags[tuple(torch.tensor(cells).T)] = 1
        return flags.to(self.terms.device)

    def start_from(self, flags: Tensor) -> State:
        return self.start_on(((flags @ self.terms)[:, None],))

    def start_writing(self, plans: Sequence[SentencePlan]) -> State:
        """From here on it keeps to the words of its plan's terms."""
        flags = self.flags(plans)
        state = self.start_from(flags)
        state["banned"] = (flags @ self.allowed_tokens == 0,)
        state["banned"][0][:, END] = False
        return state

    def allow_tokens(self, plan: SentencePlan, tokens: list[int], verbs: set[int]) -> None:
        """Takes note of a training sentence. An attribute does not bring `verbs` along, since
        whether there is a nodule, or are markings, is up to the finding.
        """
        if len(plan.asserts) + bool(plan.denies or plan.clears) > 1:
            return  # whose words are whose is not known
        for term in plan.terms[1:]:
            own = set(tokens) - verbs if term.startswith("with ") else set(tokens)
            self.allowed_tokens[self._columns[term], sorted(own)] = 1

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        logits = super().forward(tokens, state)
        if "banned" not in state:
            return logits
        return logits.masked_fill(state["banned"][0][:, None], -torch.inf)


def _rename_format_1(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: object) -> None:
    if f"{prefix}lexis" in weights:
        weights[f"{prefix}allowed_tokens"] = weights.pop(f"{prefix}lexis")


class _Constant(Attention):
    """Gives every word the same context: the sum of its plan's terms."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def keys(self, sets: Tensors) -> Tensors:
        return ()

    def forward(self, queries: Tensor, sets: Tensors, keys: Tensors) -> Tensor:
        return sets[0]
