"""Advice for a further exam or action, with its interval."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby

from atag.extract.finding import Recommendation
from atag.extract.measurements import NUMBER, number
from atag.extract.parsed import Statement
from atag.extract.rulebook import rules
from atag.kg.ontology.words import expand, normal_phrase

_RULES = rules("advice")
_EXAMS: dict[str, str] = {p: exam for exam, ps in _RULES["exams"].items() for p in expand(ps)}
_EXAM_PHRASES = ",".join(_EXAMS)
_CLAUSE = re.compile(r"(?:(?!\b(?:but|however)\b)[^;])+")
_NEEDED = r"(?:recommend\w*|advis\w+|need\w*|requir\w+|indicated|necessary|warrant\w*|suggested)"
_DECLINED = re.compile(
    rf"\bno\b(?!\s+(?:prior|previous|old|compar|improv|resol|change))"
    rf"(?:(?!\b(?:and|so|therefore)\b)[^,:]){{0,70}}?\b{_NEEDED}"
    r"|\bno\s+(?:\w+\s+){0,2}?follow|\bplease\s+(?:see|refer to|note)"
    rf"|(?:\bnot|n't)\s+(?:\w+\s+){{0,2}}?(?:{_NEEDED}|helpful|useful|be\b)"
    r"|\bunnecessary|\bnot think|\bno need"
    r"|[:?]\s*(?:no|none|nil|n|n/a|not applicable)\W*$"
)
_CONDITION = re.compile(r"\b(?:if|unless|should there)\b[^,]*(?:,|$)")
_PAST = re.compile(
    r"\b(?:previously|as|was|were|had been)\s+(?:recommended|advised|suggested|requested)"
    r"|\bwas\s+(?:performed|done|obtained)\s+(?:yesterday|today|on|last)"
    r"|\b(?:recommended|advised|suggested)\s+(?:in|on|at|by)\s+(?:the\s+)?(?:last|prior|previous|earlier)"
    r"|\b(?:ct|radiograph|film|view|appearances?|findings?)s?\s+suggest(?:ed)?\s+(?:an?|the|that)\b"
    r"|\b(?:ct|mri|film|radiograph)s?\s+(?:\w+\s+){0,3}(?:shows?|showed|demonstrate[sd]|reveal(?:s|ed))\b"
)
_DESCRIBES = re.compile(r"\b(?:show\w*|demonstrat\w+|reveal\w*|is|are|was|were|has|have|since)\b")
_SOURCE = re.compile(
    r"\b(?:prior|previous|old|earlier|outside|comparison|recent|this|these|current|today's"
    r"|on|(?:seen|noted|visible) in)\s+"
    r"(?:(?!(?:with|by|and|or|for|follow|repeat|be|is|needs?|requires?|warrants?|merits?)\b)"
    r"\w+\s+){0,2}$"
)
_INTERVAL = re.compile(
    rf"(?:(?P<least>{NUMBER})\s*(?:[-–]|to|or)\s*)?(?P<most>{NUMBER}|\ban?\b)[\s-]*"
    r"(?:(?P<unit>hours?|hrs?|days?|weeks?|wks?|months?|mos?|mths?|years?|yrs?)\b(?![\s-]+(?:ago|old|earlier))"
    r"|/(?P<fraction>52|12|7)\b(?!/))|(?P<yearly>\b(?:annual|yearly))"
)
_TIME = re.compile(r"hour|hr|day|week|wk|mo|mth|year|yr|annual|\d/")  # quick to rule out
_WHEN = re.compile(r"\b(?:in|at|after|within|annual|yearly)\b|:")
_TITLE = re.compile(
    r"follow.?up\s+(?:\w+\s+)?(?:radiograph|film|x.?ray|cxr|exam\w*|study|view)s?\W*"
)
_UNITS = {"h": "hour", "d": "day", "w": "week", "m": "month", "y": "year"}
_FRACTIONS = {"7": "day", "52": "week", "12": "month"}  # as in the British "6/52"


def _spelled(phrase: str) -> str:
    return phrase.replace(" / ", "/").replace(" ", r"[\s-]+").replace("iz", "i[sz]")


@cache
def _any_of(listing: str) -> re.Pattern[str]:
    """The phrases by their first letters, which spares the regular expression most of them."""
    phrases = sorted(expand(listing), key=lambda phrase: (phrase[0], -len(phrase)))
    groups = (
        f"{letter}(?:{'|'.join(_spelled(phrase[1:]) for phrase in group)})"
        for letter, group in groupby(phrases, key=lambda phrase: phrase[0])
    )
    return re.compile(rf"\b(?:{'|'.join(groups)})\b")


def _asked_for(clause: str, listing: str) -> Iterator[re.Match[str]]:
    """The phrases in a clause, except those that name an exam already made: "the prior CT"."""
    for match in _any_of(listing).finditer(clause):
        source = _SOURCE.search(clause, max(match.start() - 40, 0), match.start())
        if not source or match[0].startswith("follow"):
            yield match


def _exam(clause: str, cue: int) -> str | None:
    """The exam that is named nearest to the word that advises. A referral counts least."""
    named = [
        (_EXAMS[normal_phrase(match[0].replace("-", " "))], abs(match.start() - cue))
        for match in _asked_for(clause, _EXAM_PHRASES)
    ]
    return min(named, key=lambda each: (each[0] == "referral", each[1]))[0] if named else None


def _interval(clause: str) -> str | None:
    if not _TIME.search(clause) or not (match := _INTERVAL.search(clause)):
        return None
    if match["yearly"]:
        return "1 year"
    unit = _UNITS[match["unit"][0]] if match["unit"] else _FRACTIONS[match["fraction"]]
    most = 1 if match["most"] in ("a", "an") else number(match["most"])
    least = f"{number(match['least']):g}-" if match["least"] else ""
    return f"{least}{most:g} {unit}{'' if most == 1 else 's'}"


@lru_cache(1 << 12)
def _advice(clause: str, *, headed: bool) -> tuple[str | None, str | None] | None:
    """The exam and the interval, if a clause advises anything."""
    cue = _any_of(_RULES["advises"]).search(clause)
    main = _CONDITION.sub("", clause)
    exam, interval = _exam(clause, cue.start() if cue else 0), _interval(clause)
    if not exam and not any(_asked_for(clause, _RULES["actions"])):
        return (None, interval) if interval and (cue or headed) else None
    if cue:
        return exam, interval
    first = re.sub(r"^[\W\d]+", "", main)
    if _TITLE.fullmatch(first) and not headed:
        return None
    ordered = (
        (interval and _WHEN.search(main))
        or main != clause
        or _any_of(_RULES["orders"]).match(first)
    )
    purpose = re.search(r"\bto (?:ensure|document|confirm|exclude|assess|evaluate)\b|: *yes", main)
    if headed or ((ordered or purpose) and not _DESCRIBES.search(main) and len(main.split()) > 1):
        return exam, interval
    return None


def _recommendation(text: str, statement: Statement) -> Recommendation | None:
    for clause in _CLAUSE.findall(text, statement.start, statement.end):
        advice = _advice(clause, headed=statement.section == "recommendation")
        if advice and not _DECLINED.search(_CONDITION.sub("", clause)) and not _PAST.search(clause):
            return Recommendation(statement.start, statement.end, *advice)
    return None


def recommendations(text: str, statements: list[Statement]) -> list[Recommendation]:
    """The advice in a lower-case report."""
    likely = (s for s in statements if "advice" in s.topics or s.section == "recommendation")
    return [found for statement in likely if (found := _recommendation(text, statement))]
