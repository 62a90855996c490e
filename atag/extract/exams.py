"""Tells a report of another part of the body, in which an effusion is not pleural."""

import re
from functools import cache, lru_cache
from itertools import pairwise

from atag.extract.rulebook import rules
from atag.kg.ontology.words import expand, plurals

_WORD = re.compile(r"[a-z]+\d?")
_LEAST_BORDERING = 3


@cache
def _listed(group: str) -> frozenset[str]:
    phrases = list(expand(rules("exams")[group]))
    return frozenset(phrases).union(*map(plurals, phrases))


def _phrases(text: str) -> set[str]:
    words = _WORD.findall(text.lower())
    return {
        *words,
        *map(" ".join, pairwise(words)),
        *map(" ".join, zip(words, words[1:], words[2:], strict=False)),
    }


@lru_cache(1024)
def names_chest(exam: str) -> bool | None:
    """Whether an exam's name is of the chest. None if it names no part of the body."""
    phrases = _phrases(exam)
    if phrases & _listed("chest_exams"):
        return True
    return False if phrases & _listed("other_exams") else None


def describes_another_part(text: str) -> bool:
    """Whether a report has more words of other parts of the body than of the chest."""
    phrases = _phrases(text)
    chest, beyond, bordering = (len(phrases & _listed(g)) for g in ("chest", "beyond", "bordering"))
    if not beyond and bordering < _LEAST_BORDERING:
        return False
    return beyond + bordering >= 2 * chest
