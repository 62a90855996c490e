"""Tells a report of another part of the body, in which an effusion is not pleural."""

import re
from functools import cache, lru_cache

from atag.extract.rulebook import rules
from atag.kg.ontology.words import expand, plurals

_WORD = re.compile(r"[a-z]+\d?")
_PLAINLY_CHEST = re.compile("lung|chest|heart|pleura|pneumothorax|pulmonary")
_OPENING = re.compile(r"\W*+(.{1,60}?)([:.\n]|\b(?:show|demonstrate|reveal))")
_POSTURE = re.compile(r"head of (?:the )?bed|\barms? (?:raised|up|down|elevated|at|by)|hands on")
_LEAST_BORDERING = 3


@cache
def _listed(group: str) -> frozenset[str]:
    phrases = list(expand(rules("exams")[group]))
    return frozenset(phrases).union(*map(plurals, phrases))


@cache
def _openers() -> frozenset[str]:
    """The first words of the phrases that have several."""
    phrases = (phrase for group in rules("exams") for phrase in _listed(group))
    return frozenset(phrase.split()[0] for phrase in phrases if " " in phrase)


def _phrases(text: str) -> set[str]:
    words, openers = _WORD.findall(text.lower()), _openers()
    starts = [index for index, word in enumerate(words) if word in openers]
    return {*words, *(" ".join(words[at : at + length]) for at in starts for length in (2, 3))}


@lru_cache(1024)
def names_chest(exam: str) -> bool | None:
    """Whether an exam's name is of the chest. None if it names no part of the body."""
    phrases = _phrases(_POSTURE.sub("", exam.lower()))
    if phrases & _listed("chest_exams"):
        return True
    return False if phrases & _listed("other_exams") else None


def describes_another_part(text: str, *, has_unknown_words: bool) -> bool:
    """Whether a report with no named exam is of another part, by its opening or by its words."""
    lowered = text.lower()
    if not has_unknown_words and _PLAINLY_CHEST.search(lowered):
        return False
    phrases = _phrases(lowered)
    chest, beyond, bordering = (len(phrases & _listed(g)) for g in ("chest", "beyond", "bordering"))
    opening = _OPENING.match(lowered)
    title = opening[1] if opening else ""
    named = names_chest(title)
    if named:
        return False
    labelled = bool(opening and opening[2] == ":") or _phrases(title) & _listed("techniques")
    if named is False and labelled and not chest:
        return True
    return bool(beyond or bordering >= _LEAST_BORDERING) and beyond + bordering >= 2 * chest
