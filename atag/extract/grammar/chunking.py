"""Symbols to phrases."""

from collections.abc import Iterable

from atag.extract.finding import FindingAttribute
from atag.extract.grammar.phrase import LEADS, VERDICTS, Phrase
from atag.extract.grammar.symbols import Mention, Symbol
from atag.extract.rulebook import listed

# Of several joining words in a row, the last in this list counts.
_BY_STRENGTH = "adjoins comma colon with like and or versus there likewise break"
_LINKS = {link: strength for strength, link in enumerate(_BY_STRENGTH.split())}
_INFERENCES = ("suggests", "means", "cause")
_VERBS = ("verb", "verbs")
_PREPOSITIONS = ("in", "of", "near")
_PREDICATES = frozenset({"maybe", *_VERBS, *_INFERENCES})


def _completes(second: Mention, first: Mention) -> bool:
    """Whether a general word only ends the name before it: "mass lesion", "PICC catheter"."""
    general_device = first.site == "device" and second.name in listed("general_devices")
    return general_device or second.name in ("lesion", first.name)


def _cue_is_spent(phrase: Phrase, mention: Mention) -> bool:
    """Whether the cue before a finding was about something else."""
    if phrase.cue in ("no", "not"):  # "no kinking of the catheter"
        known = phrase.has("the", "sighted") or mention.site == "device"
        if phrase.has("governed"):
            return True  # "does not reach the pneumothorax"
        return (known and phrase.has("object")) or (phrase.has("word") and phrase.has("verb"))
    if phrase.cue == "aged":  # "a 60-year-old man with a large right pneumothorax"
        return phrase.has("shows", "verb") or bool(phrase.of_type("side", "size"))
    if not phrase.cue and phrase.link == "or":  # "no kink or break in the catheter"
        return phrase.has("object") and (phrase.has("the") or mention.site == "device")
    if (
        phrase.lead != "absent" and phrase.has("known") and phrase.cue != "past"
    ):  # "may be the known mass"
        return phrase.lead is not None
    if phrase.cue == "maybe" and mention.site == "device":  # "consider retracting the tube"
        return phrase.has("the")
    if phrase.cue == "if" or phrase.has("cause"):  # "CT to assess the nodule"
        return phrase.has("the")
    return phrase.cue == "gone" and phrase.subject and phrase.has_verb


