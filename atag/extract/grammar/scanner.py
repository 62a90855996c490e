"""Text to symbols: each term, cue and run of unknown words, in one pass over the words."""

import re
from collections.abc import Callable, Sized
from itertools import accumulate
from typing import Any, TypeVar

from atag.extract.grammar.symbols import (
    PLAIN,
    UNKNOWN,
    Symbol,
    Symbols,
    cue_meanings,
    term_meanings,
    unnamed,
    with_ordinary_words,
)
from atag.extract.rulebook import names, rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import WORD, expand, normal_form, plurals

Key = TypeVar("Key", bound=Sized)
Result = TypeVar("Result")

Extents = tuple[tuple[int, int], ...]
"""The first and last word of each symbol, counted from 1."""

Scan = tuple[Symbols, Extents, list[str]]
"""A text's symbols, their extents, and its pieces: the gaps and the words by turns."""

_MEANING = ""  # the key under which a node of the trie keeps its symbols
_OTHER = " "  # stands for every word that is in no phrase
_SHAPES = {  # words that are known by their shape, each with a word that stands for it
    re.compile(r"(?:\d+x)*\d+(?:mm|cm)s?"): "mm",
    re.compile(r"\w*\d\w*|x+|[a-z]"): "0",
    re.compile(
        r"\w{2,}(?:itis|osis|iasis|oma|omas|omata|pathy|megaly|plasia|trophy|cele|rrhage|malacia"
        r"|ectasis|lysis|lith|liths|othorax|emia)|pneumo\w+"
    ): "-itis",
}
_EXAM = frozenset({"exam"})
_MOST_SPELLINGS = 1 << 17
_MISTYPED_LENGTHS = range(7, 16)
_MOST_REMEMBERED = 1 << 16
_LONGEST_REMEMBERED = 60


class Memo(dict[Key, Result]):
    """The results for recent statements of ordinary length. Reports say much the same."""

    def __init__(self, work: Callable[[Key], Result]) -> None:
        self._work = work

    def __missing__(self, key: Key) -> Result:
        result = self._work(key)
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(key) <= _LONGEST_REMEMBERED and _MOST_REMEMBERED:
            self[key] = result
        return result


def _shortened(word: str) -> list[str]:
    """The word, and the word without each of its letters. Words one slip apart share one."""
    return [word, *(word[:gap] + word[gap + 1 :] for gap in range(len(word)))]


class _Spellings(dict[str, str]):
    """Each word as written, to the word that the phrases know it by."""

    def __init__(self, known: dict[str, str]) -> None:
        self._known = known
        mistyped = names(rules("grammar")["mistyped"])
        self._slips = {slip: word for word in mistyped for slip in _shortened(word)}

    def __missing__(self, word: str) -> str:
        if len(self) > _MOST_SPELLINGS:
            self.clear()
        form = normal_form(word)
        self[word] = spelling = self._known.get(form) or self._guess(form)
        return spelling

    def _guess(self, form: str) -> str:
        slips = _shortened(form) if len(form) in _MISTYPED_LENGTHS else ()
        shapes = (word for shape, word in _SHAPES.items() if shape.fullmatch(form))
        return next(filter(None, map(self._slips.get, slips)), None) or next(shapes, _OTHER)


class Scanner:
    """Finds the longest known phrase at each word. The lexicon's terms win over the grammar's."""

    def __init__(self, lexicon: Lexicon) -> None:
        terms = term_meanings(lexicon)
        inflected = {form: meaning for term, meaning in terms.items() for form in plurals(term)}
        meanings = inflected | cue_meanings() | terms
        self._trie: dict[str, Any] = {}
        self._openings: set[tuple[str, ...]] = set()  # the first two words of each finding
        self._in_phrases: set[str] = set()  # the words of every phrase of two or more
        self._learn(with_ordinary_words(meanings))
        paraphrases: dict[str, Symbols] = {}
        for phrases, reading in rules("grammar")["paraphrases"].items():
            symbols, _ = self._match(tuple(reading.split()))
            paraphrases |= {p: symbols for p in expand(phrases) if p not in lexicon.terms}
        self._learn(paraphrases)
        self._spell = _Spellings(self._known_words()).__getitem__
        self._matches = Memo(self._match)

    def read(self, text: str) -> Symbols:
        return self.scan(text)[0]

    def scan(self, text: str) -> Scan:
        pieces = WORD.split(text)
        symbols, extents = self._matches[tuple(map(self._spell, pieces[1::2]))]
        return symbols, extents, pieces

    def _known_words(self) -> dict[str, str]:
        """Words that mean the same, and are in no longer phrase, are spelled alike."""
        known = {word: word for word in self._in_phrases}
        first_with: dict[Symbols, str] = {}
        for word, node in self._trie.items():
            if word not in known:
                known[word] = first_with.setdefault(node[_MEANING], word)
        return known

    def _learn(self, meanings: dict[str, Symbols]) -> None:
        for phrase, meaning in meanings.items():
            node, words = self._trie, phrase.split()
            for word in words:
                node = node.setdefault(word, {})
            node[_MEANING] = meaning
            self._in_phrases.update(words if len(words) > 1 else ())
            if meaning and meaning[-1].role == "finding" and meaning[0].concept:
                self._openings.add(tuple(words[:2]))

    def _match(self, words: tuple[str, ...]) -> tuple[Symbols, Extents]:
        count, words = len(words), (*words, _OTHER)
        symbols: list[Symbol] = []
        extents: list[tuple[int, int]] = []
        position = 0
        while position < count:
            start = reach = position = position + 1
            meaning, node = None, self._trie.get(words[start - 1])
            while node:
                if _MEANING in node:
                    meaning, position = node[_MEANING], reach
                node = node.get(words[reach])
                reach += 1
            if meaning is None:
                meaning = (PLAIN,) if len(words[start - 1].strip()) == 1 else (UNKNOWN,)
            if meaning and meaning[0].unnamed and symbols and symbols[-1].unnamed:
                symbols[-1] = unnamed(symbols[-1].tags | meaning[0].tags)
                extents[-1] = extents[-1][0], position
                meaning = meaning[1:]
            for symbol in meaning:
                symbols.append(symbol)
                extents.append((start, position))
            # "aortic valve" must not hide "valve replacement".
            if position > start and words[position - 1 : position + 1] in self._openings:
                position -= not meaning or meaning[-1].role != "finding"
        end = _without_this_exam(symbols)
        return tuple(symbols[:end]), tuple(extents[:end])


def _without_this_exam(symbols: list[Symbol]) -> int:
    """The length of a statement without a closing "on this radiograph", which adds nothing."""
    end, named = len(symbols), False
    for place in range(len(symbols) - 1, 0, -1):
        symbol = symbols[place]
        if symbol.role == "in" and named:
            end, named = place, False
        elif symbol.unnamed and symbol.tags <= _EXAM:
            named = named or bool(symbol.tags)
        elif symbol.role not in ("in", "the", "of"):
            break
    return end


def offsets(pieces: list[str], origin: int) -> list[int]:
    """Word `n` lies from `offsets[2 * n - 1]` to `offsets[2 * n]`."""
    return list(accumulate(map(len, pieces), initial=origin))
