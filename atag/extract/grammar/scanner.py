"""Text to symbols: each term, cue and run of unknown words, in one pass over the words."""

import re
from collections.abc import Callable, Iterable, Sized
from itertools import accumulate
from string import ascii_lowercase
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
_OTHER = "\0"  # the code of every word that is in no phrase
_UNKNOWN_WORD: Symbols = (UNKNOWN,)
_SHAPES = {  # words that are known by their shape, each with a word that stands for it
    re.compile(r"(?:\d+x)*\d+(?:mm|cm)s?"): "mm",
    re.compile(r"\w*\d\w*|x+|[a-z]"): "0",
    re.compile(
        r"\w{2,}(?:itis|osis|iasis|oma|omas|omata|pathy|megaly|plasia|trophy|cele|rrhage|malacia"
        r"|ectasis|lysis|lith|liths|othorax|emia)|pneumo\w+"
    ): "-itis",
}
_LETTERS = frozenset(ascii_lowercase)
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


class _Shared(Symbols):
    """Symbols of which the scanner keeps one copy, so that they are quick to look up."""

    __slots__ = ()
    __hash__ = object.__hash__


class _Spellings(dict[str, str]):
    """Each word as written, to its code."""

    def __init__(self, codes: dict[str, str]) -> None:
        self._codes = codes
        mistyped = names(rules("grammar")["mistyped"])
        self._slips = {slip: word for word in mistyped for slip in _shortened(word)}

    def __missing__(self, word: str) -> str:
        if len(self) > _MOST_SPELLINGS:
            self.clear()
        form = normal_form(word)
        self[word] = code = self._codes.get(form) or self._codes.get(self._guess(form), _OTHER)
        return code

    def _guess(self, form: str) -> str:
        slips = _shortened(form) if len(form) in _MISTYPED_LENGTHS else ()
        shapes = (word for shape, word in _SHAPES.items() if shape.fullmatch(form))
        return next(filter(None, map(self._slips.get, slips)), None) or next(shapes, "")


class Scanner:
    """Finds the longest known phrase at each word. The lexicon's terms win over the grammar's.

    Each known word has a code of one character, so that a statement is a short string.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        terms = term_meanings(lexicon)
        inflected = {form: meaning for term, meaning in terms.items() for form in plurals(term)}
        meanings = with_ordinary_words(inflected | cue_meanings() | terms)
        paraphrases = {
            phrase: reading
            for phrases, reading in rules("grammar")["paraphrases"].items()
            for phrase in expand(phrases)
            if phrase not in lexicon.terms
        }
        self._codes = _codes(meanings, paraphrases)
        self._trie: dict[str, Any] = {}
        self._openings: set[str] = set()  # the first two words of each finding
        self._shared: Memo[Symbols, Symbols] = Memo(_Shared)
        self._spell = _Spellings(self._codes).__getitem__
        self._matches = Memo(self._match)
        self._stock = Memo(self._scan)
        self._learn(meanings)
        self._closing = _closing(meanings, self._codes)
        readings = {words: self._match(self._coded(words))[0] for words in {*paraphrases.values()}}
        self._learn({phrase: readings[words] for phrase, words in paraphrases.items()})

    def read(self, text: str) -> Symbols:
        return self._scan(text)[0]

    def scan(self, text: str) -> Scan:
        """Short sentences recur word for word, unless they end in a date or a time."""
        stock = len(text) <= _LONGEST_REMEMBERED and text[-1:].isalpha()
        return self._stock[text] if stock else self._scan(text)

    def _scan(self, text: str) -> Scan:
        pieces = WORD.split(text)
        words = "".join(map(self._spell, pieces[1::2]))
        if closing := self._closing.search(words, 1):
            words = words[: closing.start()]
        symbols, extents = self._matches[words]
        return symbols, extents, pieces

    def _coded(self, phrase: str) -> str:
        return "".join([self._codes.get(word, _OTHER) for word in phrase.split()])

    def _learn(self, meanings: dict[str, Symbols]) -> None:
        for phrase, meaning in meanings.items():
            node, words = self._trie, self._coded(phrase)
            for word in words:
                node = node.setdefault(word, {})
            node[_MEANING] = meaning
            if meaning and meaning[-1].role == "finding" and meaning[0].concept:
                self._openings.add(words[:2])

    def _match(self, words: str) -> tuple[Symbols, Extents]:
        count, words = len(words), words + _OTHER
        symbols: list[Symbol] = []
        extents: list[tuple[int, int]] = []
        position = 0
        while position < count:
            start = reach = position = position + 1
            meaning, node = _UNKNOWN_WORD, self._trie.get(words[start - 1])
            while node:
                if _MEANING in node:
                    meaning, position = node[_MEANING], reach
                node = node.get(words[reach])
                reach += 1
            for symbol in meaning:
                if symbol.unnamed and symbols and symbols[-1].unnamed:
                    if symbol.tags:
                        symbols[-1] = unnamed(symbols[-1].tags | symbol.tags)
                    extents[-1] = extents[-1][0], position
                else:
                    symbols.append(symbol)
                    extents.append((start, position))
            # "aortic valve" must not hide "valve replacement".
            if position > start and words[position - 1 : position + 1] in self._openings:
                position -= not meaning or meaning[-1].role != "finding"
        return self._shared[tuple(symbols)], tuple(extents)


def _closing(meanings: dict[str, Symbols], codes: dict[str, str]) -> re.Pattern[str]:
    """The codes of a closing "on this radiograph", which adds nothing to a statement."""
    alone = {codes[word]: m[0] for word, m in meanings.items() if word in codes and len(m) == 1}
    on = re.escape(codes["on"] + codes["in"])
    exam = re.escape("".join(code for code, s in alone.items() if s.unnamed and s.tags == {"exam"}))
    plain = [code for code, s in alone.items() if s is PLAIN or s.role in ("the", "of")]
    any_word = f"[{on}{exam}{re.escape(''.join(plain) + codes['at'])}]"
    return re.compile(rf"[{on}]{any_word}{{0,4}}?[{exam}]{any_word}{{0,12}}+\Z")


def _codes(meanings: dict[str, Symbols], paraphrases: Iterable[str]) -> dict[str, str]:
    """A character for each word. Words that mean the same, and are in no phrase, share theirs."""
    phrases = [*(phrase for phrase in meanings if " " in phrase), *paraphrases]
    groups: dict[str, str | Symbols] = {word: word for word in " ".join(phrases).split()}
    for word in groups:
        if word.isdigit() or word in _LETTERS:  # a letter alone is an initial or a label
            meanings.setdefault(word, (PLAIN,))
    groups = {word: meaning for word, meaning in meanings.items() if " " not in word} | groups
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups.values()), 1)}
    return {word: chr(numbers[group]) for word, group in groups.items()}


def offsets(pieces: list[str], origin: int) -> list[int]:
    """Word `n` lies from `offsets[2 * n - 1]` to `offsets[2 * n]`."""
    return list(accumulate(map(len, pieces), initial=origin))