class _Chunker:
    """Reads symbols from left to right. After a finding, attributes wait until it is known whether
    they end that phrase ("effusion small") or, in text without commas, begin the next."""

    def __init__(self) -> None:
        self.phrases = [Phrase()]
        self._waiting = Phrase()
        self._slot = ""  # the preposition or verb that attributes would now complete
        self._located: list[FindingAttribute] = []  # those that complete a preposition

    def read(self, symbol: Symbol) -> None:
        role, phrase = symbol.role, self.phrases[-1]
        if role in _LINKS:
            self._link(role)
        elif role in ("advice", "post"):
            if role == "advice" or phrase.head or (phrase.last.role == "word" and not phrase.empty):
                self._link("break")
        elif role != "that":
            if not phrase.empty and self._is_over(phrase, role):
                self._begin("adjoins")
            self._add(symbol)
            phrase = self.phrases[-1]
            phrase.last, phrase.empty = symbol, False
        elif phrase.head:
            self._link("comma")

    def settle(self) -> None:
        """Give the current phrase whatever was waiting."""
        waiting, self._slot = self._waiting, ""
        if self._located or waiting.before or waiting.roles:
            self.phrases[-1].after += self._located + waiting.before
            self._located, waiting.before, waiting.roles = [], [], set()

    def _begin(self, link: str) -> Phrase:
        """Start a phrase with whatever was waiting."""
        phrase, self._waiting = self._waiting, Phrase()
        phrase.link = link
        self.settle()
        self.phrases.append(phrase)
        return phrase

    def _is_over(self, phrase: Phrase, role: str) -> bool:
        """Whether a phrase without a finding has ended, though no joining word says so."""
        if phrase.last.role == "matter":  # "no acute disease | emphysema"
            return phrase.cue == "no" and role in ("attribute", "finding")
        if role == "no" and phrase.link == "comma" and phrase.last.type == "change":
            return phrase.has_verb and not phrase.head  # "which has improved | no effusion"
        if role not in _PREDICATES or phrase.head or phrase.link != "and" or phrase.comma:
            return False
        previous = self.phrases[-2]  # "opacities in the mid and lower lung | are new"
        place = phrase.last.type == "place" and phrase.last.name not in listed("organs")
        return place and previous.has("located") and not previous.has_verb

    def _link(self, role: str) -> None:
        phrase = self.phrases[-1]
        open_cue = phrase.last.role in LEADS and phrase.link != "adjoins"
        if open_cue and role in ("there", "with", "like", "colon"):
            return  # "I do not think there is a pneumothorax"
        answered = phrase.lead or phrase.roles or phrase.before
        if role == phrase.link == "colon" and phrase.last is phrase.head and answered:
            phrase.head = None  # "Edema: no | Effusion: yes"
            self._begin("break")
            self.read(phrase.last)
        if not phrase.empty:
            self.settle()
            phrase = self._begin(role)
        elif (phrase.link, role) != ("colon", "there"):
            phrase.link = max(phrase.link, role, key=_LINKS.__getitem__)
        phrase.comma |= role == "comma"

    def _add(self, symbol: Symbol) -> None:
        if symbol.attribute:
            self._attribute(symbol, symbol.attribute)
        elif isinstance(symbol, Mention):
            self._finding(symbol)
        elif symbol.role in LEADS or symbol.role in _INFERENCES:
            self._lead(symbol.role)
        elif symbol.role in VERDICTS:
            self._verdict(symbol.role)
        else:
            role = "word" if symbol.role in ("matter", "missed", "non") else symbol.role
            (self._word_after if self.phrases[-1].head else self._word_before)(role)

    def _attribute(self, symbol: Symbol, attribute: FindingAttribute) -> None:
        phrase = self.phrases[-1]
        first_side = attribute.type == "side" and self._located in ([], [attribute])
        if not phrase.head:
            phrase.before.append(attribute)
            if symbol.noun and attribute.type == "place" and not phrase.has("in", *_VERBS):
                phrase.subject = True
        elif self._slot == "verb":
            phrase.after.append(attribute)
            self._slot = ""
        elif self._slot and not self._waiting.before and (attribute.type == "place" or first_side):
            self._located.append(attribute)
        else:
            if self._located:
                self.settle()
            self._waiting.before.append(attribute)

    def _finding(self, mention: Mention) -> None:
        phrase = self.phrases[-1]
        if not phrase.head:
            if _cue_is_spent(phrase, mention):
                phrase.lead, phrase.cue = "present", ""
        elif phrase.last is phrase.head and _completes(mention, phrase.head):
            phrase.head.last = mention.last
            phrase.head.places += mention.places
            return
        else:
            phrase = self._begin(self._link_between(phrase, mention))
        phrase.head = mention
        phrase.before += mention.implied

    def _link_between(self, phrase: Phrase, mention: Mention) -> str:
        """How a second finding follows the first. Hands it the attributes that are its own."""
        waiting = self._waiting.before
        if phrase.last is phrase.head and not phrase.last.noun:  # "atelectatic opacity"
            waiting += phrase.before
            return "twin"
        if self._slot in ("near", "of") or (self._slot == "in" and not self._located):
            waiting[:0], self._located = self._located, []
            return "inside"
        if not waiting and mention.name not in listed("unsided"):
            waiting += self._located  # "cavitation within the left apical mass"
        return "adjoins"

    def _lead(self, role: str) -> None:
        phrase, infers = self.phrases[-1], role in _INFERENCES
        if phrase.head:
            self.settle()
            phrase = self._begin("adjoins")
        if infers and phrase.link in ("adjoins", "comma"):
            phrase.link = "infers"
        if role == "cause":  # a cause is there, whatever was said of its effect
            phrase.roles.add(role)
            if phrase.lead != "uncertain":
                phrase.lead, phrase.cue = None, ""
            return
        denied = phrase.cue == "no" and (infers or role == "history")  # "nothing to suggest"
        supposed = phrase.lead == "hypothetical" and role != "no"  # "if there is concern for"
        if role in LEADS and not denied and not supposed:
            phrase.lead, phrase.cue = LEADS[role], role
        phrase.roles -= {"word", "object", "governed", "the", "sighted", *_VERBS}

    def _verdict(self, role: str) -> None:
        phrase = self.phrases[-1]
        self.settle()
        if phrase.has("portion") or (role == "unseen" and phrase.has("tip")):
            return  # "the tip of the tube is not seen"
        elsewhere = role == "none" and phrase.has("located")  # "on the right none on the left"
        if phrase.head and not phrase.verdict and not elsewhere:
            phrase.verdict = VERDICTS[role]
        else:
            phrase = self._begin("adjoins") if phrase.head else phrase
            phrase.lead, phrase.cue = VERDICTS[role], role

    def _word_before(self, role: str) -> None:
        phrase = self.phrases[-1]
        after_noun = phrase.last.role in ("word", "matter", "seen") or phrase.last.type == "pattern"
        if role in _PREPOSITIONS and after_noun and not phrase.has("in"):
            phrase.roles.add("object")
        elif role == "the" and (phrase.has("word") or (phrase.cue == "not" and phrase.has("in"))):
            phrase.roles.add("governed")
        elif role == "shows":  # "the bones show ..."
            phrase.before = [m for m in phrase.before if m.name not in listed("organs")]
        elif role == "word":
            only_changes = all(attribute.type == "change" for attribute in phrase.before)
            predicate = (
                phrase.before and only_changes and phrase.link == "comma"
            )  # ", unchanged overnight"
            phrase.subject |= phrase.roles <= {"the"} and not phrase.lead and not predicate
            if phrase.has("in", "sighted", "near"):
                return
        phrase.roles.add("sighted" if role == "seen" else role)

    def _word_after(self, role: str) -> None:
        phrase = self.phrases[-1]
        if role in ("a", "the", "measure", "adjacent"):
            if self._located and role != "measure":
                self.settle()
            self._waiting.roles.add(role)
        elif role in (*_VERBS, "shows") and self._waiting.of_type("place"):
            self._begin("adjoins").roles.add(role)  # "no effusion | lungs are hyperinflated"
        elif role != "word":
            self.settle()
            self._slot = "verb" if role in _VERBS else role if role in _PREPOSITIONS else ""
            phrase.roles.update(("located", role) if role in ("in", "of") else (role,))
            # "Clearing of the edema is incomplete", "resection of the mass is planned".
            if role in ("partly", "pending") and phrase.cue == "loss":
                phrase.lead = "present"


def chunk(symbols: Iterable[Symbol]) -> list[Phrase]:
    chunker = _Chunker()
    for symbol in symbols:
        chunker.read(symbol)
    chunker.settle()
    return [phrase for phrase in chunker.phrases if not phrase.empty or phrase.link == "colon"]
