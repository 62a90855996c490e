"""BLEU, ROUGE-L and CIDEr-D, with pycocoevalcap's constants and conventions."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import LCSseq

from atag.metrics.measure import Floats, Indices, Measure, Scores, averaged, pooled, ratio
from atag.metrics.nlg.ngrams import ORDERS, NGrams, Shared

_TINY, _SMALL = 1e-15, 1e-9
_ROUGE_BETA = 1.2
_CIDER_SIGMA = 6.0


class Overlap:
    """Pairs of texts, given by their numbers in `ngrams`, for any number of systems."""

    def __init__(self, ngrams: NGrams, references: Indices) -> None:
        self._ngrams, self._references = ngrams, references

    @cached_property
    def _idf(self) -> list[tuple[Floats, Floats]]:
        """For each order, CIDEr's weight of each n-gram, and the norm of each text's vector."""
        size, texts = len(self._references), len(self._ngrams.lengths)
        uses = np.bincount(self._references, minlength=texts).astype(np.float64)
        found = []
        for order in self._ngrams.orders:
            frequency = np.bincount(order.grams, uses[order.texts], order.kinds)
            idf = np.log(size / np.maximum(1, frequency))
            squares = (order.counts * idf[order.grams]) ** 2
            found.append((idf, np.sqrt(np.bincount(order.texts, squares, texts))))
        return found

    def measures(self, generated: Indices, wanted: Collection[str]) -> Iterator[Measure]:
        if {"bleu", "cider"} & set(wanted):
            shared = [order.shared(generated, self._references) for order in self._ngrams.orders]
        if "bleu" in wanted:
            yield self._bleu(generated, shared)
        if "rouge_l" in wanted:
            yield self._rouge_l(generated)
        if "cider" in wanted:
            yield self._cider(generated, shared)

    def _bleu(self, generated: Indices, shared: Sequence[Shared]) -> Measure:
        matches = [np.bincount(each.pairs, each.clipped, len(generated)) for each in shared]
        lengths = self._ngrams.lengths
        rows = _bleu_rows(matches, lengths[generated], lengths[self._references])
        return pooled(rows, _bleu, per_report=True)

    def _rouge_l(self, generated: Indices) -> Measure:
        strings, lengths = self._ngrams.strings, self._ngrams.lengths
        pairs = zip(self._references.tolist(), generated.tolist(), strict=True)
        common = [LCSseq.similarity(strings[theirs], strings[ours]) for theirs, ours in pairs]
        weight = _ROUGE_BETA**2
        whole = lengths[generated] + weight * lengths[self._references]
        return averaged({"rouge_l": ratio(np.multiply(1 + weight, common), whole, 1)})

    def _cider(self, generated: Indices, shared: Sequence[Shared]) -> Measure:
        """Undefined for a single pair, where every n-gram weighs nothing."""
        size = len(generated)
        similarity = np.zeros(size)
        for each, (idf, norms) in zip(shared, self._idf, strict=True):
            products = idf[each.grams] ** 2 * each.clipped * each.in_reference
            scale = norms[generated] * norms[self._references]
            similarity += ratio(np.bincount(each.pairs, products, size), scale, 0)
        bigrams = np.maximum(0, self._ngrams.lengths - 1)
        gap = bigrams[generated] - bigrams[self._references]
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
