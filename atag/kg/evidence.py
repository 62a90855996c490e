"""Studies as they are loaded into a store on request. These records are patient data."""

from msgspec import Struct


class Mention(Struct, frozen=True):
    """A finding, with the sentence that says it, or the code if only an annotation does."""

    abnormality: str
    concept: str
    status: str
    attributes: tuple[str, ...]
    sentence: str


class StudyEvidence(Struct, frozen=True):
    id: str
    patient: str
    split: str
    mentions: tuple[Mention, ...]
