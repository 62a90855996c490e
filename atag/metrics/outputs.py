"""All that an evaluation needs to know of a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon


@dataclass(frozen=True, slots=True)
class Classification:
    """Test studies by labels. Only studies that are labelled are scored."""

    names: list[str]
    truth: NDArray[np.bool_]
    probabilities: NDArray[np.float32]
    shuffled: NDArray[np.float32]
    """The probabilities when each study is given another study's images."""
    thresholds: NDArray[np.float32]
    """One per label, chosen on validation."""


@dataclass(frozen=True, slots=True, repr=False)
class RunOutputs:
    """A run's answers on its test split. Lists and matrix rows follow `ids`."""

    ids: list[str]
    references: list[str]
    """Findings with Impression, whole. Empty where the study has no text."""
    generated: list[str]
    shuffled: list[str]
    """What the model writes when each study is given another study's images."""
    nearest: list[str]
    """The report of the training study whose images are most alike."""
    labelled: NDArray[np.bool_]
    abnormalities: Classification
    attributes: Classification
    """Named `abnormality/attribute`."""
    training_references: list[str]
    validation_references: list[str]
    settings: dict[str, str]
    """What identifies the run, its snapshot and its search, for the signature."""
    graph: Graph
    lexicon: Lexicon
    """The one that labelled the run's studies."""
    present: list[list[str]] | None = None
    """All abnormalities in each study's labels, in the graph or not. By default, the graph's."""
    planned: NDArray[np.bool_] | None = None
    """Studies by abnormalities: what the decoder was told to assert, if it follows a plan."""

    @property
    def writes(self) -> bool:
        """False for a classifier alone."""
        return any(self.generated)
