"""Takes rare cells out of a graph that is to be shared."""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from atag.kg.building.tally import Tally
from atag.kg.graph import Edge, Graph, Link, Node


def suppress_rare(graph: Graph, patients: Tally, below: int) -> Graph:
    """Without the nodes and edges that fewer than `below` patients have, even pinned ones.

    A count also goes if subtracting it from another would reveal a rare one, as 19 left effusions
    among 20 would. Edges that nobody has go too, so that a missing edge betrays nothing.
    """
    nodes = graph.nodes

    def is_safe(studies: int, people: int, wholes: Iterable[Node]) -> bool:
        return people >= below and all(
            studies == nodes[whole].count or patients.nodes[whole] - people >= below
            for whole in wholes
        )

    kept = {
        node
        for node, record in nodes.items()
        if is_safe(record.count, patients.nodes[node], [Node(node.abnormality)])
    }

    def safe_edges(edges: Iterable[Edge], owner: str = "") -> tuple[Edge, ...]:
        node: Callable[[str], Node] = partial(Node, owner) if owner else Node
        links = {Link.between(node(edge.source), node(edge.target)): edge for edge in edges}
        return tuple(
            edge
            for link, edge in links.items()
            if kept.issuperset(link) and is_safe(edge.count, patients.links[link], link)
        )

    abnormalities = tuple(
        replace(
            a,
            attributes=tuple(b for b in a.attributes if Node(a.name, b.name) in kept),
            edges=safe_edges(a.edges, a.name),
            uncertain=None,
        )
        for a in graph.abnormalities
        if Node(a.name) in kept
    )
    return replace(graph, abnormalities=abnormalities, edges=safe_edges(graph.edges))
