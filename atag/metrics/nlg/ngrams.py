"""N-gram counts of many texts at once, as sorted arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from atag.metrics.measure import Indices
from atag.metrics.nlg.tokenizers import Tokens

ORDERS = 4


@dataclass(frozen=True, slots=True)
class Counts:
    """How often each text has each n-gram of one order, sorted by text and then n-gram."""

    texts: Indices
    grams: Indices
    counts: Indices
    kinds: int
    """N-grams are numbered below this."""

    def entries(self, texts: Indices) -> tuple[Indices, Indices]:
        """Every entry of the given texts, and for each the position of its text among them."""
        starts = self.texts.searchsorted(texts)
        sizes = self.texts.searchsorted(texts, "right") - starts
        owners = np.repeat(np.arange(len(texts)), sizes)
        return np.arange(len(owners)) + (starts - sizes.cumsum() + sizes)[owners], owners

    def shared(self, left: Indices, right: Indices) -> tuple[Indices, Indices, Indices]:
        """For each n-gram that a pair of texts shares: the pair, and its entry on either side."""
        ours, pairs = self.entries(left)
        keys = self.texts * self.kinds + self.grams
        wanted = right[pairs] * self.kinds + self.grams[ours]
        theirs = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        found = np.flatnonzero(keys[theirs] == wanted)
        return pairs[found], ours[found], theirs[found]


class NGrams:
    """Tokenised texts, numbered in the order given."""

    def __init__(self, texts: Sequence[Tokens]) -> None:
        number = defaultdict[str, int](count().__next__).__getitem__
        self.sequences = [list(map(number, tokens)) for tokens in texts]
        self.lengths = np.array([len(tokens) for tokens in texts], np.intp)
        self.orders: list[Counts] = []

        tokens = np.fromiter(chain.from_iterable(self.sequences), np.intp)
        owners = np.repeat(np.arange(len(texts)), self.lengths)
        room = self.lengths.cumsum()[owners] - np.arange(len(tokens))
        vocabulary = int(tokens.max(initial=0)) + 1
        starts, grams = np.arange(len(tokens)), tokens
        for order in range(ORDERS):
            if order:  # an n-gram is the one before it and the next token
                fits = room[starts] > order
                starts = starts[fits]
                longer = grams[fits] * vocabulary + tokens[starts + order]
                grams = np.unique(longer, return_inverse=True)[1]
            kinds = int(grams.max(initial=0)) + 1
            keys, counts = np.unique(owners[starts] * kinds + grams, return_counts=True)
            self.orders.append(Counts(keys // kinds, keys % kinds, counts, kinds))
