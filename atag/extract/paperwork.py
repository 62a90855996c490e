"""Lines of names and numbers around a report: a letterhead, an order's fields, a signature."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, starmap

from atag.extract.grammar.clauses import is_body
from atag.extract.grammar.phrase import LEADS, VERDICTS
from atag.extract.grammar.scanner import Scanner
from atag.extract.grammar.symbols import Symbol, Symbols

_SMALL_WORDS = (
    "of|and|by|for|on|at|to|the|de|van|von|no|name|number|date|time|location|code|id|yrs?"
)
_LINE = (  # after any label, each word has a capital or a digit
    r"(?=[^\n]{2,120}$)(?:[A-Z][a-z ]{2,30}+:)?"
    rf"(?:[^\w\n]|[A-Z\d][\w'’]*+|(?:{_SMALL_WORDS})\b)++$\n?"
)
_BLOCK = re.compile(rf"^(?:{_LINE})++", re.MULTILINE)
_NUMBERED = re.compile(
    r"\d{5}|(?:[:#]|\bno\b)\W*+[a-z]*-?(?:\d{3}|(?<=[a-z]{2})\d|\d\d?[/.-]\w+[/.-]\d)", re.I
)
_ADDRESS = re.compile(r"(?<!\S)(?:www\.|https?:|[\w.-]++@)\S*\w")
_INITIALS = re.compile(r"\W*+[A-Z]{2,3} ?[:/] ?[A-Z]{2,3}\W*+")
_CLINICAL = frozenset({"finding", "seen", "there", "verb", "verbs", "normal", *LEADS, *VERDICTS})
_NAMING = re.compile(  # words that are clinical anywhere else
    r"\bno\b(?=[ .:#]*+\d)|\bRT\b(?:\(R\))?$"
    r"|\b(?:cancer|tb|tuberculosis|heart|lung|chest|cardiac|thoracic|trauma|base)\s+"
    r"(?=(?:\w+\s+)?(?:cent(?:er|re)|hospital|institute|clinic|care|health))",
    re.IGNORECASE,
)


def _is_clinical(symbol: Symbol) -> bool:
    """In capitals, a wrapped line of a sentence looks like a name, but has such words."""
    striking = symbol.type in ("side", "size", "change") or "alarming" in symbol.tags
    return striking or is_body(symbol) or not _CLINICAL.isdisjoint(symbol.keys)


def _is_official(line: str, symbols: Symbols) -> bool:
    worded = any(not symbol.tags.isdisjoint(("clerical", "official")) for symbol in symbols)
    return worded or bool(_NUMBERED.search(line) or _INITIALS.fullmatch(line))


def _blanked(block: str, scanner: Scanner) -> Iterator[str]:
    """One official line, such as "Consultant Radiologist", speaks for the names beside it."""
    lines = [(line, scanner.read(_NAMING.sub("", line))) for line in block.split("\n")]
    for clinical, group in groupby(lines, lambda line: any(map(_is_clinical, line[1]))):
        run = list(group)
        paperwork = not clinical and any(starmap(_is_official, run))
        yield from ("•".ljust(len(line)) if paperwork and line else line for line, _ in run)


def without_paperwork(text: str, spans: Iterable[tuple[int, int]], scanner: Scanner) -> str:
    """The text, as long as before, with such lines blanked inside the spans."""
    parts: list[str] = []
    done = 0
    for start, end in spans:
        start = max(start, done)
        bare = text[start:end]
        if "www." in bare or "://" in bare or "@" in bare:
            bare = _ADDRESS.sub(lambda address: "www".ljust(len(address[0])), bare)
        bare = _BLOCK.sub(lambda block: "\n".join(_blanked(block[0], scanner)), bare)
        parts += text[done:start], bare
        done = max(end, done)
    return "".join([*parts, text[done:]])
