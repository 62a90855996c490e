"""Answers that never look at the study's images. A score means little unless it beats them."""

from collections.abc import Callable

import numpy as np

from atag.extract.chexpert import LABELS
from atag.metrics.clinical.chexpert import LABEL_SETS
from atag.metrics.clinical.labeler import Labeler, Reports
from atag.metrics.measure import Floats, Indices, ratio
from atag.metrics.nlg.measures import distinct_texts
from atag.metrics.nlg.ngrams import NGrams
from atag.metrics.nlg.overlap import constant_bleu
from atag.metrics.nlg.tokenizers import Tokenizer

SAMPLE = 3000
"""A constant report is chosen from at most this many reports, and on at most as many."""

Merit = Callable[[Reports, Reports], Floats]
"""From references and candidates to each candidate's score as the answer to them all."""


def bleu_merit(tokenizer: Tokenizer) -> Merit:
    """Corpus BLEU-4."""

    def merit(references: Reports, candidates: Reports) -> Floats:
        texts, numbers = distinct_texts(references, [candidates], tokenizer)
        return constant_bleu(NGrams(texts, tokenizer.split), *numbers)

    return merit


def efficacy_merit(labeler: Labeler, label_set: str) -> Merit:
    """Micro F1 over one of `LABEL_SETS`."""
    columns = [LABELS.index(label) for label in LABEL_SETS[label_set]]

    def merit(references: Reports, candidates: Reports) -> Floats:
        true = labeler.positives(references)[:, columns].mean(axis=0)
        said = labeler.positives(candidates)[:, columns]
        return ratio(2 * said @ true, said.sum(axis=1) + true.sum(), 0)

    return merit


def validated_constant(
    merit: Merit, training: Reports, validation: Reports, size: int, seed: int
) -> Reports:
    """The training report that does best on validation, `size` times."""
    candidates = training.take(_order(len(training), seed)[:SAMPLE])
    judges = validation.take(_order(len(validation), seed)[:SAMPLE])
    return candidates.take(np.full(size, merit(judges, candidates).argmax()))


def halved_constant(merit: Merit, references: Reports, seed: int) -> Reports:
    """For want of a validation split: each half gets the other half's best reference."""
    halves = np.array_split(_order(len(references), seed), 2)
    answers = np.empty(len(references), np.intp)
    for half, other in (halves, halves[::-1]):
        sample = references.take(other[:SAMPLE])
        answers[half] = other[merit(sample, sample).argmax()]
    return references.take(answers)


def shuffled(generated: Reports, seed: int) -> Reports:
    """Each study gets the report that was written for another."""
    return generated.take(derangement(len(generated), seed))


def derangement(size: int, seed: int) -> Indices:
    """A random order that leaves nothing in its place."""
    order = _order(size, seed)
    return np.roll(order, 1)[order.argsort()]


def _order(size: int, seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(size)
