"""N-gram counts of many texts at once, as sorted arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.metrics.measure import Flags
from atag.metrics.nlg.tokenizers import Tokenize

ORDERS = 4
_GRAM_BITS, _COUNT_BITS = 31, 20
_GRAM_MASK, _COUNT_MASK = (1 << _GRAM_BITS) - 1, (1 << _COUNT_BITS) - 1
_TEXTS_AT_ONCE = 512  # few enough for their n-grams to stay in the processor's cache

Integers = NDArray[np.signedinteger[Any]]
"""Of 32 bits where that is enough, which halves the memory to move."""


class Shared(NamedTuple):
    """A row for each n-gram that both texts of a pair have."""

    pairs: Integers
    grams: Integers
    clipped: Integers
    """The lesser of its two counts."""
    in_reference: Integers


@dataclass(frozen=True, slots=True)
class Counts:
    """How often each text has each n-gram of one order, sorted by text and then n-gram."""

    texts: Integers
    grams: Integers
    counts: Integers
    starts: Integers
    """Where each text's entries begin, and then where the last one's end."""
    kinds: int
    """N-grams are numbered below this."""

    def entries(self, texts: Integers) -> tuple[Integers, Integers]:
        """Every entry of the given texts, and for each the position of its text among them."""
        return _ranges(self.starts[texts], self.starts[texts + 1])

    def shared(self, generated: Integers, references: Integers) -> Shared:
        """Each side's entries become numbers of pair, n-gram, side and count, and are merged."""
        parts = []
        for first in range(0, len(generated), _TEXTS_AT_ONCE):
            sides = []
            for side, texts in enumerate((generated, references)):
                entries, pairs = self.entries(texts[first : first + _TEXTS_AT_ONCE])
                keys = (pairs << _GRAM_BITS | self.grams[entries]) << 1 | side
                sides.append(keys << _COUNT_BITS | self.counts[entries])
            merged = np.sort(np.concatenate(sides), kind="stable")  # quick: each half is sorted
            keys = merged >> _COUNT_BITS + 1
            twice = np.flatnonzero(keys[1:] == keys[:-1])
            ours, theirs = (merged[at] & _COUNT_MASK for at in (twice, twice + 1))
            pairs, grams = keys[twice] >> _GRAM_BITS, keys[twice] & _GRAM_MASK
            parts.append((first + pairs, grams, np.minimum(ours, theirs), theirs))
        return Shared(*map(np.concatenate, zip(*parts, strict=True)))


class NGrams:
    """Texts, numbered in the order given. `split` is called once for each distinct word."""

    def __init__(self, texts: Iterable[str], split: Tokenize = str.split) -> None:
        self.strings = list(map(_speller(split), texts))
        """Each text with one character for each token."""
        self.lengths = np.array([len(text) for text in self.strings], np.intp)
        self.orders: list[Counts] = []

        size = len(self.strings)
        tokens = np.frombuffer("".join(self.strings).encode("utf-32-le", "surrogatepass"), "<i4")
        owners = np.repeat(np.arange(size, dtype=np.int32), self.lengths)
        bounds = np.r_[0, self.lengths.cumsum()]
        kinds = vocabulary = int(tokens.max(initial=0)) + 1
        grams: Integers = tokens
        for order in range(ORDERS):
            if order:  # an n-gram is the one before it and the next token
                longer = grams[:-1].astype(np.int64)
                longer *= vocabulary
                longer += tokens[order:]
                grams, kinds = _renumbered(longer, kinds * vocabulary)
            self.orders.append(_counted(grams, owners, order, bounds, kinds))


def _speller(split: Tokenize) -> Callable[[str], str]:
    """From a text to one character for each token. Reports repeat words and whole sentences."""
    numbers = defaultdict[str, int](count().__next__)
    word = cache(lambda word: "".join(chr(numbers[token]) for token in split(word)))
    sentence = cache(lambda words: "".join(map(word, f"{words}.".split())))

    def spell(text: str) -> str:
        *sentences, rest = text.split(". ")
        return "".join([*map(sentence, sentences), *map(word, rest.split())])

    return spell


def _ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The numbers from each start to its end, and for each the position of its range."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (ends - sizes.cumsum())[owners], owners


def _renumbered(keys: Integers, limit: int) -> tuple[Integers, int]:
    """Keys below `limit`, as numbers from 0 up, and how many those are. It overwrites `keys`."""
    bits = len(keys).bit_length()
    if limit.bit_length() + bits > 63:
        distinct, numbers = np.unique(keys, return_inverse=True)
        return numbers, len(distinct)
    keys <<= bits  # sorting keys that carry their places is far quicker than `argsort`
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    places = keys & ((1 << bits) - 1)
    keys >>= bits
    numbers = np.empty(len(keys), np.int32)
    numbers[places] = _firsts(keys).cumsum(dtype=np.int32) - 1
    return numbers, int(numbers.max(initial=0)) + 1


def _counted(grams: Integers, owners: Integers, order: int, bounds: Integers, kinds: int) -> Counts:
    """From the n-gram and the text at each token. `bounds` are where texts begin and end."""
    parts = []
    for start, end in pairwise([*bounds[:-1:_TEXTS_AT_ONCE].tolist(), len(owners)]):
        texts, last = owners[start:end], owners[start + order : end]
        within = np.flatnonzero(texts[: len(last)] == last)
        keys = last[within].astype(np.int64) << _GRAM_BITS | grams[start + within]
        keys.sort()
        firsts = np.flatnonzero(_firsts(keys))
        keys, counts = keys[firsts], np.diff(firsts, append=len(keys))
        parts.append(np.array([keys >> _GRAM_BITS, keys & _GRAM_MASK, counts], np.int32))
    texts, grams, counts = np.hstack(parts)
    starts = texts.searchsorted(np.arange(len(bounds), dtype=np.int32))
    return Counts(texts, grams, counts, starts, kinds)


def _firsts(ordered: Integers) -> Flags:
    """Where each run of equal values begins."""
    firsts = np.ones(len(ordered), bool)
    firsts[1:] = ordered[1:] != ordered[:-1]
    return firsts
