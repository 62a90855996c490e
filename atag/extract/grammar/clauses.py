"""The clauses of a statement, each with what kinds of word it has."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, field

from atag.extract.grammar.symbols import COLON, Symbol, Symbols

_JOINTS = frozenset({"comma", "and", "or", "versus", "break", "there", "with", "like", "likewise"})
_ENDS = ("in", "change")  # of a denial: "no change from the normal film"
LISTING = ("comma", "and", "or")
VERBS = frozenset({"verb", "verbs", "shows"})
STEADY = frozenset({"stable", "unchanged"})


class Mentioned(NamedTuple):
    """What the grammar made of the symbols that name a finding."""

    asserted: bool
    abnormal: bool
    """Asserted, and more than a device or an incidental finding."""


NAMED = Mentioned(asserted=False, abnormal=False)
INCIDENTAL = Mentioned(asserted=True, abnormal=False)
ABNORMAL = Mentioned(asserted=True, abnormal=True)


class Clause(Struct, gc=False):
    link: str
    places: list[int] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The roles and tags of its symbols, and these:

    - `finding`: it names one, and `abnormal`: it asserts one that is not incidental
    - `steady`: it says that something is unchanged
    - `vouched`: it has "normal" itself, and not just "clear" or the like
    - `denied`, `listed`: it goes on with a list of things that are denied, or called normal
    - `settled`: some clause of its statement says something that is understood
    """

    def has(self, *keys: str) -> bool:
        return not self.keys.isdisjoint(keys)

    @property
    def denies_normal(self) -> bool:
        """As "the lungs are not clear" does."""
        if self.keys.isdisjoint(("no", "not", "non")):
            return False
        denied = False
        for symbol in self.symbols:
            if denied and symbol.role != "unseen" and is_normal(symbol):
                return True
            denied = symbol.role in ("no", "not", "non") or (denied and symbol.role not in _ENDS)
        return False


def is_normal(symbol: Symbol) -> bool:
    return symbol.name == "normal" or "normal" in symbol.tags


def is_body(symbol: Symbol) -> bool:
    if symbol.type == "place":
        return symbol.tags.isdisjoint(("view", "normal"))
    return "body" in symbol.tags and (symbol.unnamed or "exam" not in symbol.tags)


@lru_cache(1 << 12)
def _keys(symbol: Symbol) -> set[str]:
    keys = {*symbol.tags, symbol.role, symbol.type} - {"body"}
    if symbol.name == "normal":
        return keys | ({"normal"} if symbol.tags else {"normal", "vouched"})
    if symbol.name in STEADY:
        return keys | {"steady"}
    return keys | {"body"} if is_body(symbol) else keys


def split_clauses(symbols: Symbols, mentioned: Mapping[int, Mentioned]) -> list[Clause]:
    clauses = [Clause("break")]
    for place, symbol in enumerate(symbols):
        clause, role = clauses[-1], symbol.role
        if role in _JOINTS or role == "no":
            last = clause.symbols[-1] if clause.symbols else None
            if not last:
                clause.link = role if role != "no" and clause.link == "comma" else clause.link
            elif (last.role not in VERBS or clause.has("finding")) and last is not COLON:
                clauses.append(clause := Clause(role))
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
    if any(clause.has("normal", "steady", "no", "finding", "colon", "exam") for clause in clauses):
        for clause in clauses:
            clause.keys.add("settled")
    for previous, clause in pairwise(clauses):
        listed_on = clause.link in LISTING and not clause.has("a", "the", "side", *VERBS)
        if listed_on and previous.has("no", "denied") and not previous.has("steady", "seen"):
            clause.keys.add("denied")
    return clauses
