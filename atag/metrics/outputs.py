"""All that an evaluation needs to know of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.certainty import Certainty
from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.metrics.measure import Flags, Indices

Point = tuple[float, float]
"""x and y, as fractions of the image from its top left."""

_BY_STUDY = (
    *("ids", "references", "generated", "shuffled", "nearest", "labelled", "present"),
    *("planned", "datasets", "drafts", "certainties"),
)


@dataclass(frozen=True, slots=True)
class Classification:
    """Studies by labels. Only the known labels of labelled studies are scored."""

    names: list[str]
    truth: Flags
    probabilities: NDArray[np.float32]
    shuffled: NDArray[np.float32]
    """The probabilities when each study is given another study's images."""
    thresholds: NDArray[np.float32]
    """One per label, chosen on validation."""
    known: Flags | None = None
    """By default every label is."""

    @property
    def mask(self) -> Flags:
        return np.ones_like(self.truth) if self.known is None else self.known

    def take(self, rows: Indices, names: Sequence[str] | None = None) -> "Classification":
        names = list(self.names if names is None else names)
        place = {name: column for column, name in enumerate(self.names)}
        columns = np.array([place[name] for name in names], np.intp)
        cells = np.ix_(rows, columns)
        matrices = self.truth[cells], self.probabilities[cells], self.shuffled[cells]
        return Classification(names, *matrices, self.thresholds[columns], self.mask[cells])


class BoxedFinding(NamedTuple):
    """One abnormality of one study, with the boxes that were drawn for it on one image."""

    study: str
    abnormality: str
    boxes: Sequence[tuple[float, float, float, float]]
    """Left, top, right and bottom."""
    peak: Point
    fixed: Point | None
    """The same for every study: the best point for this abnormality's training boxes."""


@dataclass(frozen=True, slots=True, repr=False)
class RunOutputs:
    """A run's answers on one split. Lists and matrix rows follow `ids`."""

    ids: list[str]
    references: list[str]
    """The chosen section, whole. Empty where the study has none."""
    generated: list[str]
    shuffled: list[str]
    """What the model writes when each study is given another study's images."""
    nearest: list[str] | None
    """The report of the training study whose images are most alike, if those are at hand."""
    labelled: Flags
    abnormalities: Classification
    attributes: Classification
    """Named `abnormality/attribute`."""
    training_references: list[str]
    validation_references: list[str]
    settings: dict[str, str]
    """What identifies the run, its snapshot, split, wording and search, for the signature."""
    graph: Graph
    lexicon: Lexicon
    """The one that labelled the run's studies."""
    present: list[list[str]] | None = None
    """All abnormalities in each study's labels, in the graph or not. By default, the graph's."""
    planned: Flags | None = None
    """Studies by abnormalities: what the decoder was told to assert, if it follows a plan."""
    datasets: list[str] | None = None
    drafts: list[str] | None = None
    """Each whole report in the default, calibrated wording."""
    certainties: list[dict[str, Certainty]] | None = None
    """What each of `drafts` says of each abnormality that it names or covers."""
    boxes: Sequence[BoxedFinding] = ()

    @property
    def writes(self) -> bool:
        """False for a classifier alone."""
        return any(self.generated) or any(self.drafts or ())

    @property
    def found(self) -> list[list[str]]:
        labels = self.abnormalities
        return self.present or [list(compress(labels.names, row)) for row in labels.truth]

    def take(self, rows: Indices) -> "RunOutputs":
        parts: dict[str, Any] = {}
        for name in _BY_STUDY:
            if isinstance(whole := getattr(self, name), list):
                parts[name] = [whole[row] for row in rows]
            elif whole is not None:
                parts[name] = whole[rows]
        kept = set(parts["ids"])
        return replace(
            self,
            **parts,
            abnormalities=self.abnormalities.take(rows),
            attributes=self.attributes.take(rows),
            boxes=[finding for finding in self.boxes if finding.study in kept],
        )
