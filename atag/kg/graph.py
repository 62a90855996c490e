"""The attributed abnormality graph (section 4 of the ATAG paper), as plain records.

Edges are undirected and listed once. Each graph's global node and the self-loops are implied.
"""

from typing import NamedTuple

from msgspec import Struct

from atag.kg.ontology.concept import AttributeType

SHARED = "shared"
ZHANG = "zhang"


class Node(NamedTuple):
    """Names an abnormality, or one attribute of it."""

    abnormality: str
    attribute: str = ""

    @property
    def name(self) -> str:
        return self.attribute or self.abnormality

    def sibling(self, name: str) -> "Node":
        """Another abnormality, or another attribute of the same abnormality."""
        return Node(self.abnormality, name) if self.attribute else Node(name)

    def __str__(self) -> str:
        return f"{self.abnormality}/{self.attribute}" if self.attribute else self.abnormality


class Link(NamedTuple):
    """Names the edge between two sibling nodes. `between` gives the same one either way round."""

    source: Node
    target: Node

    @classmethod
    def between(cls, one: Node, another: Node) -> "Link":
        return cls(*sorted((one, another)))

    def __str__(self) -> str:
        return f"{self.source} -- {self.target}"


class Edge(Struct, frozen=True):
    """Two node names, why they are joined, and how many studies have both."""

    source: str
    target: str
    reasons: tuple[str, ...] = ()
    count: int = 0


class Attribute(Struct, frozen=True):
    """An attribute of one abnormality, and how many studies say it of that abnormality."""

    name: str
    concept: str
    type: AttributeType
    count: int
    includes: tuple[str, ...] = ()
    """The names of other attributes that count as this one."""


class Abnormality(Struct, frozen=True):
    """An abnormality, how many studies have it, and the graph of its attributes."""

    name: str
    concept: str
    count: int
    attributes: tuple[Attribute, ...] = ()
    edges: tuple[Edge, ...] = ()
    includes: tuple[str, ...] = ()
    """The names of other abnormalities that count as this one."""
    uncertain: int = 0
    """How many further studies only suspect it."""


class Graph(Struct, frozen=True):
    name: str
    abnormalities: tuple[Abnormality, ...]
    edges: tuple[Edge, ...] = ()
    all_splits: bool = False
    """Whether validation and test studies shaped it, which makes it unfit for training."""

    @property
    def names(self) -> list[str]:
        """The abnormalities, in the order of every label matrix's columns."""
        return [abnormality.name for abnormality in self.abnormalities]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each (abnormality, attribute), in the order of every attribute matrix's columns."""
        return [(a.name, b.name) for a in self.abnormalities for b in a.attributes]

    @property
    def nodes(self) -> dict[Node, Abnormality | Attribute]:
        """Each abnormality, followed by its attributes."""
        nodes: dict[Node, Abnormality | Attribute] = {}
        for abnormality in self.abnormalities:
            nodes[Node(abnormality.name)] = abnormality
            nodes |= {Node(abnormality.name, b.name): b for b in abnormality.attributes}
        return nodes

    @property
    def links(self) -> dict[Link, Edge]:
        """The edges among abnormalities, then those among each one's attributes."""
        links = {Link.between(Node(e.source), Node(e.target)): e for e in self.edges}
        for a in self.abnormalities:
            for edge in a.edges:
                links[Link.between(Node(a.name, edge.source), Node(a.name, edge.target))] = edge
        return links

    @property
    def includes(self) -> dict[Node, set[str]]:
        """The other names that count as each node."""
        return {node: set(record.includes) for node, record in self.nodes.items()}
