"""Takes rare cells out of a graph that is to be shared."""

from collections.abc import Iterable

from msgspec.structs import replace

from atag.kg.building.tally import Tally
from atag.kg.graph import Edge, Graph, Link, Node


def suppress_rare(graph: Graph, patients: Tally, below: int) -> Graph:
    """Without the nodes and edges that fewer than `below` patients have, even pinned ones.

    Edges that nobody has go as well, so that a missing edge does not betray a rare one. An edge
    never counts more than its nodes, so none is left dangling.
    """

    def common(edges: Iterable[Edge], *owner: str) -> tuple[Edge, ...]:
        links = {Link.between(Node(*owner, e.source), Node(*owner, e.target)): e for e in edges}
        return tuple(edge for link, edge in links.items() if patients.links[link] >= below)

    abnormalities = tuple(
        replace(
            a,
            attributes=tuple(
                b for b in a.attributes if patients.nodes[Node(a.name, b.name)] >= below
            ),
            edges=common(a.edges, a.name),
            uncertain=0,
        )
        for a in graph.abnormalities
        if patients.nodes[Node(a.name)] >= below
    )
    return replace(graph, abnormalities=abnormalities, edges=common(graph.edges))
