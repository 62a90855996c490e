"""Batched beam search, for every decoder."""

import torch
from torch import Tensor
from torch.nn import functional

from atag.model.config import SearchConfig
from atag.model.decoders.base import Decoder, State
from atag.model.decoders.guidance import Guidance
from atag.model.decoders.tokenizer import END, IMPRESSION, PAD, START, UNKNOWN


@torch.no_grad()
def beam_search(
    decoder: Decoder,
    state: State,
    count: int,
    limit: int,
    config: SearchConfig,
    guidance: Guidance | None = None,
) -> list[list[list[int]]]:
    """For each of the `count` rows of `state`, its texts of up to `limit` tokens, best first.

    A row leaves the batch when all its beams have ended. No row affects another.
    """
    device, beams = decoder.words.device, config.beams
    rows = torch.arange(count, device=device)
    states = [state, guidance.empty] if guidance else [state]
    for each in states:
        each.reorder(rows.repeat_interleave(beams))
    texts = torch.full((count, beams, 1), START, device=device)
    scores = torch.full((count, beams), -torch.inf, device=device)
    scores[:, 0] = 0  # the beams start alike, so only one may grow
    lengths = torch.zeros_like(scores)
    ended = torch.zeros_like(scores, dtype=torch.bool)
    only_padding = functional.one_hot(torch.tensor(PAD, device=device), len(decoder.words)).log()
    found: dict[int, list[list[int]]] = {}

    for step in range(1, limit + 1):
        last = texts[..., -1].reshape(-1, 1)
        following, *usual = (
            decoder(last, each).view(len(rows), beams, -1).float().log_softmax(-1)
            for each in states
        )
        following[..., [PAD, START, UNKNOWN]] = -torch.inf
        if config.min_tokens != "auto" and step <= config.min_tokens:
            following[..., [IMPRESSION, END]] = -torch.inf
        if config.no_repeats:
            _bar_repeats(following, texts, config.no_repeats)
        if guidance:
            following = guidance.apply(following, usual[0], texts)
        totals = scores[..., None] + torch.where(ended[..., None], only_padding, following)
        lengths = lengths + ~ended
        ranks = totals / lengths[..., None] ** config.length_penalty
        chosen = ranks.flatten(1).topk(beams).indices
        parents, tokens = chosen // len(decoder.words), chosen % len(decoder.words)

        scores = totals.flatten(1).gather(1, chosen)
        lengths = lengths.gather(1, parents)
        ended = (tokens == END) | (tokens == PAD) | scores.isinf() | (step == limit)
        texts = torch.cat([texts.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)
        parents = parents + beams * torch.arange(len(rows), device=device)[:, None]

        finished = ended.all(1)
        if some_finished := bool(finished.any()):
            for at in finished.nonzero()[:, 0].tolist():
                found[int(rows[at])] = texts[at, scores[at].isfinite()].tolist()
            if finished.all():
                break
            rows, texts, scores, lengths, ended, parents = (
                kept[~finished] for kept in (rows, texts, scores, lengths, ended, parents)
            )
        for each in states:
            each.reorder(parents.flatten(), among_beams=not some_finished)
    return [
        [[token for token in text if token not in (START, END, PAD)] for text in found[row]]
        for row in sorted(found)
    ]


def _bar_repeats(following: Tensor, texts: Tensor, length: int) -> None:
    """Rule out each token that would end a run of `length` tokens which its text already has."""
    if texts.shape[-1] >= length:
        runs = texts.unfold(-1, length, 1)  # [rows, beams, runs, length]
        begun = (runs[..., :-1] == texts[..., None, texts.shape[-1] - length + 1 :]).all(-1)
        following.scatter_(-1, runs[..., -1].where(begun, PAD), -torch.inf)
