"""What extraction finds in a report."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from atag.kg.ontology.concept import AttributeType

Status = Literal["present", "absent", "uncertain"]

Labels = dict[str, int | None]
"""Each CheXpert label to 1 (present), 0 (absent), -1 (uncertain) or None (not mentioned)."""

SkipReason = Literal["no usable text", "not in English", "not a chest exam"]


class Span(NamedTuple):
    """A stretch of a report: `text[start:end]`."""

    start: int
    end: int


class FindingAttribute(Struct, frozen=True, gc=False):
    """An attribute said of a finding."""

    name: str
    concept: str
    type: AttributeType


class Finding(Struct, frozen=True, gc=False):
    """One mention of an abnormality. `text[start:end]` holds its words."""

    abnormality: str
    concept: str
    status: Status
    attributes: tuple[FindingAttribute, ...]
    start: int
    end: int
    size_mm: float | None = None
    """Its largest present dimension."""
    tip: str | None = None
    """Where a device ends, such as "superior vena cava" or "4.2 cm above carina"."""
    malpositioned: bool | None = None
    """Whether a device is misplaced. None if the report does not say where it lies."""


class Recommendation(Struct, frozen=True, gc=False):
    """Advice for a further exam or action. `text[start:end]` holds its words."""

    start: int
    end: int
    exam: str | None = None
    """Such as "CT", "radiograph" or "biopsy"."""
    interval: str | None = None
    """Such as "3 months" or "6-8 weeks"."""


class Extraction(Struct, frozen=True, gc=False):
    """All that was read in one report. It holds positions in the text, and never the text."""

    findings: list[Finding]
    labels: Labels
    recommendations: list[Recommendation] = []
    unread: list[Span] = []
    """What is neither a finding, a normal statement nor boilerplate. It withholds No Finding."""
    skipped: SkipReason | None = None
    """Why the report has no findings and no labels, if so."""

    def moved(self, move: Callable[[int, int], tuple[int, int]]) -> Self:
        """With each start and end mapped to its place in another form of the text."""

        def moved_item(item: Any) -> Any:
            start, end = move(item.start, item.end)
            return replace(item, start=start, end=end)

        return replace(
            self,
            findings=[*map(moved_item, self.findings)],
            recommendations=[*map(moved_item, self.recommendations)],
            unread=[Span(*move(*span)) for span in self.unread],
        )
