"""The sentences that the decoder learns from: those that one study's images can justify."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_phrase, plurals
from atag.model.decoders.tokenizer import is_justified, words
from atag.model.planned.sentence_plan import WORDING, SentencePlan, read_plan, sites_named
from atag.types import SECTIONS, Section

MAX_WORDS = 20

# "Stable cardiomegaly is again seen" is a sentence without these. "The heart is stable" is not.
_IN_PASSING = re.compile(
    r"(?:^|(?<=^there is )|(?<=^there are ))(?:stable|unchanged|persistent|continued) (?:, )?"
    r"(?!(?:and|in|from|since|appearance|position)\b)|(?:again|also) (?=\w)"
    r"|(?:levo|dextro)-?(?=scolio|curv)"  # a side that the extractor would not see
)
_SECOND_CLAUSE = re.compile(rf" (?:,|(?:{WORDING['second_clause']})\b).*")
_WHEREABOUTS = re.compile(rf" (?:{WORDING['whereabouts']}) .*")
_JOINING = {",", "and", "or", "to", "than"}


class Target(NamedTuple):
    plan: SentencePlan
    text: str
    """Words in lower case, with a space between each two."""
    place: float
    """In its section, from 0 to 1."""


class TargetReader:
    def __init__(self, lexicon: Lexicon) -> None:
        self._extractor = Extractor(lexicon)
        named = {word for term in lexicon.terms for word in term.split()}
        self._known = {*WORDING["plain"].split(), *named, *(p for w in named for p in plurals(w))}
        self._known -= set(WORDING["never"].split())
        self._modifiers = {
            term: lexicon.attributes[concepts[0]]
            for term, concepts in lexicon.terms.items()
            if concepts and all(concept in lexicon.attributes for concept in concepts)
        }
        self._plan = lru_cache(1 << 16)(self._read)

    def targets(self, findings: str, impression: str) -> Iterator[Target]:
        for section, text in zip(SECTIONS, (findings, impression), strict=True):
            sentences = [s.strip() for s in " ".join(words(text)).split(" .") if s.strip()]
            for number, sentence in enumerate(sentences):
                whole, place = _IN_PASSING.sub("", sentence), (number + 0.5) / len(sentences)
                first = _SECOND_CLAUSE.sub("", whole)
                if (plan := self._plan(first, section)) and plan.asserts:
                    yield Target(plan, first, place)
                elif (plan := self._plan(whole, section)) and not plan.asserts:
                    yield Target(plan, whole, place)

    def plainer(self, target: Target) -> Iterator[Target]:
        """A finding's sentence with less detail. Radiologists give more than a plan is sure of."""
        if len(target.plan.asserts) != 1:
            return
        texts = {
            self._without(kinds, text)
            for text in (target.text, _WHEREABOUTS.sub("", target.text))
            for kinds in ("", "side", "size pattern change", "side size pattern change")
        }
        for text in sorted(texts - {target.text}):
            plan = self._plan(text, target.plan.section)
            if plan and plan.asserts == target.plan.asserts:
                yield Target(plan, text, target.place)

    def _without(self, kinds: str, text: str) -> str:
        """Drops the adjectives of these attribute types, except from lists of them."""
        tokens = text.split()
        kept = [
            word
            for before, word, after in zip(["", *tokens], tokens, [*tokens[1:], ","], strict=False)
            if self._modifiers.get(normal_phrase(word)) not in kinds.split()
            or not _JOINING.isdisjoint((before, after))
        ]
        return re.sub(
            r"\ban? (?=(\w))", lambda m: "an " if m[1] in "aeiou" else "a ", " ".join(kept)
        )

    def _read(self, text: str, section: Section) -> SentencePlan | None:
        parts = (part for word in text.split() for part in normal_phrase(word).split())
        is_plain = all(part in self._known or sites_named(part) for part in parts)
        if not is_plain or len(text.split()) > MAX_WORDS or not is_justified(text):
            return None
        return read_plan(text, section, self._extractor)
