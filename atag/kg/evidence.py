"""Studies as they are loaded into a store on request. These records are patient data."""

from msgspec import Struct


class Mention(Struct, frozen=True):
    """A finding, with the sentence that says just that. An annotation has none."""

    abnormality: str
    concept: str
    status: str
    attributes: tuple[str, ...]
    sentence: str = ""

    def __repr__(self) -> str:
        return f"<Mention: {self.abnormality}, {self.status}>"


class StudyEvidence(Struct, frozen=True):
    id: str
    patient: str
    split: str
    mentions: tuple[Mention, ...]
    examples: tuple[Mention, ...]
    """The mentions in its text that agree with `mentions`."""

    def __repr__(self) -> str:
        return f"<StudyEvidence: {len(self.mentions)} mentions>"
