"""Advice for a further exam or action, with its interval."""

import re
from functools import cache

from atag.extract.finding import Recommendation
from atag.extract.measurements import NUMBER, number
from atag.extract.rulebook import rules
from atag.kg.ontology.words import expand

_RULES = rules("advice")
_CLAUSE = re.compile(r"(?:(?!\b(?:but|however)\b)[^;])+")
_NEEDED = r"(?:recommend\w*|advis\w+|need\w*|requir\w+|indicated|necessary|warrant\w*|suggested)"
_DECLINED = re.compile(
    rf"\bno\b(?!\s+(?:prior|previous|old|compar|improv|resol|change))[^,:]{{0,70}}?\b{_NEEDED}"
    rf"|(?:\bnot|n't)\s+(?:\w+\s+){{0,2}}?(?:{_NEEDED}|helpful|useful|be\b)|\bunnecessary|\bno need"
    r"|[:?]\s*(?:no|none|nil|n|n/a|not applicable)\W*$"
)
_CONDITION = re.compile(r"\b(?:if|unless|should there)\b[^,]*(?:,|$)")
_PAST = re.compile(
    r"\b(?:previously|as|was|were|had been)\s+(?:recommended|advised|suggested|requested)"
    r"|\b(?:recommended|advised|suggested)\s+(?:in|on|at|by)\s+(?:the\s+)?(?:last|prior|previous|earlier)"
    r"|\b(?:ct|radiograph|film|view|appearances?|findings?)s?\s+suggest(?:ed)?\s+(?:an?|the|that)\b"
    r"|\b(?:ct|mri|film|radiograph)s?\s+(?:\w+\s+){0,3}(?:shows?|showed|demonstrate[sd]|reveal(?:s|ed))\b"
)
_DESCRIBES = re.compile(r"\b(?:show\w*|demonstrat\w+|reveal\w*|is|are|was|were|has|have|since)\b")
_SOURCE = re.compile(
    r"\b(?:prior|previous|old|earlier|outside|recent|this|these|current|today's"
    r"|(?:seen|noted|visible) (?:on|in))\s+(?:(?!(?:with|by|and|for)\b)\w+\s+){0,2}$"
)
_INTERVAL = re.compile(
    rf"(?:(?P<least>{NUMBER})\s*(?:[-–]|to|or)\s*)?(?P<most>{NUMBER}|\ban?\b)[\s-]*"
    r"(?:(?P<unit>hours?|hrs?|days?|weeks?|wks?|months?|mos?|mths?|years?|yrs?)\b(?![\s-]+(?:ago|old|earlier))"
    r"|/(?P<fraction>52|12|7)\b(?!/))|(?P<yearly>\b(?:annual|yearly))"
)
_UNITS = {"h": "hour", "d": "day", "w": "week", "m": "month", "y": "year"}
_FRACTIONS = {"7": "day", "52": "week", "12": "month"}  # as in the British "6/52"


@cache
def _any_of(listing: str) -> re.Pattern[str]:
    phrases = sorted(expand(listing), key=len, reverse=True)
    spelled = (
        p.replace(" / ", "/").replace(" ", r"[\s-]+").replace("iz", "i[sz]") for p in phrases
    )
    return re.compile(rf"\b(?:{'|'.join(spelled)})\b")


def _exam(clause: str, cue: int) -> str | None:
    """The exam that is named nearest to the word that advises. A referral counts least."""
    named = [
        (exam == "referral", abs(match.start() - cue) - 4 * (exam == "PET-CT"), exam)
        for exam, phrases in _RULES["exams"].items()
        for match in _any_of(phrases).finditer(clause)
        if not _SOURCE.search(clause, max(match.start() - 40, 0), match.start())
    ]
    return min(named)[2] if named else None


def _interval(clause: str) -> str | None:
    if not (match := _INTERVAL.search(clause)):
        return None
    if match["yearly"]:
        return "1 year"
    unit = _UNITS[match["unit"][0]] if match["unit"] else _FRACTIONS[match["fraction"]]
    most = 1 if match["most"] in ("a", "an") else number(match["most"])
    least = f"{number(match['least']):g}-" if match["least"] else ""
    return f"{least}{most:g} {unit}{'' if most == 1 else 's'}"


def _advice(clause: str, *, headed: bool) -> tuple[str | None, str | None] | None:
    """The exam and the interval, if a clause advises anything."""
    main = _CONDITION.sub("", clause)
    cue = _any_of(_RULES["advises"]).search(clause)
    if _DECLINED.search(main) or _PAST.search(clause):
        return None
    exam, interval = _exam(clause, cue.start() if cue else 0), _interval(clause)
    if not exam and not _any_of(_RULES["actions"]).search(clause):
        return (None, interval) if interval and (cue or headed) else None
    if cue and (cue[0] != "appropriate" or re.search(r"\bbe appropriate", clause)):
        return exam, interval
    first = re.sub(r"^[\W\d]+", "", main)
    ordered = headed or interval or main != clause or _any_of(_RULES["orders"]).match(first)
    purpose = re.search(r"\bto (?:ensure|document|confirm|exclude|assess|evaluate)\b|: *yes", main)
    if headed or ((ordered or purpose) and not _DESCRIBES.search(main) and len(main.split()) > 1):
        return exam, interval
    return None


def recommendation(text: str, start: int, end: int, *, headed: bool) -> Recommendation | None:
    """The advice in a statement of a lower-case report. `headed`: it is under Recommendations."""
    for clause in _CLAUSE.findall(text, start, end):
        if advice := _advice(clause, headed=headed):
            return Recommendation(start, end, *advice)
    return None
