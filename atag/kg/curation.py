"""A curator's decisions. The log only grows: an undo is one more decision."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Verb = Literal["accept", "reject", "pin", "link", "merge", "remap", "undo"]


class Decision(Struct, frozen=True, kw_only=True):
    """One verb applied to an abnormality or, when `attribute` is given, to that attribute of it.

    `other` is the far end of an edge (accept, reject, link), the node to merge into (merge),
    the right concept's id (remap) or the id of the decision to take back (undo).
    """

    id: str
    graph: str
    verb: Verb
    abnormality: str = ""
    attribute: str = ""
    other: str = ""
    who: str
    made_at: str
    """ISO 8601, with its time zone."""
    why: str


def in_force(log: Iterable[Decision]) -> list[Decision]:
    """The log without its undos and what they took back. An undo can itself be undone."""
    undone: set[str] = set()
    standing = []
    for decision in reversed(list(log)):
        if decision.id in undone:
            continue
        if decision.verb == "undo":
            undone.add(decision.other)
        else:
            standing.append(decision)
    return standing[::-1]
