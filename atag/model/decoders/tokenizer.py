"""Reports to tokens, and tokens to reports."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from atag.extract.comparison import COMPARISON
from atag.types import SECTIONS, Section

MARKS = ("<pad>", "<start>", "<end>", "<unknown>", "<impression>", ".")
PAD, START, END, UNKNOWN, IMPRESSION, STOP = range(len(MARKS))

_LIST_NUMBER = re.compile(r"(?:^|(?<=[.\n]))\s*(?<!\d\.)\d{1,2}[.)](?!\d)")
_WORD = re.compile(r"\w+(?:(?:[-/']|(?<=\d)\.(?=\d))\w+)*|[.,;:]")
_REDACTED_OR_NUMBER = re.compile(r"xxx|__|\d")
_PUNCTUATION = {".", ",", ";", ":"}


def words(section: str) -> list[str]:
    """A section's words and punctuation, without list numbers, ending in a full stop."""
    found = _WORD.findall(_LIST_NUMBER.sub(" ", section.lower()))
    return found if not found or found[-1] == "." else [*found, "."]


def is_justified(text: str) -> bool:
    """Whether it is free of numbers, marks of removed words, and comparisons."""
    return not (_REDACTED_OR_NUMBER.search(text) or COMPARISON.search(text))


class Tokenizer:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: position for position, token in enumerate(tokens)}

    @classmethod
    def learn(cls, reports: Iterable[str], min_count: int) -> "Tokenizer":
        """The justified words of at least `min_count` reports. Search never writes the others."""
        counts = Counter(word for report in reports for word in set(words(report)))
        return cls(
            MARKS
            + tuple(
                word
                for word, count in sorted(counts.items())
                if count >= min_count and word not in MARKS and is_justified(word)
            )
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, findings: str, impression: str) -> list[int]:
        first, second = (self._known(words(section)) for section in (findings, impression))
        return [START, *first, IMPRESSION, *second, END]

    def encode_sentence(self, text: str) -> list[int]:
        """For words with a space between each two, and no full stop."""
        return [START, *self._known(text.split()), END]

    def decode(self, ids: Sequence[int]) -> list[tuple[Section, str]]:
        """A report's sentences, of which no section has one twice."""
        section, sentences, start = SECTIONS[0], {}, 0
        for at, token in enumerate([*ids, STOP]):
            if token in (STOP, IMPRESSION):
                sentences[section, self.sentence(ids[start:at])] = True
                section, start = SECTIONS[1] if token == IMPRESSION else section, at + 1
        return [(section, text) for section, text in sentences if text]

    def sentence(self, ids: Iterable[int]) -> str:
        """Prose with a capital and a full stop, or nothing."""
        tokens = (self.tokens[token] for token in ids if token >= len(MARKS))
        text = "".join(word if word in _PUNCTUATION else f" {word}" for word in tokens)
        return f"{text.capitalize()}." if (text := text.strip(" ,;:")) else ""

    def _known(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in tokens]
