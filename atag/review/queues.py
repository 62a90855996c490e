"""What awaits a decision in a graph, and what a decision changed."""

from collections import Counter
from typing import Literal, get_args

from msgspec import Struct

from atag.errors import AtagError
from atag.io.html import counted
from atag.kg.diff import changes
from atag.kg.graph import Abnormality, Graph, Link, Node
from atag.review.session import CachedDerivation, SessionLike, derive

Kind = Literal["abnormalities", "attributes", "edges", "rare"]
Subject = Node | Link
_PLURALS = {"abnormality": "abnormalities"}


class Item(Struct, frozen=True):
    """A node or an edge, with the numbers of studies that have it or only suspect it."""

    subject: Subject
    count: int
    uncertain: int = 0
    verb: str = ""
    """Of the last decision in force about it, if there is one."""

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self.subject) if isinstance(self.subject, Link) else (self.subject,)

    @property
    def names(self) -> dict[str, str]:
        """As `decide` and `explain` take them."""
        return names_of(self.subject)

    @property
    def title(self) -> str:
        node = self.nodes[0]
        names = " — ".join(each.name for each in self.nodes)
        return f"{node.abnormality}: {names}" if node.attribute else names


def queue(
    kind: Kind = "abnormalities", graph: str | None = None, *, workspace: SessionLike = None
) -> list[Item]:
    """A graph's abnormalities, attributes or edges, the commonest first.

    `rare` gives those nodes that the reports have too seldom for the graph, which can be pinned.

    >>> waiting = [item for item in queue("edges", "iu") if not item.verb]
    >>> decide("accept", "iu", **waiting[0].names, why="They go together")
    """
    if kind not in get_args(Kind):
        raise AtagError(f"There is no queue {kind!r}. Choose from {', '.join(get_args(Kind))}.")
    with derive(workspace) as derivation:
        return list(items(derivation, graph or derivation.dataset(None).name, kind))


def items(derivation: CachedDerivation, name: str, kind: Kind) -> list[Item]:
    def make() -> list[Item]:
        found = _rare(derivation, name) if kind == "rare" else _in_graph(derivation, name, kind)
        return sorted(
            found, key=lambda i: (bool(i.nodes[0].attribute), -i.count - i.uncertain, i.subject)
        )

    return derivation.remember(("queue", name, kind), derivation.graph_version, make)


def item_of(derivation: CachedDerivation, name: str, subject: Subject) -> Item:
    """Whether or not the graph has it."""
    for item in items(derivation, name, kind_of(subject)):
        if item.subject == subject:
            return item
    tally = derivation.tally(name)
    if isinstance(subject, Link):
        return Item(subject, tally.links[subject])
    return Item(subject, tally.nodes[subject], tally.uncertain[subject])


def names_of(subject: Subject) -> dict[str, str]:
    if isinstance(subject, Link):
        return {**subject.source._asdict(), "other": subject.target.name}
    return {**subject._asdict(), "other": ""}


def kind_of(subject: Subject) -> Kind:
    if isinstance(subject, Link):
        return "edges"
    return "attributes" if subject.attribute else "abnormalities"


def _in_graph(derivation: CachedDerivation, name: str, kind: Kind) -> list[Item]:
    graph = derivation.graph(name)
    verbs = {decision.subject: decision.verb for decision in derivation.decisions(name)}
    if kind == "edges":
        return [
            Item(link, edge.count, 0, verbs.get(link, "")) for link, edge in graph.links.items()
        ]
    return [
        Item(
            node,
            record.count,
            (record.uncertain or 0) if isinstance(record, Abnormality) else 0,
            verbs.get(node, ""),
        )
        for node, record in graph.nodes.items()
        if kind_of(node) == kind
    ]


def _rare(derivation: CachedDerivation, name: str) -> list[Item]:
    nodes, tally = derivation.graph(name).nodes, derivation.tally(name)
    corrections = derivation.corrections(name)
    possible = corrections.nodes([*nodes, *tally.nodes, *tally.uncertain], {})
    return [
        Item(node, tally.nodes[node], tally.uncertain[node])
        for node in possible.keys() - nodes.keys()
        if not node.attribute or Node(node.abnormality) in nodes
    ]


def effect(before: Graph, after: Graph) -> str:
    """Such as "Removed 1 abnormality, 4 edges. Studies with nodule: 12 → 20."."""
    added, removed, recounts = Counter[str](), Counter[str](), []
    for change in changes(before, after):
        kind = "edge" if change.kind == "attribute edge" else change.kind
        if not (change.before and change.after):
            (added if change.after else removed)[kind] += 1
        elif "count" in change.before and kind != "edge":
            was, now = change.before["count"], change.after["count"]
            recounts.append(f"Studies with {change.name}: {was:,} → {now:,}.")
    sentences = []
    for verb, kinds in (("Removed", removed), ("Added", added)):
        if sizes := [counted(size, kind, _PLURALS.get(kind, "")) for kind, size in kinds.items()]:
            sentences.append(f"{verb} {', '.join(sizes)}.")
    return " ".join([*sentences, *recounts[:1]])
