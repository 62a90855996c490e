"""What a model makes of some studies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.certainty import Certainty, Wording
from atag.types import Section


class Sentence(NamedTuple):
    section: Section
    text: str
    asserts: tuple[int, ...] = ()
    """The abnormalities that it says are, or may be, there: their places in `graph.names`."""
    denies: tuple[int, ...] = ()
    leaves_open: tuple[int, ...] = ()
    """Those that it names as not excluded."""
    certainty: Certainty | None = None
    """That of its surest finding."""


@dataclass(frozen=True, slots=True)
class Predictions:
    sentences: list[list[Sentence]]
    abnormalities: NDArray[np.float32]
    """Probabilities, by `graph.names`."""
    attributes: NDArray[np.float32]
    """By `graph.pairs`: the probability that the abnormality is there and has the attribute."""
    attention: NDArray[np.float32]
    """[studies, views, abnormalities, positions]. Positions are a square grid, row by row."""
    wording: Wording
    certainties: list[dict[str, Certainty]]
    """What each study's text says of each abnormality that it names or covers."""
    peaks: NDArray[np.float32] | None = None
    """[studies, views, abnormalities, 2]: x and y, as fractions of the image, or NaN."""
    planned: NDArray[np.bool_] | None = None
    """By `graph.names`, for a model that plans."""

    @property
    def reports(self) -> list[str]:
        """Each study's Findings with its Impression."""
        return [" ".join(sentence.text for sentence in report) for report in self.sentences]

    def section(self, name: Section) -> list[str]:
        """Each study's Findings, or its Impression."""
        return [section_text(report, name) for report in self.sentences]


def section_text(report: Iterable[Sentence], name: Section) -> str:
    return " ".join(sentence.text for sentence in report if sentence.section == name)
