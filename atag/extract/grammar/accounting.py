"""Accounts for each clause of a statement as a finding, a normal statement or boilerplate.

Whatever might name an abnormality that the lexicon lacks is given to the grammar as if it were a
finding. If the grammar would have it present or uncertain, its clause is unread.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from atag.extract.grammar.phrase import Claim
from atag.extract.grammar.symbols import COLON, STAND_IN, Symbol, Symbols
from atag.extract.rulebook import listed

_JOINTS = frozenset({"comma", "and", "or", "versus", "break", "there", "with", "like", "likewise"})
_LISTING = ("comma", "and", "or")
_VERBS = frozenset({"verb", "verbs", "shows"})
_DENIALS = frozenset({"no", "not", "non", "unseen", "none"})
_CUES = _DENIALS | {"gone", "loss", "excluded", "if", "history", "aged", "past", "unassessed"}
_MAY_BE_LOOSE = frozenset({"word", "matter", "attribute", "measure", "change", "doubted"})
_HARMLESS = frozenset({"plain", "normal", "advising", "exam"})
_STEADY = frozenset({"stable", "unchanged"})


class Mentioned(NamedTuple):
    """What the grammar made of the symbols that name a finding."""

    asserted: bool
    abnormal: bool
    """Asserted, and more than a device or an incidental finding."""


NAMED = Mentioned(asserted=False, abnormal=False)


class Account(NamedTuple):
    unread: tuple[tuple[int, int], ...]
    """The first and last symbol of each stretch that is left over."""
    normal: bool
    """Whether anything is denied or called normal."""


@dataclass(slots=True)
class _Clause:
    link: str
    places: list[int] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The roles and tags of its symbols, with `finding`, `abnormal`, `steady`, `vouched` (it has
    "normal" itself), and `denied` or `listed` (it goes on with a list of such things)."""

    def has(self, *keys: str) -> bool:
        return not self.keys.isdisjoint(keys)

    @property
    def denies_normal(self) -> bool:
        """As "the lungs are not clear" does."""
        if self.keys.isdisjoint(("no", "not", "non")):
            return False
        denied = False
        for symbol in self.symbols:
            if denied and symbol.role != "unseen" and _is_normal(symbol):
                return True
            denied = symbol.role in ("no", "not", "non") or (denied and symbol.role != "in")
        return False


def _is_normal(symbol: Symbol) -> bool:
    return symbol.name == "normal" or "normal" in symbol.tags


def _is_body(symbol: Symbol) -> bool:
    if symbol.type == "place":
        return symbol.tags.isdisjoint(("view", "normal"))
    return "body" in symbol.tags and (symbol.unnamed or "exam" not in symbol.tags)


@lru_cache(1 << 12)
def _keys(symbol: Symbol) -> set[str]:
    keys = {*symbol.tags, symbol.role, symbol.type} - {"body"}
    if symbol.name == "normal":
        return keys | ({"normal"} if symbol.tags else {"normal", "vouched"})
    if symbol.name in _STEADY:
        return keys | {"steady"}
    return keys | {"body"} if _is_body(symbol) else keys


def _clauses(symbols: Symbols, mentioned: Mapping[int, Mentioned]) -> list[_Clause]:
    clauses = [_Clause("break")]
    for place, symbol in enumerate(symbols):
        clause, role = clauses[-1], symbol.role
        if role in _JOINTS or role == "no":
            last = clause.symbols[-1] if clause.symbols else None
            if not last:
                clause.link = role if role != "no" and clause.link == "comma" else clause.link
            elif last.role not in _VERBS and last is not COLON:
                clauses.append(clause := _Clause(role))
            if role != "no":
                clause.keys |= symbol.tags & {"excepting"}
                continue
        clause.places.append(place)
        clause.symbols.append(symbol)
        if mention := mentioned.get(place):
            clause.keys.update(("finding", "abnormal") if mention.abnormal else ("finding",))
            continue
        clause.keys |= _keys(symbol)
        if role == "change" and clause.has("no", "not"):
            clause.keys.add("steady")
    clauses = [clause for clause in clauses if clause.symbols]
    for previous, clause in pairwise(clauses):
        listed_on = clause.link in _LISTING and not clause.has("a", "the", "side", *_VERBS)
        if listed_on and previous.has("no", "denied") and not previous.has("steady", "seen"):
            clause.keys.add("denied")
    return clauses


def _vouched_for(clauses: list[_Clause]) -> Iterator[int]:
    """The places of the words that are called normal: "normal X", "X and Y are normal"."""
    for index, clause in enumerate(clauses):
        if not clause.has("unknown", "vouched") or clause.denies_normal:
            continue
        at = next((i for i, symbol in enumerate(clause.symbols) if symbol.name == "normal"), None)
        if at is None:
            continue
        before, after = clause.symbols[:at], clause.symbols[at + 1 :]
        if not clause.has("vouched"):  # "clear" and "intact" vouch only for parts of the body
            yield from (
                clause.places[:at]
                if clause.has("body") and not after and not clause.has("in")
                else ()
            )
        elif not any(_is_body(symbol) or "unknown" in symbol.tags for symbol in before):
            reach = next((i for i, s in enumerate(after) if s.role in ("in", "near")), len(after))
            yield from clause.places[at + 1 :][:reach]
        elif not after or clause.has("colon", *_VERBS):
            yield from clause.places[:at]
            if clause.link == "and" and clause.has("verbs", "colon"):
                for item in reversed(clauses[max(index - 8, 0) : index]):
                    if item.has("finding", "a", "in", *_VERBS):
                        break
                    yield from item.places
                    if item.link not in _LISTING:
                        break


