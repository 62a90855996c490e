"""The text metrics of several systems, with each distinct text tokenised and counted once."""

from collections.abc import Collection, Sequence

import numpy as np

from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Indices, Measure
from atag.metrics.nlg.meteor import align, meteor
from atag.metrics.nlg.ngrams import NGrams
from atag.metrics.nlg.overlap import Overlap
from atag.metrics.nlg.tokenizers import Tokenizer


def distinct_texts(
    references: Reports, systems: Sequence[Reports], tokenizer: Tokenizer
) -> tuple[list[str], list[Indices]]:
    """The cleaned texts, and the number of each reference and then of each system's reports."""
    sides = [map(tokenizer.reference, references.bodies)]
    sides += [map(tokenizer.generated, reports.bodies) for reports in systems]
    numbers: dict[str, int] = {}
    rows = [np.array([numbers.setdefault(text, len(numbers)) for text in side]) for side in sides]
    return list(numbers), rows


def text_measures(
    references: Reports, systems: Sequence[Reports], wanted: Collection[str], tokenizer: Tokenizer
) -> list[list[Measure]]:
    measures: list[list[Measure]] = [[] for _ in systems]
    texts, (theirs, *ours) = distinct_texts(references, systems, tokenizer)

    if {"bleu", "rouge_l", "cider"} & set(wanted):
        overlap = Overlap(NGrams(texts, tokenizer.split), theirs)
        for system, generated in zip(measures, ours, strict=True):
            system += overlap.measures(generated, wanted)

    if "meteor" in wanted:
        texts = [" ".join(tokenizer.split(text)) for text in texts]
        pairs = [[(texts[a], texts[b]) for a, b in zip(theirs, own, strict=True)] for own in ours]
        counts = align(pair for system in pairs for pair in system)
        for system, its_pairs in zip(measures, pairs, strict=True):
            system.append(meteor([counts[pair] for pair in its_pairs]))
    return measures
