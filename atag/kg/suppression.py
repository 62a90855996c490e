"""Takes rare cells out of a graph that is to be shared."""

from collections.abc import Iterable

from msgspec.structs import replace

from atag.kg.graph import Edge, Graph


def suppress_rare(graph: Graph, below: int) -> Graph:
    """Without the nodes and edges that fewer than `below` studies have, even pinned ones.

    Edges that no study has go as well, so that a missing edge does not betray a rare one. An edge
    never counts more than its nodes, so none is left dangling.
    """

    def common(edges: Iterable[Edge]) -> tuple[Edge, ...]:
        return tuple(edge for edge in edges if edge.count >= below)

    abnormalities = tuple(
        replace(
            abnormality,
            attributes=tuple(b for b in abnormality.attributes if b.count >= below),
            edges=common(abnormality.edges),
            uncertain=0,
        )
        for abnormality in graph.abnormalities
        if abnormality.count >= below
    )
    return replace(graph, abnormalities=abnormalities, edges=common(graph.edges))
