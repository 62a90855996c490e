"""Reports to tokens, and tokens to reports."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from atag.metrics.habits import COMPARISON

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


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: position for position, token in enumerate(tokens)}

    @classmethod
    def learn(cls, reports: Iterable[str], min_count: int) -> "Vocabulary":
        """The words of at least `min_count` reports, less those that no image can justify.

        Numbers, marks of removed words and comparisons stay unknown, which search never writes.
        """
        counts = Counter(word for report in reports for word in set(words(report)))
        return cls(
            MARKS
            + tuple(
                word
                for word, count in sorted(counts.items())
                if count >= min_count
                and word not in MARKS
                and not _REDACTED_OR_NUMBER.search(word)
                and not COMPARISON.search(word)
            )
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, findings: str, impression: str) -> list[int]:
        def ids(section: str) -> list[int]:
            return [self._ids.get(word, UNKNOWN) for word in words(section)]

        return [START, *ids(findings), IMPRESSION, *ids(impression), END]

    def decode(self, ids: Iterable[int]) -> str:
        """Prose with capitals, in which no section says a sentence twice."""
        tokens = (self.tokens[token] for token in ids if token != UNKNOWN)
        text = "".join(word if word in _PUNCTUATION else f" {word}" for word in tokens)
        return " ".join(
            f"{sentence.capitalize()}."
            for section in text.split(MARKS[IMPRESSION])
            for sentence in dict.fromkeys(part.strip(" ,;:") for part in section.split("."))
            if sentence
        )
