"""A written report with its evidence, as `atag generate --json` prints it."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from atag.certainty import Certainty, Wording
from atag.errors import AtagError
from atag.images.placement import Point
from atag.images.read import Radiograph
from atag.kg.graph import Graph
from atag.model.decoders.outputs import Predictions, section_text
from atag.model.sensitivity import Sensitivity
from atag.types import VIEWS, Section, View

if TYPE_CHECKING:
    import polars as pl

_TEXT_COLUMNS = ("id", "report", "findings_text", "impression_text")
NOTICE = "A research draft, written by a model. It is not a diagnosis."
_NO_TEXT = "This run has no text in this wording, which does not mean that the study is normal."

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
    peak: dict[View, Point]
    """Where it is likeliest: x and y as fractions of each image, from the top left."""
    validated_views: list[View]
    """Those in which the run's peak for it beat a fixed point, on held-out boxes."""


class SentenceEvidence(Struct, frozen=True):
    """One node of the graph that a sentence speaks of."""

    abnormality: str
    concept: str
    """A RadLex id, or one that begins with `local:`."""
    status: Stance
    probability: float
    attention: dict[View, list[list[float]]]
    """Rows from the top, over each image as it was read: upright, and without its border."""


class DraftSentence(Struct, frozen=True):
    section: Section
    text: str
    findings: list[SentenceEvidence]
    certainty: Certainty | None
    """That of its surest finding. None if it has none."""

    def __repr__(self) -> str:
        return f"<DraftSentence of the {self.section}, on {len(self.findings)} findings>"


class Draft(Struct, frozen=True):
    id: str
    report: str
    findings: list[DraftFinding]
    sentences: list[DraftSentence]
    sensitivity: Sensitivity
    images: dict[View, str]
    """The file that was read for each view."""
    notes: list[str]
    """Files that were repaired, doubted or not used."""
    refused: list[str]
    """Why files that were found with the study could not be used."""
    unused: list[str] = []
    """The notes on files that were not used."""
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
        return "\n".join([*(lines or [_NO_TEXT]), "", self.notice])


class Failure(Struct, frozen=True):
    id: str
    reason: str
    forceable: bool = False
    """Whether `force` would overrule all that stopped it."""

    def __repr__(self) -> str:
        return "<Failure: see its id and reason>"


def only(results: Iterable[Result | Failure]) -> Result:
    """The result of a single study, whose failure is an error."""
    (result,) = results
    if isinstance(result, Failure):
        raise AtagError(result.reason)
    return result


def as_text(named: object) -> str:
    """A file's name can hold bytes that are not UTF-8, which JSON cannot."""
    return str(named).encode(errors="replace").decode()


def make_draft(
    predictions: Predictions,
    row: int,
    graph: Graph,
    *,
    id: str,
    sensitivity: Sensitivity,
    images: Mapping[View, Radiograph],
    localises: Sequence[bool] = (),
    notes: Iterable[object] = (),
    refused: Iterable[object] = (),
    unused: Iterable[object] = (),
) -> Draft:
    """That of the study in `row`. `localises` has the abnormalities whose maps are validated."""
    report = predictions.sentences[row]
    return Draft(
        id=as_text(id),
        report=" ".join(sentence.text for sentence in report),
        findings=_findings(predictions, row, graph, images, localises),
        sentences=_sentences(predictions, row, graph, images),
        sensitivity=sensitivity,
        images={view: as_text(image.path) for view, image in images.items()},
        notes=[*map(as_text, notes)],
        refused=[*map(as_text, refused)],
        unused=[*map(as_text, unused)],
        wording=predictions.wording,
        findings_text=section_text(report, "findings"),
        impression_text=section_text(report, "impression"),
    )


def drafts_frame(results: Iterable[Draft | Failure], graph: Graph) -> "pl.DataFrame":
    """A row for each study: its texts, notes or error, then each abnormality's probability."""
    import polars as pl

    def row(result: Draft | Failure) -> dict[str, object]:
        if isinstance(result, Failure):
            return {"id": as_text(result.id), "error": as_text(result.reason)}
        return {
            **{finding.abnormality: finding.probability for finding in result.findings},
            **{name: getattr(result, name) for name in _TEXT_COLUMNS},
            "notes": result.notes + result.refused,
        }

    texts = dict.fromkeys([*_TEXT_COLUMNS, "error"], pl.String())
    schema = {**texts, "notes": pl.List(pl.String), **dict.fromkeys(graph.names, pl.Float64())}
    return pl.DataFrame(list(map(row, results)), schema=schema)


def _findings(
    predictions: Predictions,
    row: int,
    graph: Graph,
    images: Mapping[View, Radiograph],
    localises: Sequence[bool],
) -> list[DraftFinding]:
    def peak(column: int) -> dict[View, Point]:
        points = [] if predictions.peaks is None else predictions.peaks[row, :, column].tolist()
        given = {
            view: images[view].placement.to_given(*point)
            for view, point in zip(VIEWS, points, strict=False)
            if view in images and not math.isnan(point[0])
        }
        return {view: (round(x, 4), round(y, 4)) for view, (x, y) in given.items()}

    validated = set(compress(graph.names, localises)) if "frontal" in images else set()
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
            validated_views=["frontal"] if node.name in validated else [],  # boxes are frontal
        )
        for column, node in enumerate(graph.abnormalities)
    ]


def _sentences(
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
