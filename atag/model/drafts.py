"""A written report with its evidence, as `atag generate --json` prints it."""

import math
from collections.abc import Collection, Iterable
from typing import Literal, TypeVar

from msgspec import Struct

from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.model.decoders.outputs import Predictions
from atag.model.sensitivity import Sensitivity
from atag.types import VIEWS, Section, View

NOTICE = "A research draft, written by a model. It is not a diagnosis."

Status = Literal["asserted", "denied"]
Result = TypeVar("Result")


class DraftFinding(Struct, frozen=True):
    abnormality: str
    concept: str
    probability: float
    reported: bool
    """Whether the report says that it is, or may be, there."""
    attributes: dict[str, float]


class SentenceEvidence(Struct, frozen=True):
    """One node of the graph that a sentence speaks of."""

    abnormality: str
    concept: str
    """A RadLex id, or one that begins with `local:`."""
    status: Status
    probability: float
    attention: dict[View, list[list[float]]]
    """Rows from the top, over the whole of each image."""


class DraftSentence(Struct, frozen=True):
    section: Section
    text: str
    findings: list[SentenceEvidence]


class Draft(Struct, frozen=True):
    id: str
    report: str
    findings: list[DraftFinding]
    sentences: list[DraftSentence]
    sensitivity: Sensitivity
    images: dict[View, str]
    """The file that was read for each view."""
    notes: list[str]
    """Files that were repaired, or passed over for a clearer one."""
    refused: list[str]
    """Why files that were found with the study could not be used."""
    notice: str = NOTICE

    def __str__(self) -> str:
        sections: dict[str, list[str]] = {}
        for sentence in self.sentences:
            sections.setdefault(sentence.section.upper(), []).append(sentence.text)
        lines = [f"{section}: {' '.join(texts)}" for section, texts in sections.items()]
        return "\n".join([*lines, "", self.notice])


class Failure(Struct, frozen=True):
    id: str
    reason: str


def only(results: Iterable[Result | Failure]) -> Result:
    """The result of a single study, whose failure is an error."""
    (result,) = results
    if isinstance(result, Failure):
        raise AtagError(result.reason)
    return result


def as_text(named: object) -> str:
    """A file's name can hold bytes that are no UTF-8, which JSON cannot."""
    return str(named).encode(errors="replace").decode()


def findings_of(readings: Predictions, row: int, graph: Graph) -> list[DraftFinding]:
    said = {column for sentence in readings.sentences[row] for column in sentence.asserts}
    pairs = iter(readings.attributes[row].tolist())
    return [
        DraftFinding(
            abnormality=node.name,
            concept=node.concept,
            probability=round(float(readings.abnormalities[row, column]), 6),
            reported=column in said,
            attributes={attribute.name: round(next(pairs), 6) for attribute in node.attributes},
        )
        for column, node in enumerate(graph.abnormalities)
    ]


def sentences_of(
    readings: Predictions, row: int, graph: Graph, views: Collection[View]
) -> list[DraftSentence]:
    def evidence(column: int, status: Status) -> SentenceEvidence:
        node = graph.abnormalities[column]
        attention = {
            view: weights.astype(float).round(4).reshape(math.isqrt(len(weights)), -1).tolist()
            for view, weights in zip(VIEWS, readings.attention[row, :, column], strict=True)
            if view in views and weights.max() > weights.min()  # some presets have no attention
        }
        probability = round(float(readings.abnormalities[row, column]), 6)
        return SentenceEvidence(node.name, node.concept, status, probability, attention)

    return [
        DraftSentence(
            sentence.section,
            sentence.text,
            [evidence(column, "asserted") for column in sentence.asserts]
            + [evidence(column, "denied") for column in sentence.denies],
        )
        for sentence in readings.sentences[row]
    ]
