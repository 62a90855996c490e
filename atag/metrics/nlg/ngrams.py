"""N-gram counts of many texts at once, as sorted arrays."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atag.metrics.measure import Flags
from atag.metrics.nlg.tokenizers import Tokenize

ORDERS = 4
_PAIRS_AT_ONCE = 512  # few enough for their n-grams to stay in the processor's cache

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
        parts = []
        for first in range(0, len(generated), _PAIRS_AT_ONCE):
            sides = (
                self.entries(s[first : first + _PAIRS_AT_ONCE]) for s in (generated, references)
            )
            entries, pairs = map(np.concatenate, zip(*sides, strict=True))
            keys = pairs * self.kinds + self.grams[entries]
            merged = keys.argsort(kind="stable")  # quick, as each half is sorted
            twice = np.flatnonzero(np.diff(keys[merged]) == 0)
            ours, theirs = merged[twice], entries[merged[twice + 1]]
            clipped = np.minimum(self.counts[entries[ours]], self.counts[theirs])
            parts.append((first + pairs[ours], self.grams[theirs], clipped, self.counts[theirs]))
        return Shared(*map(np.concatenate, zip(*parts, strict=True)))


class NGrams:
    """Texts, numbered in the order given. `split` is called once for each distinct word."""

    def __init__(self, texts: Iterable[str], split: Tokenize = str.split) -> None:
        self._tokens, self._bounds = _numbered(texts, split)
        self.lengths = np.diff(self._bounds)
        self.orders: list[Counts] = []

        tokens, size = self._tokens, len(self.lengths)
        owners = np.repeat(np.arange(size, dtype=np.int32), self.lengths)
        kinds = vocabulary = int(tokens.max(initial=0)) + 1
        grams = tokens
        for order in range(ORDERS):
            if order:  # an n-gram is the one before it and the next token
                longer = grams[:-1].astype(np.int64)
                longer *= vocabulary
                longer += tokens[order:]
                grams, kinds = _renumbered(longer, kinds * vocabulary)
            within = owners[: len(grams)] == owners[order:]
            self.orders.append(_counted(owners[order:][within], grams[within], size, kinds))

    @cached_property
    def strings(self) -> list[str]:
        """Each text with one character for each token."""
        whole = self._tokens.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        return [whole[start:end] for start, end in pairwise(self._bounds.tolist())]


def _numbered(texts: Iterable[str], split: Tokenize) -> tuple[Integers, Integers]:
    """The numbers of all the tokens, and where each text's begin and end."""
    words, tokens = (defaultdict[str, int](count().__next__) for _ in range(2))
    sequence, ends = array("i"), [0]
    for text in texts:
        sequence.fromlist([*map(words.__getitem__, text.split())])
        ends.append(len(sequence))
    pieces = [[tokens[token] for token in split(word)] for word in words]
    starts = np.cumsum([0, *map(len, pieces)])
    places, owners = _ranges(starts[:-1][sequence], starts[1:][sequence])
    numbers = np.array([number for piece in pieces for number in piece], np.int32)
    return numbers[places], owners.searchsorted(ends)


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


def _counted(texts: Integers, grams: Integers, size: int, kinds: int) -> Counts:
    bits = kinds.bit_length()
    keys = texts.astype(np.int64)
    keys <<= bits
    keys |= grams
    keys.sort()
    firsts = np.flatnonzero(_firsts(keys))
    texts, grams = texts[firsts], (keys[firsts] & ((1 << bits) - 1)).astype(np.int32)
    counts = np.diff(firsts, append=len(keys)).astype(np.int32)
    return Counts(
        texts, grams, counts, texts.searchsorted(np.arange(size + 1, dtype=np.int32)), kinds
    )


def _firsts(ordered: Integers) -> Flags:
    """Where each run of equal values begins."""
    firsts = np.ones(len(ordered), bool)
    firsts[1:] = ordered[1:] != ordered[:-1]
    return firsts
