"""The attributed abnormality graph (section 4 of the ATAG paper), as plain records.

Edges are undirected and listed once. Each graph's global node and the self-loops are implied.
"""

from typing import TYPE_CHECKING, NamedTuple

from msgspec import UNSET, Struct, UnsetType

from atag.kg.ontology.concept import AttributeType

if TYPE_CHECKING:
    import networkx as nx
    import numpy as np
    from numpy.typing import NDArray

SHARED = "shared"
UNION = "union"
ZHANG = "zhang"
BUILT_IN_GRAPHS = (SHARED, UNION, ZHANG)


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
    uncertain: int | None = 0
    """How many further studies only suspect it. None for codes, which cannot show doubt."""


class Graph(Struct, frozen=True):
    """Abnormalities, the attributes of each, and the edges among both.

    >>> nodes = Abnormality("nodule", "RID3875", 20), Abnormality("mass", "RID3874", 10)
    >>> Graph("example", nodes, (Edge("mass", "nodule"),)).edge_index.tolist()
    [[0, 1], [1, 0]]
    """

    name: str
    abnormalities: tuple[Abnormality, ...]
    edges: tuple[Edge, ...] = ()
    all_splits: bool = False
    """Whether validation and test studies shaped it, which makes it unfit for training."""
    splits: tuple[tuple[str, str], ...] | UnsetType = UNSET
    """In an export: each dataset that shaped it, and how that was split at the time."""

    def __repr__(self) -> str:
        return (
            f"<Graph {self.name}: {len(self.abnormalities)} abnormalities, "
            f"{len(self.pairs)} attribute nodes, {len(self.links)} edges>"
        )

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

    @property
    def edge_index(self) -> "NDArray[np.int64]":
        """[2, edges]: the edges among `names`, both ways round, as PyTorch Geometric takes them."""
        import numpy as np

        position = {name: number for number, name in enumerate(self.names)}
        pairs = [(position[edge.source], position[edge.target]) for edge in self.edges]
        both_ways = sorted({*pairs, *(pair[::-1] for pair in pairs)})
        return np.array(both_ways, dtype=np.int64).reshape(-1, 2).T.copy()

    def to_networkx(self) -> "nx.Graph[str]":
        """Every node, named as in "nodule" or "nodule/left", and every edge.

        Nodes have `label`, `kind`, `concept` and `count`, and where they apply `type` and
        `includes`. Edges have `relation`, `count` and, between siblings, `reasons`.
        """
        import networkx as nx

        network: nx.Graph[str] = nx.Graph(name=self.name, all_splits=self.all_splits)
        for node, record in self.nodes.items():
            kind = "attribute" if node.attribute else "abnormality"
            values = {"label": record.name, "kind": kind, "concept": record.concept}
            if record.includes:
                values["includes"] = "; ".join(record.includes)
            network.add_node(str(node), **values, count=record.count)
            if isinstance(record, Attribute):
                network.nodes[str(node)]["type"] = record.type
                network.add_edge(
                    node.abnormality, str(node), relation="has attribute", count=record.count
                )
        for (source, target), edge in self.links.items():
            reasons = "; ".join(edge.reasons)
            network.add_edge(
                str(source), str(target), relation="linked to", reasons=reasons, count=edge.count
            )
        return network
