"""What a model makes of some studies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.types import Section


class Sentence(NamedTuple):
    section: Section
    text: str
    asserts: tuple[int, ...] = ()
    """The abnormalities that it says are, or may be, there: their places in `graph.names`."""
    denies: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Predictions:
    sentences: list[list[Sentence]]
    abnormalities: NDArray[np.float32]
    """Probabilities, by `graph.names`."""
    attributes: NDArray[np.float32]
    """By `graph.pairs`: the probability that the abnormality is there and has the attribute."""
    attention: NDArray[np.float32]
    """[studies, views, abnormalities, positions]. Positions are a square grid, row by row."""
    planned: NDArray[np.bool_] | None = None
    """By `graph.names`, for a model that plans."""

    @property
    def reports(self) -> list[str]:
        """Each study's Findings with its Impression."""
        return [" ".join(sentence.text for sentence in report) for report in self.sentences]
