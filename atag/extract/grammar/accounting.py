"""Accounts for each clause of a statement as a finding, a normal statement or boilerplate.

Whatever might name an abnormality that the lexicon lacks is given to the grammar as if it were a
finding. If the grammar would have it present or uncertain, its clause is unread.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from atag.extract.grammar.clauses import (
    LISTING,
    NAMED,
    STEADY,
    VERBS,
    Clause,
    Mentioned,
    is_body,
    is_normal,
    split_clauses,
)
from atag.extract.grammar.phrase import Claim
from atag.extract.grammar.symbols import COLON, STAND_IN, Symbol, Symbols
from atag.extract.rulebook import listed

_DENIALS = frozenset({"no", "not", "non", "unseen", "none"})
_CUES = _DENIALS | {"gone", "loss", "excluded", "if", "history", "aged", "past", "unassessed"}
_STRANGE = ("unknown", "alarming")
_MAY_BE_LOOSE = frozenset({"word", "matter", "attribute", "measure", "change", "doubted"})
_HARMLESS = frozenset({"plain", "normal", "advising", "exam"})


class Account(NamedTuple):
    unread: tuple[tuple[int, int], ...]
    """The first and last symbol of each stretch that is left over."""
    normal: bool
    """Whether anything but a finding is denied or called normal."""


_NOTHING_ELSE = Account((), normal=False)


@lru_cache(1 << 12)
def _is_striking(symbol: Symbol) -> bool:
    """Whether a symbol may be left unread even beside an abnormality."""
    quality = symbol.role == "word" and bool(symbol.name)
    return quality or not symbol.tags.isdisjoint(("descriptive", *_STRANGE))


@lru_cache(1 << 12)
def _is_telling(symbol: Symbol) -> bool:
    return symbol.role in _MAY_BE_LOOSE and (not symbol.unnamed or not symbol.tags <= {"exam"})


def _vouched_for(clauses: list[Clause]) -> Iterator[int]:
    """The places of the words that are called normal: "normal X", "X and Y are normal"."""
    for index, clause in enumerate(clauses):
        if not clause.has("unknown", "vouched") or clause.denies_normal:
            continue
        at = next((i for i, symbol in enumerate(clause.symbols) if symbol.name == "normal"), None)
        if at is None:
            continue
        before, after = clause.symbols[:at], clause.symbols[at + 1 :]
        if not clause.has("vouched"):  # "clear" and "intact" vouch only for parts of the body
            if clause.has("body") and not after and not clause.has("in"):
                yield from clause.places[:at]
        elif not any(is_body(symbol) or "unknown" in symbol.tags for symbol in before):
            reach = next((i for i, s in enumerate(after) if s.role in ("in", "near")), len(after))
            yield from clause.places[at + 1 :][:reach]
        elif not after or clause.has("colon", *VERBS):
            yield from clause.places[:at]
            if clause.link == "and" and clause.has("verbs", "colon"):
                for item in reversed(clauses[max(index - 8, 0) : index]):
                    if item.has("finding", "a", "in", *VERBS):
                        break
                    yield from item.places
                    if item.link not in LISTING:
                        break


def _is_loose(symbol: Symbol, clause: Clause, asserts: Mentioned) -> bool:
    """Whether a symbol may speak of an abnormality, given the most that its statement `asserts`."""
    if "unknown" in symbol.tags:
        return True
    if (
        symbol.role == "word"
        and symbol.name
        and "body" not in symbol.tags
        and not is_normal(symbol)
    ):
        return not asserts.abnormal or clause.has("body")  # a quality, such as "dilated"
    if asserts.abnormal:  # which it describes, unless it has a subject: "globular heart, effusion"
        return "descriptive" in symbol.tags and clause.has("body") and not clause.has("in", "near")
    if symbol.role == "matter" or "descriptive" in symbol.tags:
        return True
    if clause.has("finding"):
        return False
    if symbol.unnamed or symbol.role in ("measure", "doubted"):
        placing = "placing" in symbol.tags or not symbol.unnamed
        routine = clause.has("exam", "followup", "advice") and not clause.has("body")
        return placing and not (asserts.asserted or routine or clause.has("normal", "steady"))
    if symbol.role == "change":
        return not clause.has("steady", "exam", "followup", "advice")
    if symbol.type in ("size", "pattern", "change") and symbol.tags.isdisjoint(_HARMLESS):
        harmless = symbol.name in STEADY or symbol.name in listed("degrees")
        routine = clause.has("exam", "followup") and symbol.name not in listed("trends")
        apart = not (asserts.asserted or routine)
        return not harmless and (clause.has("body") or apart)
    return False


def _is_claim(clause: Clause, previous: Clause | None, clauses: list[Clause]) -> bool:
    """Whether ordinary words say something else than normal: "the stomach is in the chest"."""
    if clause.has("finding"):
        return False
    if clause.has("normal"):
        return clause.denies_normal
    if not clause.has("body") or clause.has("steady", "if", "unassessed"):
        return clause.has("side") and clause.has("not") and not clause.has("exam")
    if clause.has("excepting") or (
        clause.has("hollow") and clause.has("in") and not clause.has("no", "listed", "denied")
    ):
        return True
    if clause.has("advice", "followup"):
        return clause.has("side")
    if clause.has("no"):
        return clause.has("expected")
    if clause.has("not", "unseen", "gone"):
        return not clause.has("exam")
    names = {symbol.name for symbol in clause.symbols}
    if clause.has("leftward") and "right" in names:
        return True
    if clause.has("side") and clause.link == "comma" and clause is clauses[-1]:
        return not _is_situs(clause) and "bilateral" not in names
    subject = next(i for i, symbol in enumerate(clause.symbols) if is_body(symbol))
    rest = clause.symbols[subject + 1 :]
    listed_on = previous and clause.link in LISTING and previous.has("no", "normal", "listed")
    if listed_on and not clause.has(*VERBS):
        clause.keys.add("listed")
        return False
    at = next((i for i, s in enumerate(rest) if s.role in VERBS or s.role == "in"), len(rest))
    if any(is_body(s) or s.type == "side" or "chest" in s.tags for s in rest[at:]):
        return not _is_situs(clause)
    if clause.link in ("there", "with") and clause.has("in"):
        return True
    return not clause.has("settled") and not (_is_situs(clauses[-1]) or _is_situs(clauses[0]))


def _is_situs(clause: Clause) -> bool:
    """Whether it only says that organs of the left side are there."""
    parts = [symbol for symbol in clause.symbols if is_body(symbol) or "chest" in symbol.tags]
    sides = {symbol.name for symbol in clause.symbols if symbol.type == "side"}
    return sides == {"left"} and all("leftward" in part.tags for part in parts)


def _observes(clause: Clause) -> bool:
    sighted = clause.link == "there" or clause.has("seen")
    return clause.has("suggests", "means") or (sighted and not clause.has("clerical"))


def _loose_places(
    clauses: list[Clause], mentioned: Mapping[int, Mentioned], asserts: Mentioned
) -> Iterator[int]:
    vouched = set(_vouched_for(clauses))
    keys = set().union(*[clause.keys for clause in clauses])
    clerical = "clerical" in keys and keys.isdisjoint(("body", "finding"))
    for clause in clauses:
        clerical = (clerical or "clerical" in clause.keys) and not clause.has("body", "finding")
        excused = (clerical and not _observes(clause)) or "abnormal" in clause.keys
        for place, symbol in zip(clause.places, clause.symbols, strict=True):
            if "alarming" in symbol.tags:
                yield place
            elif not (excused or place in mentioned) and symbol.role in _MAY_BE_LOOSE:
                normal = place in vouched and (symbol.unnamed or symbol.name in ("air", "acute"))
                if not normal and _is_loose(symbol, clause, asserts):
                    yield place


def _heads(symbols: Symbols, places: list[int]) -> set[int]:
    """Of several in one noun phrase, the last: "acute bony *abnormality*"."""
    return {
        place
        for place, later in pairwise([*places, 0])
        if not later
        or any(s.role not in ("word", "attribute", "seen") for s in symbols[place:later])
    }


def _claims_in(
    clause: Clause, heads: list[int], claims: Mapping[int, Claim], symbols: Symbols
) -> set[Claim]:
    """What a clause claims of the words that may name an abnormality."""
    answered = clause.has("colon") and clause.has("no", "none", "normal", "finding")
    said: set[Claim] = set()
    for place in heads:  # the grammar drops a label, as in "Skeleton: no fracture"
        label = answered and COLON in symbols[place : min(place + 6, clause.places[-1])]
        said.add(claims.get(place, "hypothetical" if label else "present"))
    # A denial covers a list however long, and all of "no disease of an acute nature".
    qualified = heads and claims.get(heads[0]) == "absent" and not clause.has(*_STRANGE)
    return (
        said & {"absent"} if qualified or (clause.link == "or" and clause.has("denied")) else said
    )


def _is_explained(clause: Clause, asserts: Mentioned) -> bool:
    """Whether a clause only describes an abnormality, or says where a device lies."""
    placing = clause.has("tip", "affirm", "placing") or not clause.has(*VERBS)
    return asserts.abnormal or (asserts.asserted and placing and not clause.has("no"))


def _calls_normal(clause: Clause) -> bool:
    """Not "adequate technique" or "no prior study", which say nothing of the chest."""
    if clause.has("normal"):
        return clause.has("vouched", "body", "chest", "unseen") or not clause.has("exam", "tip")
    if clause.has("chest", "explaining") and clause.has("no") and not clause.has("prior"):
        return True
    about_else = clause.has(
        "exam", "unknown", "prior", "steady", "followup", "advice", "clerical", "colon"
    )
    return clause.has("no") and not about_else


def account(
    symbols: Symbols,
    mentioned: Mapping[int, Mentioned],
    judge: Callable[[Sequence[Symbol]], Mapping[int, Claim]],
) -> Account:
    """`judge` gives the grammar's claim for each finding of a statement, by its first symbol."""
    asserts = max(mentioned.values(), default=NAMED)
    if mentioned:  # most statements with a finding have nothing else to account for
        rest = [symbol for place, symbol in enumerate(symbols) if place not in mentioned]
        if not any(map(_is_striking if asserts.abnormal else _is_telling, rest)):
            return _NOTHING_ELSE
    clauses = split_clauses(symbols, mentioned)
    places = list(_loose_places(clauses, mentioned, asserts))
    loose = _heads(symbols, places) if places else ()
    claims: Mapping[int, Claim] = {}
    if loose and any(symbol.role in _CUES for symbol in symbols):
        claims = judge([STAND_IN if i in loose else symbol for i, symbol in enumerate(symbols)])

    unread: list[tuple[int, int]] = []
    normal = left_over = False
    for previous, clause in zip([None, *clauses], clauses, strict=False):
        heads = [place for place in clause.places if place in loose] if loose else []
        said = _claims_in(clause, heads, claims, symbols) if heads else set()
        follows, left_over = left_over, not said.isdisjoint(("present", "uncertain"))
        # What is "absent" may be a part of the body: "absent left pectoralis".
        nameless = not clause.has("alarming") and all(symbols[place].unnamed for place in heads)
        in_doubt = not said or clause.denies_normal or (nameless and clause.has("unseen", "gone"))
        if in_doubt and not left_over and not _is_explained(clause, asserts):
            left_over = _is_claim(clause, previous, clauses)
        if left_over:
            unread.append((unread.pop()[0] if follows else clause.places[0], clause.places[-1]))
        elif not normal:
            medical = not nameless or clause.has("body", "descriptive")
            normal = ("absent" in said and medical) or _calls_normal(clause)
    return Account(tuple(unread), normal)
