"""The text metrics of several systems, with each distinct text tokenised and counted once."""

from collections.abc import Collection, Sequence

import numpy as np

from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Measure
from atag.metrics.nlg.meteor import align, meteor
from atag.metrics.nlg.ngrams import NGrams
from atag.metrics.nlg.overlap import Overlap
from atag.metrics.nlg.tokenizers import Tokenize

_OVERLAPS = {"bleu": Overlap.bleu, "rouge_l": Overlap.rouge_l, "cider": Overlap.cider}


def text_measures(
    references: Reports,
    systems: Sequence[Reports],
    wanted: Collection[str],
    tokenizers: tuple[Tokenize, Tokenize],
) -> list[list[Measure]]:
    measures: list[list[Measure]] = [[] for _ in systems]
    sides = [(tokenizers[0], references), *((tokenizers[1], reports) for reports in systems)]

    if metrics := [metric for name, metric in _OVERLAPS.items() if name in wanted]:
        numbers: dict[tuple[Tokenize, str], int] = {}
        theirs, *ours = (
            np.array([numbers.setdefault((split, text), len(numbers)) for text in side.bodies])
            for split, side in sides
        )
        ngrams = NGrams([split(text) for split, text in numbers])
        for system, generated in zip(measures, ours, strict=True):
            overlap = Overlap(ngrams, theirs, generated)
            system += [metric(overlap) for metric in metrics]

    if "meteor" in wanted:
        first, *rest = ([" ".join(split(text)) for text in side.bodies] for split, side in sides)
        pairs = [list(zip(first, texts, strict=True)) for texts in rest]
        counts = align(pair for system in pairs for pair in system)
        for system, its_pairs in zip(measures, pairs, strict=True):
            system.append(meteor([counts[pair] for pair in its_pairs]))
    return measures
