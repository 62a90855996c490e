"""Batched beam search with cached keys and values."""

import torch
from torch.nn import functional

from atag.model.checklist import Checklist
from atag.model.config import SearchConfig
from atag.model.decoder import Decoder
from atag.model.encoder import Embedding
from atag.model.plan import Plan
from atag.model.vocabulary import END, PAD, START, STOP


@torch.no_grad()
def beam_search(
    decoder: Decoder, embedding: Embedding, plan: Plan, checklist: Checklist, config: SearchConfig
) -> list[list[int]]:
    """Each study's best tokens, without the start and end marks.

    A study leaves the batch when all its beams have ended. No study affects another.
    """
    device = embedding.abnormalities.device
    beams, limit = config.beams, len(decoder.positions)
    states = decoder.start(embedding, plan)
    studies = torch.arange(len(embedding.abnormalities), device=device)
    texts = torch.full((len(studies), beams, 1), START, device=device)
    scores = torch.full((len(studies), beams), -torch.inf, device=device)
    scores[:, 0] = 0  # the beams start alike, so only one may grow
    pending = plan.abnormalities[:, None, 1:].repeat(1, beams, 1)
    lengths = torch.zeros_like(scores)
    ended = torch.zeros_like(scores, dtype=torch.bool)
    only_padding = functional.one_hot(torch.tensor(PAD, device=device), len(decoder.words)).log()
    forbidden = checklist.forbidden(plan.attributes[:, decoder.layout.pair_nodes])[:, None]
    best: dict[int, list[int]] = {}

    for step in range(1, limit + 1):
        logits = decoder(texts[..., -1].reshape(-1, 1), pending.flatten(0, 1)[:, None], states)
        logits = logits.view(len(studies), beams, -1)
        following = logits.float().log_softmax(-1).masked_fill(forbidden[studies], -torch.inf)
        totals = scores[..., None] + torch.where(ended[..., None], only_padding, following)
        lengths = lengths + ~ended
        ranks = totals / lengths[..., None] ** config.length_penalty
        ranks = ranks - config.omission_penalty * pending.sum(-1, keepdim=True)
        chosen = ranks.flatten(1).topk(beams).indices  # best first
        parents, tokens = chosen // logits.shape[-1], chosen % logits.shape[-1]

        scores = totals.flatten(1).gather(1, chosen)
        lengths = lengths.gather(1, parents)
        ended = (tokens == END) | (tokens == PAD) | (step == limit)
        texts = torch.cat([texts.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)
        pending = pending.take_along_dim(parents[..., None], 1)
        for study, beam in (tokens == STOP).nonzero().tolist():
            if said := checklist.in_last_sentence(texts[study, beam].tolist()):
                pending[study, beam, said] = False
        parents = parents + beams * torch.arange(len(studies), device=device)[:, None]

        going = None
        if (finished := ended.all(1)).any():
            best.update(zip(studies[finished].tolist(), texts[finished, 0].tolist(), strict=True))
            if finished.all():
                break
            going = ~finished
            studies, texts, scores, lengths, ended, pending, parents = (
                kept[going] for kept in (studies, texts, scores, lengths, ended, pending, parents)
            )
        for state in states:
            state.reorder(parents.flatten(), going)
    return [[t for t in best[study] if t not in (START, END, PAD)] for study in sorted(best)]
