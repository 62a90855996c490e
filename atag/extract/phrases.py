"""Symbols to phrases: each holds at most one finding, with the words said directly of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from atag.extract.finding import Modifier, Status
from atag.extract.mention import Mention
from atag.extract.rulebook import listed
from atag.extract.symbols import UNKNOWN, Symbol

Claim = Status | Literal["hypothetical"]

_LINKS = (
    "none",
    "comma",
    "colon",
    "with",
    "like",
    "and",
    "or",
    "versus",
    "there",
    "break",
)  # weakest first
_INFERENCES = ("suggests", "means", "cause")
_PREDICATES = frozenset({"verb", "verbs", "maybe", *_INFERENCES})
_LEADS: dict[str, Claim] = {
    "no": "absent",
    "not": "absent",
    "loss": "absent",
    "maybe": "uncertain",
    "possible": "uncertain",
    "exclude": "uncertain",
    "suggests": "uncertain",
    "if": "hypothetical",
    "history": "hypothetical",
}
_VERDICTS: dict[str, Claim] = {
    "gone": "absent",
    "unseen": "absent",
    "none": "absent",
    "excluded": "absent",
    "doubted": "uncertain",
    "unread": "hypothetical",
}


@dataclass(slots=True, eq=False)
class Phrase:
    link: str = "break"
    """What joins it to the phrase before: one of `_LINKS`, or `infers`, `inside` or `twin`."""
    comma: bool = False
    head: Mention | None = None
    before: list[Modifier] = field(default_factory=list)
    after: list[Modifier] = field(default_factory=list)
    cue: str = ""
    """The role of the word that gave the `lead`."""
    lead: Claim | None = None
    """What a cue before the finding claims."""
    verdict: Claim | None = None
    """What a cue after the finding claims."""
    status: Claim = "present"
    roles: set[str] = field(default_factory=set)
    """The roles of its other words: `verb`, `the`, `tip`, `in` and so on."""
    subject: bool = False
    """Whether it starts with a noun that is no finding."""
    last: Symbol = UNKNOWN

    @property
    def attributes(self) -> list[Modifier]:
        return self.before + self.after

    @property
    def has_verb(self) -> bool:
        return "verb" in self.roles or "verbs" in self.roles

    def of_type(self, *types: str) -> list[Modifier]:
        return [modifier for modifier in self.attributes if modifier.type in types]


def _completes(second: Mention, first: Mention) -> bool:
    """Whether a general word only ends the name before it: "mass lesion", "Hickman line catheter"."""
    general_device = first.site == "device" and second.name in listed("general_devices")
    return general_device or second.name in ("lesion", first.name)


def _cue_is_spent(phrase: Phrase, mention: Mention) -> bool:
    """Whether the cue before a finding was about something else: "no kinking of the catheter"."""
    if phrase.cue in ("no", "not"):
        known = not phrase.roles.isdisjoint(("the", "sighted")) or mention.site == "device"
        return (known and "object" in phrase.roles) or phrase.roles >= {"word", "verb"}
    if phrase.lead in ("uncertain", "hypothetical") and "known" in phrase.roles:
        return True
    if phrase.cue == "if" or "cause" in phrase.roles:
        return "the" in phrase.roles
    return phrase.cue == "gone" and phrase.subject and phrase.has_verb


class _Chunker:
    """Reads symbols from left to right. After a finding, attributes wait until it is known whether
    they end that phrase ("effusion, small") or, in text without commas, begin the next."""

    def __init__(self) -> None:
        self.phrases = [Phrase()]
        self._waiting = Phrase("none")
        self._slot = ""  # what the last preposition or verb is still waiting for
        self._located: list[Modifier] = []

    def read(self, symbol: Symbol) -> None:
        role, phrase = symbol.role, self.phrases[-1]
        if phrase.last.role == "matter" and phrase.cue == "no" and role in ("attribute", "finding"):
            self._begin("none")  # "no acute disease emphysema"
        elif role in _PREDICATES and self._ends_a_location():
            self._begin("none")
        if symbol.modifier:
            self._attribute(symbol, symbol.modifier)
        elif isinstance(symbol, Mention):
            self._finding(symbol)
        elif role == "that":
            return self._link("comma") if self.phrases[-1].head else None
        elif role == "advice":
            return self._link("break")
        elif role in _LINKS[1:]:
            return self._link(role)
        elif role in _LEADS or role in _INFERENCES:
            self._lead(role)
        elif role in _VERDICTS:
            self._verdict(role)
        else:
            self._word(symbol)
        self.phrases[-1].last = symbol
        self.phrases[-1].roles.add("said")
        return None

    def settle(self) -> None:
        """Give the current phrase whatever was waiting."""
        phrase, waiting = self.phrases[-1], self._waiting
        phrase.after += self._located + waiting.before
        self._located, self._slot = [], ""
        if waiting.before or waiting.roles:
            self._waiting = Phrase("none")

    def _ends_a_location(self) -> bool:
        """Whether this phrase is as the last in "opacities in the mid and lower lung are ..."."""
        phrase = self.phrases[-1]
        if phrase.head or phrase.link != "and" or phrase.comma or phrase.last.type != "place":
            return False
        previous = self.phrases[-2]
        organ = phrase.last.name in listed("organs")
        return "located" in previous.roles and not previous.has_verb and not organ

    def _begin(self, link: str) -> Phrase:
        """Start a phrase with whatever was waiting."""
        phrase, self._waiting = self._waiting, Phrase("none")
        phrase.link = link
        self.settle()
        self.phrases.append(phrase)
        return phrase

    def _link(self, role: str) -> None:
        phrase = self.phrases[-1]
        if (
            phrase.last.role in _LEADS
            and phrase.link != "none"
            and role in ("there", "with", "like", "colon")
        ):
            return  # "I do not think there is a pneumothorax", "the differential includes: ..."
        if phrase.roles:
            self.settle()
            phrase = self._begin(role)
        elif phrase.link != "colon" or role != "there":
            phrase.link = max(phrase.link, role, key=_LINKS.index)
        phrase.comma |= role == "comma"

    def _attribute(self, symbol: Symbol, modifier: Modifier) -> None:
        phrase = self.phrases[-1]
        if not phrase.head:
            phrase.before.append(modifier)
            placed = "in" in phrase.roles or phrase.has_verb
            phrase.subject |= symbol.noun and modifier.type == "place" and not placed
        elif self._slot == "verb":
            phrase.after.append(modifier)
            self._slot = ""
        elif (self._slot and not self._waiting.before) and (
            modifier.type == "place"
            or (modifier.type == "side" and self._located in ([], [modifier]))
        ):
            self._located.append(modifier)
        else:
            if self._located:
                self.settle()
            self._waiting.before.append(modifier)

    def _finding(self, mention: Mention) -> None:
        phrase = self.phrases[-1]
        if phrase.head and phrase.last is phrase.head:
            if _completes(mention, phrase.head):
                phrase.head.last = mention.last
                return
            if not phrase.head.noun:  # "atelectatic opacity"
                self._waiting.before += phrase.before
            phrase = self._begin("none" if phrase.head.noun else "twin")
        elif phrase.head:
            inside = self._slot in ("near", "of") or (self._slot == "in" and not self._located)
            if inside:
                self._waiting.before[:0], self._located = self._located, []
            elif (
                self._located and not self._waiting.before and mention.name not in listed("unsided")
            ):
                self._waiting.before += self._located  # "cavitation within the left apical mass"
            phrase = self._begin("inside" if inside else "none")
        elif _cue_is_spent(phrase, mention):
            phrase.lead, phrase.cue = "present", ""
        phrase.head = mention
        phrase.before += mention.implied

    def _lead(self, role: str) -> None:
        phrase, infers = self.phrases[-1], role in _INFERENCES
        if phrase.head:
            self.settle()
            phrase = self._begin("none")
        if infers and phrase.link in ("none", "comma"):
            phrase.link = "infers"
        if role == "cause":
            phrase.roles.add(role)
            if (
                phrase.lead != "uncertain"
            ):  # what causes something is there, whatever is said of that
                phrase.lead, phrase.cue = None, ""
            return
        denied = phrase.cue == "no" and (infers or role == "history")
        settled = denied or (phrase.lead == "hypothetical" and role != "no")
        if role in _LEADS and not settled:
            phrase.lead, phrase.cue = _LEADS[role], role
        phrase.roles -= {"word", "object", "the", "verb", "verbs", "sighted"}

    def _verdict(self, role: str) -> None:
        phrase = self.phrases[-1]
        self.settle()
        if "portion" in phrase.roles or (role == "unseen" and "tip" in phrase.roles):
            return
        elsewhere = role == "none" and "located" in phrase.roles  # "on the right none on the left"
        if phrase.head and not phrase.verdict and not elsewhere:
            phrase.verdict = _VERDICTS[role]
        else:
            phrase = self._begin("none") if phrase.head else phrase
            phrase.lead, phrase.cue = _VERDICTS[role], role

    def _word(self, symbol: Symbol) -> None:
        phrase = self.phrases[-1]
        role = "word" if symbol.role in ("matter", "missed", "non") else symbol.role
        if not phrase.head:
            if role in ("in", "of", "near") and phrase.last.role in ("word", "matter", "seen"):
                phrase.roles.add("object")
            if role == "word":
                phrase.subject |= not phrase.roles - {"said", "the"} and not phrase.lead
                role = "word" if phrase.roles.isdisjoint(("in", "sighted", "near")) else "said"
            elif role == "shows":  # "the bones show ..."
                phrase.before = [m for m in phrase.before if m.name not in listed("organs")]
            phrase.roles.add("sighted" if role == "seen" else role)
        elif role in ("a", "the", "measure", "adjacent"):
            if self._located and role != "measure":
                self.settle()
            self._waiting.roles.add(role)
        elif role in ("verb", "verbs", "shows") and self._waiting.of_type("place"):
            self._begin("none").roles.add(role)  # "no effusion lungs are hyperinflated"
        elif role != "word":
            self.settle()
            self._slot = role if role in ("in", "near", "of") else ""
            if role in ("verb", "verbs"):
                self._slot = "verb"
            if role == "partly" and phrase.cue == "loss":  # "clearing of the opacity is incomplete"
                phrase.lead = "present"
            phrase.roles.update(("located", role) if role in ("in", "of") else (role,))


def chunk(symbols: Iterable[Symbol]) -> list[Phrase]:
    chunker = _Chunker()
    for symbol in symbols:
        chunker.read(symbol)
    chunker.settle()
    return [phrase for phrase in chunker.phrases if phrase.roles or phrase.link == "colon"]
