"""What one graph's decisions add up to. Of two that disagree, the later wins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from atag.kg.curation import Decision
from atag.kg.graph import Link, Node
from atag.kg.ontology.vocabulary import Vocabulary


class Corrections:
    def __init__(self, decisions: Iterable[Decision], vocabulary: Vocabulary) -> None:
        """A decision about a name that the vocabulary has lost waits until it is back."""
        self._abnormalities = vocabulary.ids_by_name(vocabulary.abnormalities)
        self._attributes = vocabulary.ids_by_name(vocabulary.attributes)
        self._rejected: set[Node | Link] = set()
        self._wanted: set[Node | Link] = set()
        self._merged: dict[Node, Node] = {}
        self._concepts: dict[Node, str] = {}
        for decision in decisions:
            self._apply(decision)

    def _apply(self, decision: Decision) -> None:
        subject, node = decision.subject, Node(decision.abnormality, decision.attribute)
        if decision.verb == "accept":
            self._rejected.discard(subject)
        elif decision.verb == "remap":
            self._concepts[node] = decision.other
        elif decision.verb == "merge":
            if self._concept(target := node.sibling(decision.other)):
                self._forget(node)
                if self._survivor(target) == node:
                    self._forget(target)
                self._merged[node] = target
        else:
            self._forget(subject)
            (self._rejected if decision.verb == "reject" else self._wanted).add(subject)

    def _forget(self, subject: Node | Link) -> None:
        self._rejected.discard(subject)
        self._wanted.discard(subject)
        if isinstance(subject, Node):
            self._merged.pop(subject, None)

    def _survivor(self, node: Node) -> Node:
        while node in self._merged:
            node = self._merged[node]
        return node

    def _concept(self, node: Node) -> str | None:
        return (self._attributes if node.attribute else self._abnormalities).get(node.name)

    def rejects(self, subject: Node | Link) -> bool:
        return subject in self._rejected

    def renamed(self, node: Node) -> Node:
        """The node that this one counts as, after every merge."""
        return self._survivor(Node(self._survivor(Node(node.abnormality)).name, node.attribute))

    def includes(self, inherited: Mapping[Node, set[str]]) -> dict[Node, set[str]]:
        """The other names that count as each node: those merged into it, and those inherited."""
        includes: dict[Node, set[str]] = defaultdict(set)
        for node, names in inherited.items():
            includes[self.renamed(node)] |= names
        for node in self._merged:
            survivor = self._survivor(node)
            includes[survivor].add(node.name)
        return {node: names - {node.name} for node, names in includes.items()}

    def nodes(self, proposed: Iterable[Node], inherited: Mapping[Node, str]) -> dict[Node, str]:
        """The nodes that stay or are pinned, each with its concept."""
        pinned = (node for node in self._wanted if isinstance(node, Node))
        kept = {
            node: self._concepts.get(node) or inherited.get(node) or concept
            for node in (*proposed, *pinned)
            if node not in self._rejected
            and node not in self._merged
            and (concept := self._concept(node))
        }
        return {node: concept for node, concept in kept.items() if Node(node.abnormality) in kept}

    def edges(self, proposed: Mapping[Link, set[str]]) -> dict[Link, set[str]]:
        """The edges that stay or are added, each with its reasons."""
        edges = {link: reasons for link, reasons in proposed.items() if link not in self._rejected}
        for link in self._wanted:
            if isinstance(link, Link):
                edges[link] = edges.get(link, set()) | {"curator"}
        return edges
