"""The unit of the grammar: at most one finding, with the words said directly of it."""

from typing import Literal

from msgspec import Struct, field

from atag.extract.finding import FindingAttribute, Status
from atag.extract.grammar.symbols import PLAIN, Mention, Symbol

Claim = Status | Literal["hypothetical"]

LEADS: dict[str, Claim] = {
    "no": "absent",
    "not": "absent",
    "loss": "absent",
    "maybe": "uncertain",
    "possible": "uncertain",
    "differential": "uncertain",
    "exclude": "uncertain",
    "suggests": "uncertain",
    "if": "hypothetical",
    "history": "hypothetical",
    "aged": "hypothetical",
    "past": "hypothetical",
    "treated": "hypothetical",
}
"""The roles of the cues that stand before a finding, and what they claim."""

VERDICTS: dict[str, Claim] = {
    "gone": "absent",
    "unseen": "absent",
    "none": "absent",
    "excluded": "absent",
    "doubted": "uncertain",
    "unassessed": "hypothetical",
}
"""The same for cues that stand after a finding. Where none came before, they lead."""


class Phrase(Struct, eq=False, gc=False):
    link: str = "break"
    """What joins it to the phrase before. The role of a joining word, or:

    - `adjoins`: nothing, as in text without commas
    - `infers`: "an opacity *suggests* pneumonia"
    - `inside`: "the opacity *around* the tube"
    - `twin`: the same finding on another side, as in "large left *and* small right effusions"
    """
    comma: bool = False
    """Whether a comma came before it, with or without a joining word."""
    head: Mention | None = None
    before: list[FindingAttribute] = field(default_factory=list)
    after: list[FindingAttribute] = field(default_factory=list)
    cue: str = ""
    """The role of the word that gave the `lead`."""
    lead: Claim | None = None
    verdict: Claim | None = None
    status: Claim = "present"
    roles: set[str] = field(default_factory=set)
    """The roles of its other words, such as `verb`, `the` and `tip`, and these:

    - `word`: an unknown word came first, and `object`: a preposition followed that
    - `governed`: "the" followed an unknown word, which is then likely a verb
    - `sighted`: "seen" or the like came before the finding
    - `located`: "in" or "of" came after the finding
    - `answered`: the finding was a label, and a colon and an answer followed
    """
    subject: bool = False
    """Whether it starts with a noun that is no finding."""
    last: Symbol = PLAIN
    empty: bool = True

    @property
    def attributes(self) -> list[FindingAttribute]:
        return self.before + self.after

    @property
    def has_verb(self) -> bool:
        return "verb" in self.roles or "verbs" in self.roles

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    def of_type(self, *types: str) -> list[FindingAttribute]:
        return [attribute for attribute in self.before + self.after if attribute.type in types]

    def is_among(self, names: frozenset[str]) -> bool:
        return self.head is not None and self.head.name in names
