"""A written report with its evidence, as `atag generate --json` prints it."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, TypeVar

from msgspec import Struct

from atag.certainty import Certainty, Wording
from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.model.decoders.outputs import Predictions, section_text
from atag.model.sensitivity import Sensitivity
from atag.types import VIEWS, Section, View

NOTICE = "A research draft, written by a model. It is not a diagnosis."

Stance = Literal["asserted", "denied", "open"]
"""What a sentence does with a finding. `open` is for one that is not excluded."""
Result = TypeVar("Result")


class DraftFinding(Struct, frozen=True):
    abnormality: str
    concept: str
    probability: float
    reported: bool
    """Whether the report says that it is, or may be, there."""
    attributes: dict[str, float]
    certainty: Certainty | None
    """None if the report does not speak of it."""
    peak: dict[View, tuple[float, float]]
    """Where it is likeliest: x and y as fractions of each image, from the top left."""


class SentenceEvidence(Struct, frozen=True):
    """One node of the graph that a sentence speaks of."""

    abnormality: str
    concept: str
    """A RadLex id, or one that begins with `local:`."""
    status: Stance
    probability: float
    attention: dict[View, list[list[float]]]
    """Rows from the top, over the whole of each image."""


class DraftSentence(Struct, frozen=True):
    section: Section
    text: str
    findings: list[SentenceEvidence]
    certainty: Certainty | None
    """That of its surest finding. None if it has none."""


class Draft(Struct, frozen=True):
    id: str
    report: str
    findings: list[DraftFinding]
    sentences: list[DraftSentence]
    sensitivity: Sensitivity
    images: dict[View, str]
    """The file that was read for each view."""
    notes: list[str]
    """Files that were repaired, or skipped for a clearer one."""
    refused: list[str]
    """Why files that were found with the study could not be used."""
    unused: list[str] = []
    """Why each other file that was given was not read."""
    wording: Wording = "calibrated"
    findings_text: str = ""
    impression_text: str = ""
    notice: str = NOTICE

    def __repr__(self) -> str:
        """Without the id, the text or the files' names, which are patient data."""
        reported = sum(finding.reported for finding in self.findings)
        return f"<Draft of {len(self.sentences)} sentences, {reported} findings reported>"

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


def make_draft(
    predictions: Predictions,
    row: int,
    graph: Graph,
    *,
    id: str,
    sensitivity: Sensitivity,
    images: Mapping[View, object],
    notes: Iterable[object] = (),
    refused: Iterable[object] = (),
    unused: Iterable[object] = (),
) -> Draft:
    """That of the study in `row`. `images` has the path of each view that was read."""
    report = predictions.sentences[row]
    return Draft(
        id=as_text(id),
        report=" ".join(sentence.text for sentence in report),
        findings=findings_of(predictions, row, graph, images),
        sentences=sentences_of(predictions, row, graph, images),
        sensitivity=sensitivity,
        images={view: as_text(path) for view, path in images.items()},
        notes=[*map(as_text, notes)],
        refused=[*map(as_text, refused)],
        unused=[*map(as_text, unused)],
        wording=predictions.wording,
        findings_text=section_text(report, "findings"),
        impression_text=section_text(report, "impression"),
    )


def findings_of(
    predictions: Predictions, row: int, graph: Graph, views: Collection[View] = ()
) -> list[DraftFinding]:
    def peak(column: int) -> dict[View, tuple[float, float]]:
        points = [] if predictions.peaks is None else predictions.peaks[row, :, column].tolist()
        return {
            view: (round(x, 4), round(y, 4))
            for view, (x, y) in zip(VIEWS, points, strict=False)
            if view in views and not math.isnan(x)
        }

    said = {column for sentence in predictions.sentences[row] for column in sentence.asserts}
    pairs = iter(predictions.attributes[row].tolist())
    return [
        DraftFinding(
            abnormality=node.name,
            concept=node.concept,
            probability=round(float(predictions.abnormalities[row, column]), 6),
            reported=column in said,
            attributes={attribute.name: round(next(pairs), 6) for attribute in node.attributes},
            certainty=predictions.certainties[row].get(node.name),
            peak=peak(column),
        )
        for column, node in enumerate(graph.abnormalities)
    ]


def sentences_of(
    predictions: Predictions, row: int, graph: Graph, views: Collection[View]
) -> list[DraftSentence]:
    def evidence(column: int, status: Stance) -> SentenceEvidence:
        node = graph.abnormalities[column]
        attention = {
            view: weights.astype(float).round(4).reshape(math.isqrt(len(weights)), -1).tolist()
            for view, weights in zip(VIEWS, predictions.attention[row, :, column], strict=True)
            if view in views and weights.max() > weights.min()  # some presets have no attention
        }
        probability = round(float(predictions.abnormalities[row, column]), 6)
        return SentenceEvidence(node.name, node.concept, status, probability, attention)

    return [
        DraftSentence(
            sentence.section,
            sentence.text,
            [evidence(column, "asserted") for column in sentence.asserts]
            + [evidence(column, "denied") for column in sentence.denies]
            + [evidence(column, "open") for column in sentence.leaves_open],
            sentence.certainty,
        )
        for sentence in predictions.sentences[row]
    ]
