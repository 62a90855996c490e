"""What extraction finds in a report."""

from typing import Literal

from msgspec import Struct

from atag.kg.ontology.concept import AttributeType

Status = Literal["present", "absent", "uncertain"]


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
