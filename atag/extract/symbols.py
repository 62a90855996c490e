"""Text to symbols: each term, cue and run of unknown words, in one pass over the words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from atag.extract.finding import Modifier
from atag.extract.rulebook import listed, rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import WORD, expand, normal_form, plurals

_ADJECTIVE_ENDINGS = ("al", "ar", "ic", "ac", "ary", "ous")
_NOUN_ENDINGS = ("ment", "ing", "ence", "ity", "ion", "ness", "ia", "shift", "air", "gas", "fluid")
_PARTICIPLES = ("ic", "ed", "ive", "ous")
_MEANING = ""  # the key under which a node of the trie keeps its symbols


@dataclass(slots=True, eq=False)
class Symbol:
    """What a phrase means to the grammar. Symbols are shared, and compared by identity."""

    role: str
    """`finding`, `attribute`, `word`, or a role of `rules/grammar.toml`."""
    name: str = ""
    concept: str = ""
    site: str | None = None
    modifier: Modifier | None = None
    noun: bool = False
    """Whether it was said as a noun: "hilum" and "widening", not "hilar" or "wide"."""
    keys: set[str] = field(default_factory=set)
    """What a pattern may call this symbol."""

    type: str = ""
    """An attribute's type."""

    def __post_init__(self) -> None:
        self.keys |= {self.role, self.name.replace(" ", "_")}


Scan = tuple[tuple[Symbol, ...], list[tuple[int, int]], list[str]]
"""A text's symbols, the first and last word of each, and the pieces that `offsets` needs."""

UNKNOWN = Symbol("word")
_IGNORED = Symbol("word")


class Scanner:
    """Finds the longest known phrase at each word. The lexicon's terms win over the grammar's."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._trie: dict[str, Any] = {}
        self._symbols: dict[tuple[str, bool], Symbol] = {}
        grammar, findings = rules("grammar"), rules("findings")

        meanings: dict[str, tuple[Symbol, ...]] = {",": (Symbol("comma"),)}
        for role, phrases in grammar["roles"].items():
            meanings |= dict.fromkeys(expand(phrases), () if role == "filler" else (Symbol(role),))
        nouns: dict[str, tuple[Symbol, ...]] = {}
        for group in ("parts", "qualities"):
            for name, phrases in findings[group].items():
                forms = [Symbol("word", name, noun=noun) for noun in (False, True)]
                target = nouns if group == "parts" else meanings
                for phrase in expand(phrases):
                    target[phrase] = (forms[group == "parts" or phrase.endswith(_NOUN_ENDINGS)],)
        for term, concepts in lexicon.terms.items():
            nouns[term] = tuple(self._symbol(concept, term) for concept in concepts) or (_IGNORED,)

        self._learn(
            (plural, meaning) for term, meaning in nouns.items() for plural in plurals(term)
        )
        self._learn((meanings | nouns).items())
        self._openings = {
            tuple(form.split()[:2])
            for term, meaning in nouns.items()
            if " " in term and meaning[-1].role == "finding"
            for form in (term, term + "s")
        }
        self._learn(
            [
                (phrase, meaning)
                for phrases, reading in grammar["paraphrases"].items()
                for meaning in [self.read(reading)]
                for phrase in expand(phrases)
                if phrase not in lexicon.terms
            ]
        )

    def finding(self, concept: str) -> Symbol:
        return self._symbol(concept, "")

    def read(self, text: str) -> tuple[Symbol, ...]:
        return self.scan(text)[0]

    def scan(self, text: str) -> Scan:
        pieces = WORD.split(text)
        words = [*map(normal_form, pieces[1::2]), " "]  # no phrase goes on into the last
        trie, count = self._trie, len(words) - 1
        symbols: list[Symbol] = []
        extents: list[tuple[int, int]] = []
        position = unknown_since = 0
        while position < count:
            start = reach = position = position + 1
            meaning, node = None, trie.get(words[start - 1])
            while node:
                if _MEANING in node:
                    meaning, position = node[_MEANING], reach
                node = node.get(words[reach])
                reach += 1
            if meaning is not None:
                unknown_since = 0
                for symbol in meaning:
                    symbols.append(symbol)
                    extents.append((start, position))
                # "aortic valve" must not hide "valve replacement".
                if position > start and (words[position - 1], words[position]) in self._openings:
                    position -= not meaning or meaning[-1].role != "finding"
            elif unknown_since:
                extents[-1] = unknown_since, position
            else:
                unknown_since = start
                symbols.append(UNKNOWN)
                extents.append((start, position))
        return tuple(symbols), extents, pieces

    def _learn(self, meanings: Iterable[tuple[str, tuple[Symbol, ...]]]) -> None:
        for phrase, meaning in meanings:
            node = self._trie
            for word in phrase.split():
                node = node.setdefault(word, {})
            node[_MEANING] = meaning

    def _symbol(self, concept: str, term: str) -> Symbol:
        attribute_type = self._lexicon.attributes.get(concept)
        if attribute_type == "place":
            noun = not term.endswith(_ADJECTIVE_ENDINGS)
        else:
            noun = (
                term.endswith(_NOUN_ENDINGS) if attribute_type else not term.endswith(_PARTICIPLES)
            )
        if (concept, noun) not in self._symbols:
            name = self._lexicon.concepts[concept].name
            if attribute_type:
                modifier = Modifier(name, concept, attribute_type)
                keys = {"trend"} if name in listed("trends") else set()
                symbol = Symbol(
                    "attribute", name, concept, None, modifier, noun, keys, attribute_type
                )
            else:
                symbol = Symbol("finding", name, concept, self._lexicon.site(concept), None, noun)
            self._symbols[concept, noun] = symbol
        return self._symbols[concept, noun]


def offsets(pieces: list[str], origin: int) -> list[int]:
    """Word `n`, counted from 1, lies from `offsets[2 * n - 1]` to `offsets[2 * n]`."""
    return list(accumulate(map(len, pieces), initial=origin))
