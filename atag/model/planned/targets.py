"""The sentences that the decoder learns from: those that one study's images can justify."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_phrase
from atag.model.planned.brief import WORDING, Brief, brief_of, sites_named
from atag.model.readings import SECTIONS, Section
from atag.model.vocabulary import is_justified, words

MAX_WORDS = 20

# "Stable cardiomegaly is again seen" is a sentence without these. "The heart is stable" is not.
_IN_PASSING = re.compile(
    r"^(?:there (?:is|are) |the )?(?P<first>(?:stable|unchanged|persistent|continued) (?:, )?)"
    r"(?!(?:and|in|from|since|appearance|position)\b)|(?P<later>again )(?=\w)"
)


class Target(NamedTuple):
    brief: Brief
    text: str
    """Words in lower case, with a space between each two."""
    place: float
    """In its section, from 0 to 1."""


class TargetReader:
    def __init__(self, lexicon: Lexicon) -> None:
        self._extractor = Extractor(lexicon)
        self._plain = set(WORDING["plain"].split())
        self._term_words = {word for term in lexicon.terms for word in term.split()}
        self._clean = lru_cache(1 << 16)(self._clean_anew)

    def targets(self, findings: str, impression: str) -> Iterator[Target]:
        for section, text in zip(SECTIONS, (findings, impression), strict=True):
            sentences = [s.strip() for s in " ".join(words(text)).split(" .") if s.strip()]
            for number, sentence in enumerate(sentences):
                if cleaned := self._clean(sentence, section):
                    yield Target(*cleaned, (number + 0.5) / len(sentences))

    def _clean_anew(self, sentence: str, section: Section) -> tuple[Brief, str] | None:
        text = _IN_PASSING.sub(
            lambda found: found[0].removesuffix(found["first"] or found[0]), sentence
        )
        tokens = text.split()
        if len(tokens) > MAX_WORDS or not is_justified(text) or not all(map(self._known, tokens)):
            return None
        brief = brief_of(text, section, self._extractor)
        return (brief, text) if brief else None

    def _known(self, word: str) -> bool:
        parts = normal_phrase(word).split()
        return word in self._plain or all(
            part in self._term_words or part in self._plain or sites_named(part)
            for part in parts or [word]
        )
