"""What each phrase of the lexicon and of the rules means to the grammar."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter

from atag.extract.finding import FindingAttribute
from atag.extract.rulebook import listed, rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import expand, normal_form, plurals

_PLACE_ADJECTIVES = ("al", "ar", "ic", "ac", "ary", "ous")
_FINDING_ADJECTIVES = ("ic", "ed", "ive", "ous", "oken")
_HARMLESS = frozenset({"plain", "body", "normal", "exam", "followup", "advising"})
_QUALITY_NOUNS = ("ment", "ing", "ence", "ity", "ion", "ness", "ia", "shift", "air", "gas", "fluid")


@dataclass(slots=True, eq=False)
class Symbol:
    """Symbols are shared between statements, and compared by identity."""

    role: str
    """`finding`, `attribute`, `word`, or a role of `rules/grammar.toml`."""
    name: str = ""
    noun: bool = False
    """Whether it was said as a noun: "hilum" and "widening", not "hilar" or "wide"."""
    concept: str = ""
    site: str | None = None
    attribute: FindingAttribute | None = None
    type: str = ""
    """An attribute's type."""
    tags: frozenset[str] = frozenset()
    """The lists of `rules/ordinary.toml` that have its words, and `unknown` if none has."""
    unnamed: bool = False
    """Whether it is a run of words that mean nothing to the grammar."""
    keys: tuple[str, ...] = field(init=False)
    """What a pattern may call this symbol."""
    marks: frozenset[str] = field(init=False)
    """Its keys, tags and site, by which a statement is quickly searched."""

    def __post_init__(self) -> None:
        trend = ("trend",) if self.name in listed("trends") else ()
        self.keys = (self.role, self.name.replace(" ", "_"), *trend)
        self.marks = self.tags.union(self.keys, [f"site {self.site}"])


Symbols = tuple[Symbol, ...]

_MARKS = attrgetter("marks")


def marks_of(symbols: Iterable[Symbol]) -> set[str]:
    return set().union(*map(_MARKS, symbols))


COLON = Symbol("colon")
STAND_IN = Symbol("finding", "unknown finding", noun=True, concept="unknown")
"""Takes the place of words that may name an abnormality which the lexicon lacks."""
_IGNORED = Symbol("word")


@cache
def unnamed(tags: frozenset[str]) -> Symbol:
    return Symbol("word", tags=tags, unnamed=True)


PLAIN = unnamed(frozenset())
UNKNOWN = unnamed(frozenset({"unknown"}))


def concept_symbol(concept: str, lexicon: Lexicon, *, noun: bool = True) -> Symbol:
    name = lexicon.concepts[concept].name
    if attribute_type := lexicon.attributes.get(concept):
        attribute = FindingAttribute(name, concept, attribute_type)
        return Symbol("attribute", name, noun, concept, attribute=attribute, type=attribute_type)
    return Symbol("finding", name, noun, concept, lexicon.site(concept))


def _is_noun(term: str, attribute_type: str | None) -> bool:
    if attribute_type is None:
        return not term.endswith(_FINDING_ADJECTIVES)
    if attribute_type == "place":
        return not term.endswith(_PLACE_ADJECTIVES)
    return term.endswith(_QUALITY_NOUNS)


def term_meanings(lexicon: Lexicon) -> dict[str, Symbols]:
    """The phrases that have plurals: parts of the body, and the lexicon's terms, which win."""
    meanings: dict[str, Symbols] = {}
    for name, phrases in rules("findings")["parts"].items():
        part = Symbol("word", name, noun=True, tags=frozenset({"body"}))
        meanings |= dict.fromkeys(expand(phrases), (part,))
    shared: dict[tuple[str, bool], Symbol] = {}
    for term, concepts in lexicon.terms.items():
        forms = [(concept, _is_noun(term, lexicon.attributes.get(concept))) for concept in concepts]
        for concept, noun in forms:
            if (concept, noun) not in shared:
                shared[concept, noun] = concept_symbol(concept, lexicon, noun=noun)
        meanings[term] = tuple(shared[form] for form in forms) or (_IGNORED,)
    return meanings


def cue_meanings() -> dict[str, Symbols]:
    """The words of the grammar, and the qualities that are no attributes."""
    meanings: dict[str, Symbols] = {",": (Symbol("comma"),)}
    special: dict[str, Symbols] = {"filler": (), "colon": (COLON,)}
    for role, phrases in rules("grammar")["roles"].items():
        meanings |= dict.fromkeys(expand(phrases), special.get(role, (Symbol(role),)))
    for name, phrases in rules("findings")["qualities"].items():
        adjective, noun = Symbol("word", name), Symbol("word", name, noun=True)
        for phrase in expand(phrases):
            meanings[phrase] = (noun if phrase.endswith(_QUALITY_NOUNS) else adjective,)
    return meanings


@cache
def ordinary_words() -> dict[str, frozenset[str]]:
    """Each phrase of `rules/ordinary.toml`, with the lists that have it."""
    tags: dict[str, frozenset[str]] = {}
    for tag, phrases in rules("ordinary").items():
        for phrase in map(normal_form, expand(phrases)):
            for form in (phrase, *plurals(phrase)):
                tags[form] = tags.get(form, frozenset()) | {tag}
    return tags


def with_ordinary_words(meanings: dict[str, Symbols]) -> dict[str, Symbols]:
    """The meanings, tagged, and the ordinary words that had none."""
    meanings = dict(meanings)
    shared: dict[tuple[Symbol, frozenset[str]], Symbol] = {}
    for phrase, tags in ordinary_words().items():
        if phrase not in meanings:
            # The most harmless of its uses: "sitting" places a tube, but is also a posture.
            tags -= {"descriptive", "placing"} if tags & _HARMLESS else set()
            meanings[phrase] = (unnamed(tags - {"plain"}),)
        elif len(meaning := meanings[phrase]) == 1 and meaning[0] is not COLON:
            tagged = replace(meaning[0], tags=meaning[0].tags | tags)
            meanings[phrase] = (shared.setdefault((meaning[0], tags), tagged),)
    return meanings


class Mention(Symbol):
    """A finding at one place in a statement, from its `first` symbol to its `last`."""

    __slots__ = ("denied", "first", "implied", "last", "places")

    def __init__(self, finding: Symbol, first: int, last: int) -> None:
        self.role, self.name, self.noun = finding.role, finding.name, finding.noun
        self.concept, self.site, self.keys = finding.concept, finding.site, finding.keys
        self.attribute, self.type = None, ""
        self.tags, self.marks, self.unnamed = finding.tags, finding.marks, False
        self.first, self.last = first, last
        self.places: tuple[int, ...] = (first,)  # of the symbols that name it
        # As the side is in "elevation of the left diaphragm".
        self.implied: list[FindingAttribute] = []
        self.denied = False  # by its own words, as in "normal heart size"
