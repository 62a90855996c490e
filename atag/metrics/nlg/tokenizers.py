"""Reports to tokens, for the text metrics."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

Tokens = list[str]
Tokenize = Callable[[str], Tokens]

_TOKEN = re.compile(r"<unk>|\w+(?:(?:[-'’]|(?<=\d)\.(?=\d))\w+)*|\.")
_tokens_in = lru_cache(1 << 16)(_TOKEN.findall)  # a look-up is far quicker than a match
_R2GEN_PUNCTUATION = re.compile(r"""["'/\\.,?;*!%^&_+():<=>@\[\]{}]""")


def words(text: str) -> Tokens:
    """Lower-cased words and full stops. Hyphenated words, decimals and `<unk>` stay whole."""
    return list(chain.from_iterable(map(_tokens_in, text.lower().split())))


@dataclass(frozen=True, slots=True)
class R2Gen:
    """R2Gen's preparation of one dataset, faults included, to compare with published figures."""

    halvings: int
    """How many times `..` becomes `.`."""
    min_count: int
    """Words that are rarer in training become `<unk>` in the references."""
    max_tokens: int

    def clean(self, text: str) -> Tokens:
        text = " ".join(text.split())
        for _ in range(self.halvings):
            text = text.replace("..", ".")
        text = text.replace("1. ", "")
        for before in (". ", " "):
            for number in "2345":
                text = text.replace(f"{before}{number}. ", ". ")
        sentences = text.strip().lower().split(". ")
        return " ".join(f"{_R2GEN_PUNCTUATION.sub('', part)} ." for part in sentences).split()

    def reference(self, vocabulary: set[str], text: str) -> Tokens:
        tokens = self.clean(text)[: self.max_tokens]
        return [token if token in vocabulary else "<unk>" for token in tokens]

    def generated(self, text: str) -> Tokens:
        return ["<unk>" if token == "unk" else token for token in self.clean(text)] if text else []


R2GEN = {"r2gen-iu": R2Gen(3, 3, 59), "r2gen-mimic": R2Gen(8, 10, 99)}


class Tokenizer(NamedTuple):
    """How each side's text is cleaned, and how both are then split, one word at a time."""

    reference: Callable[[str], str] = str
    generated: Callable[[str], str] = str
    split: Tokenize = str.split


def named_tokenizer(name: str, training: Iterable[str]) -> Tokenizer:
    if name not in R2GEN:
        return Tokenizer() if name == "none" else Tokenizer(split=words)
    protocol = R2GEN[name]
    counts = Counter(token for text in training for token in protocol.clean(text))
    vocabulary = {token for token, count in counts.items() if count >= protocol.min_count}
    return Tokenizer(
        cache(lambda text: " ".join(protocol.reference(vocabulary, text))),
        cache(lambda text: " ".join(protocol.generated(text))),
    )
