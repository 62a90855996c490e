"""A curator's decisions. The log only grows: an undo is one more decision."""

import getpass
import os
import secrets
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field

from atag.kg.graph import Link, Node

Verb = Literal["accept", "reject", "pin", "link", "merge", "remap", "undo"]

REFUSER = "atag"
"""Who undoes a decision from Neo4j that fails its checks, with the cause as the reason."""


def current_user() -> str:
    return os.environ.get("ATAG_USER") or getpass.getuser()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _new_id() -> str:
    return f"d{secrets.token_hex(5)}"  # with a letter first, a spreadsheet keeps it as text


class Decision(Struct, frozen=True, kw_only=True):
    """One verb applied to an abnormality or, when `attribute` is given, to that attribute of it.

    `other` is the far end of an edge (accept, reject, link), the node to merge into (merge),
    the right concept's id (remap) or the id of the decision to take back (undo).
    """

    id: str = field(default_factory=_new_id)
    graph: str
    verb: Verb
    abnormality: str = ""
    attribute: str = ""
    other: str = ""
    who: str = field(default_factory=current_user)
    made_at: str = field(default_factory=now)
    """ISO 8601, with its time zone."""
    why: str

    @property
    def subject(self) -> Node | Link:
        """The node or edge that it is about."""
        node = Node(self.abnormality, self.attribute)
        if self.other and self.verb in ("accept", "reject", "link"):
            return Link.between(node, node.sibling(self.other))
        return node

    def concerns(self, subject: Node | Link) -> bool:
        """Whether it is about this node or edge, a part of it, or a merge into it."""
        nodes = subject if isinstance(subject, Link) else (subject,)
        parts = {subject, *nodes, *(Node(node.abnormality) for node in nodes)}
        into = Node(self.abnormality, self.attribute).sibling(self.other)
        return self.subject in parts or (self.verb == "merge" and into in parts)

    def __str__(self) -> str:
        if self.verb == "undo":
            return f"undo {self.other}"
        goal = {"merge": f" into {self.other}", "remap": f" to {self.other}"}
        return f"{self.verb} {self.subject}{goal.get(self.verb, '')}"


def undone(log: Iterable[Decision]) -> set[str]:
    """The ids of the decisions that were taken back. An undo can itself be undone."""
    ids: set[str] = set()
    for decision in reversed(list(log)):
        if decision.verb == "undo" and decision.id not in ids:
            ids.add(decision.other)
    return ids


def in_force(log: Collection[Decision]) -> list[Decision]:
    """The log without its undos and what they took back."""
    ids = undone(log)
    return [decision for decision in log if decision.verb != "undo" and decision.id not in ids]


def refusals(log: Iterable[Decision]) -> dict[str, str]:
    """The cause for each decision that was refused as soon as it was collected, by its id."""
    return {
        undo.other: undo.why
        for decision, undo in pairwise(log)
        if (undo.verb, undo.who, undo.other) == ("undo", REFUSER, decision.id)
    }


def states(log: Collection[Decision]) -> dict[str, str]:
    """`in force`, `undone` or `refused`, by id."""
    ids, refused = undone(log), refusals(log)
    return {
        d.id: "in force" if d.id not in ids else "refused" if d.id in refused else "undone"
        for d in log
    }


def log_table(log: Collection[Decision]) -> list[dict[str, str]]:
    notes = {id: f" ({state})" for id, state in states(log).items() if state != "in force"}
    return [
        {
            "id": decision.id,
            "graph": decision.graph,
            "decision": f"{decision}{notes.get(decision.id, '')}",
            "who": decision.who,
            "when": decision.made_at,
            "why": decision.why,
        }
        for decision in log
    ]
