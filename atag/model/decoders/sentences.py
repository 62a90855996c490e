"""Reading a batch of texts one sentence at a time, with each sentence's words in parallel."""

from collections.abc import Callable

import torch
from torch import Tensor

from atag.model.decoders.base import State
from atag.model.decoders.tokenizer import PAD, STOP


def by_sentence(
    tokens: Tensor, state: State, read: Callable[[Tensor, Tensor, State], Tensor]
) -> Tensor:
    """Gives `read` each text's next sentence and a mask of its real tokens, and joins the results.

    A sentence begins with the full stop of the last. A text that has ended leaves `state`.
    """
    if tokens.shape[1] == 1:
        return read(tokens, torch.ones_like(tokens, dtype=torch.bool), state)
    sentence_of = (tokens == STOP).cumsum(1).masked_fill(tokens == PAD, -1)
    rows = torch.arange(len(tokens), device=tokens.device)
    places, results = [], []
    for sentence in range(int(sentence_of.max()) + 1):
        going = (sentence_of[rows] == sentence).any(1).nonzero()[:, 0]
        if len(going) < len(rows):
            state.reorder(going)
            rows = rows[going]
        members = sentence_of[rows] == sentence
        lengths = members.sum(1, keepdim=True)
        offsets = torch.arange(int(lengths.max()), device=tokens.device)
        real = offsets < lengths
        at = rows[:, None] * tokens.shape[1] + members.int().argmax(1)[:, None] + offsets * real
        places.append(at[real])
        results.append(read(tokens.flatten()[at], real, state)[real])
    hidden = torch.cat(results)
    whole = hidden.new_zeros(tokens.numel(), hidden.shape[1])
    return whole.index_copy(0, torch.cat(places), hidden).view(*tokens.shape, -1)


def after_a_sentence(tokens: Tensor) -> Tensor:
    """The rows of the texts whose tokens begin by closing a sentence."""
    return (tokens[:, 0] == STOP).nonzero()[:, 0]


def last_real(hidden: Tensor, real: Tensor) -> Tensor:
    """[texts, T, width] to [texts, 1, width]."""
    return hidden.take_along_dim(real.sum(1)[:, None, None] - 1, dim=1)
