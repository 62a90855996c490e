"""Chosen nodes and edges, with their counts, as a `Graph`."""

from collections import defaultdict
from collections.abc import Mapping

from atag.kg.building.tally import Tally
from atag.kg.graph import Abnormality, Attribute, Edge, Graph, Link, Node
from atag.kg.ontology.vocabulary import Vocabulary


def assemble(
    name: str,
    concepts: Mapping[Node, str],
    includes: Mapping[Node, set[str]],
    reasons: Mapping[Link, set[str]],
    tally: Tally,
    vocabulary: Vocabulary,
) -> Graph:
    """Nodes are ordered by count and then name, edges by name. An edge needs both its nodes."""
    edges: dict[str, list[Edge]] = defaultdict(list)
    for link in sorted(reasons):
        source, target = link
        if source != target and source in concepts and target in concepts:
            edge = Edge(source.name, target.name, tuple(sorted(reasons[link])), tally.links[link])
            edges[source.abnormality if source.attribute else ""].append(edge)

    def others(node: Node) -> tuple[str, ...]:
        return tuple(sorted(includes.get(node, ())))

    nodes = sorted(concepts, key=lambda node: (-tally.nodes[node], node))
    ids = vocabulary.ids_by_name(vocabulary.attributes)
    attributes: dict[str, list[Attribute]] = defaultdict(list)
    for node in nodes:
        if node.attribute:
            kind = vocabulary.attributes[ids[node.name]]
            attributes[node.abnormality].append(
                Attribute(node.name, concepts[node], kind, tally.nodes[node], others(node))
            )
    abnormalities = tuple(
        Abnormality(
            name=node.name,
            concept=concepts[node],
            count=tally.nodes[node],
            attributes=tuple(attributes[node.name]),
            edges=tuple(edges[node.name]),
            includes=others(node),
            uncertain=tally.uncertain[node],
        )
        for node in nodes
        if not node.attribute
    )
    return Graph(name, abnormalities, tuple(edges[""]))