def _is_loose(symbol: Symbol, clause: _Clause, asserts: Mentioned) -> bool:
    """Whether a symbol may speak of an abnormality, given the most that its statement `asserts`."""
    if "unknown" in symbol.tags:
        return True
    if symbol.role == "word" and symbol.name and not _is_body(symbol) and not _is_normal(symbol):
        return not asserts.abnormal or clause.has("body")  # a quality, such as "dilated"
    if asserts.abnormal:
        return False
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
        harmless = symbol.name in _STEADY or symbol.name in listed("degrees")
        routine = clause.has("exam", "followup") and symbol.name not in listed("trends")
        apart = not (asserts.asserted or routine)
        return not harmless and (clause.has("body") or apart)
    return False


def _is_claim(clause: _Clause, previous: _Clause | None, clauses: list[_Clause]) -> bool:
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
    subject = next(i for i, symbol in enumerate(clause.symbols) if _is_body(symbol))
    rest = clause.symbols[subject + 1 :]
    listed_on = previous and clause.link in _LISTING and previous.has("no", "normal", "listed")
    if listed_on and not clause.has(*_VERBS):
        clause.keys.add("listed")
        return False
    at = next((i for i, s in enumerate(rest) if s.role in _VERBS or s.role == "in"), len(rest))
    if any(_is_body(s) or s.type == "side" or "chest" in s.tags for s in rest[at:]):
        return not _is_situs(clause)
    if clause.link in ("there", "with") and clause.has("in"):
        return True
    settled = any(c.has("normal", "steady", "no", "finding", "colon", "exam") for c in clauses)
    return not settled and not (_is_situs(clauses[-1]) or _is_situs(clauses[0]))


def _is_situs(clause: _Clause) -> bool:
    """Whether it only says that organs of the left side are there."""
    parts = [symbol for symbol in clause.symbols if _is_body(symbol) or "chest" in symbol.tags]
    sides = {symbol.name for symbol in clause.symbols if symbol.type == "side"}
    return sides == {"left"} and all("leftward" in part.tags for part in parts)


def _loose_places(
    clauses: list[_Clause], mentioned: Mapping[int, Mentioned], asserts: Mentioned
) -> Iterator[int]:
    vouched = set(_vouched_for(clauses))
    clerical = any(clause.has("clerical") for clause in clauses) and not any(
        clause.has("body", "finding") for clause in clauses
    )
    for clause in clauses:
        clerical = (clerical or clause.has("clerical")) and not clause.has("body", "finding")
        excused = clerical or clause.has("abnormal")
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


def account(
    symbols: Symbols,
    mentioned: Mapping[int, Mentioned],
    judge: Callable[[Sequence[Symbol]], Mapping[int, Claim]],
) -> Account:
    """`judge` gives the grammar's claim for each finding of a statement, by its first symbol."""
    clauses = _clauses(symbols, mentioned)
    asserts = max(mentioned.values(), default=NAMED)
    loose = _heads(symbols, list(_loose_places(clauses, mentioned, asserts)))
    claims: Mapping[int, Claim] = {}
    if loose and any(symbol.role in _CUES for symbol in symbols):
        claims = judge([STAND_IN if i in loose else symbol for i, symbol in enumerate(symbols)])

    unread: list[tuple[int, int]] = []
    normal, left_over = False, False
    for previous, clause in zip([None, *clauses], clauses, strict=False):
        heads = [place for place in clause.places if place in loose]
        said = {claims.get(place) or _unjudged(place, clause) for place in heads}
        # A denial covers a list however long, and "no disease of an acute nature".
        qualified = (
            heads and claims.get(heads[0]) == "absent" and not clause.has("unknown", "alarming")
        )
        if qualified or (clause.link == "or" and clause.has("denied")):
            said &= {"absent"}
        follows, left_over = left_over, not said.isdisjoint(("present", "uncertain"))
        missing = clause.has("unseen", "gone") and all(symbols[p].unnamed for p in heads)
        if not said or clause.denies_normal or (missing and not clause.has("alarming")):
            placed = asserts.asserted and (
                clause.has("tip", "affirm", "placing") or not clause.has(*_VERBS)
            )
            left_over |= (
                not asserts.abnormal and not placed and _is_claim(clause, previous, clauses)
            )
        if left_over:
            first = unread.pop()[0] if follows else clause.places[0]
            unread.append((first, clause.places[-1]))
        else:
            known = clause.has("body", "alarming", "descriptive") or not all(
                symbols[p].unnamed for p in heads
            )
            normal = normal or ("absent" in said and known) or _calls_normal(clause)
    return Account(tuple(unread), normal)


def _unjudged(place: int, clause: _Clause) -> Claim:
    """A word that the grammar dropped is a label, as in "Skeleton: no fracture"."""
    rest = zip(clause.places, clause.symbols, strict=True)
    colon = next((at for at, symbol in rest if symbol is COLON and at > place), None)
    answered = colon is not None and clause.has("no", "none", "normal", "finding")
    return "hypothetical" if answered else "present"


def _calls_normal(clause: _Clause) -> bool:
    """Not "adequate technique" or "no prior study", which say nothing of the chest."""
    if clause.has("normal"):
        return clause.has("vouched", "body", "chest", "unseen") or not clause.has("exam", "tip")
    if clause.has("chest", "explaining") and clause.has("no") and not clause.has("prior"):
        return True
    about_else = clause.has(
        "exam", "unknown", "prior", "steady", "followup", "advice", "clerical", "colon"
    )
    return clause.has("no") and not about_else
