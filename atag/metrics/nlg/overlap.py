"""BLEU, ROUGE-L and CIDEr-D, with pycocoevalcap's constants and conventions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import LCSseq

from atag.metrics.measure import Floats, Indices, Measure, Scores, averaged, pooled, ratio
from atag.metrics.nlg.ngrams import ORDERS, NGrams

_TINY, _SMALL = 1e-15, 1e-9
_ROUGE_BETA = 1.2
_CIDER_SIGMA = 6.0


@dataclass(frozen=True)
class Overlap:
    """Pairs of texts, given by their numbers in `ngrams`."""

    ngrams: NGrams
    references: Indices
    generated: Indices

    @cached_property
    def _shared(self) -> list[tuple[Indices, Indices, Indices]]:
        return [order.shared(self.generated, self.references) for order in self.ngrams.orders]

    def bleu(self) -> Measure:
        size, lengths = len(self.references), self.ngrams.lengths
        matches = [
            np.bincount(pairs, np.minimum(order.counts[ours], order.counts[theirs]), size)
            for order, (pairs, ours, theirs) in zip(self.ngrams.orders, self._shared, strict=True)
        ]
        rows = _bleu_rows(matches, lengths[self.generated], lengths[self.references])
        return pooled(rows, _bleu, per_report=True)

    def rouge_l(self) -> Measure:
        sequences, lengths = self.ngrams.sequences, self.ngrams.lengths
        common = [
            LCSseq.similarity(sequences[reference], sequences[generated])
            for reference, generated in zip(self.references, self.generated, strict=True)
        ]
        weight = _ROUGE_BETA**2
        whole = lengths[self.generated] + weight * lengths[self.references]
        return averaged({"rouge_l": ratio(np.multiply(1 + weight, common), whole, 1)})

    def cider(self) -> Measure:
        """Undefined for a single pair, where every n-gram weighs nothing."""
        size, texts = len(self.references), len(self.ngrams.lengths)
        uses = np.bincount(self.references, minlength=texts)
        similarity = np.zeros(size)
        for order, (pairs, ours, theirs) in zip(self.ngrams.orders, self._shared, strict=True):
            frequency = np.bincount(order.grams, uses[order.texts], order.kinds)
            weights = order.counts * np.log(size / np.maximum(1, frequency))[order.grams]
            norms = np.sqrt(np.bincount(order.texts, weights**2, texts))
            clipped = np.minimum(weights[ours], weights[theirs]) * weights[theirs]
            scale = norms[self.generated] * norms[self.references]
            similarity += ratio(np.bincount(pairs, clipped, size), scale, 0)
        bigrams = np.maximum(0, self.ngrams.lengths - 1)
        gap = bigrams[self.generated] - bigrams[self.references]
        cider = 10 * similarity / ORDERS * np.exp(-(gap**2) / (2 * _CIDER_SIGMA**2))
        return averaged({"cider": cider if size > 1 else np.full(1, np.nan)})


def constant_bleu(ngrams: NGrams, references: Indices, candidates: Indices) -> Floats:
    """Each candidate's corpus BLEU-4 if it answered every reference, without forming the pairs."""
    matches = []
    for order in ngrams.orders:
        theirs, _ = order.entries(references)
        ours, owners = order.entries(candidates)
        matched, times = np.zeros(len(candidates)), 0
        # A candidate's k-th use of an n-gram matches in each reference that has it k times or more.
        while len(ours) and len(theirs):
            holders = np.bincount(order.grams[theirs], minlength=order.kinds)
            matched += np.bincount(owners, holders[order.grams[ours]], len(candidates))
            times += 1
            again = order.counts[ours] > times
            ours, owners, theirs = ours[again], owners[again], theirs[order.counts[theirs] > times]
        matches.append(matched / len(references))
    typical = np.full(len(candidates), ngrams.lengths[references].mean())
    return _bleu(_bleu_rows(matches, ngrams.lengths[candidates], typical))["bleu_4"]


def _bleu_rows(
    matches: Sequence[ArrayLike], lengths: Indices, references: Indices | Floats
) -> Floats:
    guesses = [np.maximum(0, lengths - order) for order in range(ORDERS)]
    return np.column_stack([references, *guesses, *matches]).astype(np.float64)


def _bleu(totals: Floats) -> Scores:
    reference, guesses, matches = np.split(totals, [1, 1 + ORDERS], axis=1)
    precisions = np.cumprod((matches + _TINY) / (guesses + _SMALL), axis=1)
    brevity = np.exp(np.minimum(0, 1 - (reference + _SMALL) / (guesses[:, :1] + _TINY)))
    scores = brevity * precisions ** (1 / np.arange(1, ORDERS + 1))
    return {f"bleu_{order + 1}": scores[:, order] for order in range(ORDERS)}
