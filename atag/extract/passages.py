"""Statements with the context that they lean on: a heading above, or a fragment after."""

import re
from collections.abc import Iterator
from operator import attrgetter

from atag.extract.grammar.scanner import Scan, Scanner
from atag.extract.grammar.symbols import COLON, Symbol
from atag.extract.rulebook import names, rules
from atag.extract.statements import statements

_LONGEST_LABEL = 5  # symbols
_LONGEST_PASSAGE = 400  # characters
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_LEFT_OPEN = re.compile(r"not\s+(?:assessed|excluded)\s*:", re.IGNORECASE)  # claims nothing
_ROLE = attrgetter("role")
_BULLET = re.compile(r"\s*[-*•]\s")
_FRAGMENT_ROLES = frozenset(names(rules("grammar")["fragment_roles"]))


def _label(symbols: tuple[Symbol, ...]) -> tuple[Symbol, ...]:
    """The symbols up to and including an early colon."""
    return symbols[: symbols.index(COLON) + 1] if COLON in symbols[:_LONGEST_LABEL] else ()


def _denies_list(label: tuple[Symbol, ...]) -> bool:
    """As "Negative for:" does. It holds for the bullets that follow."""
    return len(label) == 2 and label[0].role == "no"


def _is_fragment(symbols: tuple[Symbol, ...], label: tuple[Symbol, ...]) -> bool:
    """Whether a statement only goes on about the last: "This has resolved", "Left: none"."""
    if label and not (len(label) == 2 and label[0].type == "side"):
        return False
    if label:
        return all(symbol.role in _FRAGMENT_ROLES or symbol.unnamed for symbol in symbols)
    roles = set(map(_ROLE, symbols))
    return roles <= _FRAGMENT_ROLES and not roles.isdisjoint(
        ("attribute", "gone", "none", "change")
    )


def passages(text: str, start: int, end: int, scanner: Scanner) -> Iterator[tuple[int, int, Scan]]:
    """Each passage of a section, scanned, with its start and end in the text."""
    heading: tuple[Symbol, ...] = ()  # such as "Right lung:", which holds until the next label
    passage, origin, previous_end, scan = "", start, start, None
    for first, last in statements(text, start, end):
        if text[first] == "-":  # a bullet, which would read as a colon
            first += 2 * text.startswith("- ", first, last)
        statement = text[first:last]
        following = scanner.scan(statement)
        symbols = following[0]
        if not symbols:
            continue
        label = _label(symbols) if COLON in symbols else ()
        if label and _LEFT_OPEN.match(statement):
            continue
        if (
            scan
            and symbols[-1].role in _FRAGMENT_ROLES
            and _is_fragment(symbols, label)
            and last - origin < _LONGEST_PASSAGE
            and not _BLANK_LINE.search(text, previous_end, first + 2)
        ):
            joint = "" if passage.endswith(":") else ","
            passage += joint.ljust(first - previous_end) + statement
            scan, previous_end = scanner.scan(passage), last
            continue
        if scan:
            yield origin, previous_end, _under(heading, scan) if heading else scan
        if label:
            sided = label[0].type == "side" and all(s.role != "finding" for s in label)
            heading = label if sided or _denies_list(label) else ()
        elif heading and (
            _BLANK_LINE.search(text, previous_end, first + 2)
            or (_denies_list(heading) and not _BULLET.match(text, previous_end))
        ):
            heading = ()
        passage, origin, previous_end, scan = statement, first, last, following
    if scan:
        yield origin, previous_end, _under(heading, scan) if heading else scan


def _under(heading: tuple[Symbol, ...], scan: Scan) -> Scan:
    symbols, extents, pieces = scan
    if _label(symbols):
        return scan
    return heading + symbols, extents[:1] * len(heading) + extents, pieces
