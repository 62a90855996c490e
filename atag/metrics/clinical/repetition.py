"""Signs that a model repeats itself, recites its training reports or invents an earlier study."""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cache

import numpy as np

from atag.extract.comparison import compares
from atag.metrics.measure import Measure, averaged
from atag.metrics.nlg.tokenizers import words


def wording(text: str) -> str:
    """What is left of a report without its case, spacing and punctuation."""
    return " ".join(word for word in words(text) if word != ".")


def repetition(texts: Sequence[str], training: Set[str]) -> Measure:
    """`training` is the `wording` of each training report, where they are known."""
    wordings = list(map(cache(wording), texts))
    shares = {"comparisons": np.array(list(map(cache(compares), texts)), np.float64)}
    if training:
        shares["copied"] = np.array([text in training for text in wordings], np.float64)
    return replace(averaged(shares), details={"distinct": len(set(wordings))})
