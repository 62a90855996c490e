"""A dataset's own graph (section 4 of the ATAG paper), and the shared one (8.6.2)."""

from collections import defaultdict
from collections.abc import Sequence

from atag.kg.building.corrections import Corrections
from atag.kg.building.edges import infer_edges
from atag.kg.building.facts import Facts
from atag.kg.building.tally import Tally, assemble
from atag.kg.graph import SHARED, Graph, Link, Node
from atag.kg.ontology.vocabulary import Vocabulary


def dataset_graph(
    name: str,
    facts: Facts,
    vocabulary: Vocabulary,
    min_count: int,
    corrections: Corrections,
) -> Graph:
    """The abnormalities, and the attributes of each, that `min_count` studies or more have."""
    includes = corrections.includes({})
    tally = Tally(facts.including(includes))
    frequent = (node for node, count in tally.nodes.items() if count >= min_count)
    concepts = corrections.nodes(frequent, {})
    edges = corrections.edges(infer_edges(concepts, tally, vocabulary))
    return assemble(name, concepts, includes, edges, tally, vocabulary)


def shared_graph(
    graphs: Sequence[Graph],
    facts: Facts,
    vocabulary: Vocabulary,
    corrections: Corrections,
) -> Graph:
    """The nodes that all the graphs have, and the edges that any has among them.

    Edges are not inferred anew from the pooled studies: there, two findings would seem to go
    together merely because one hospital sees more of both.
    """
    common = set.intersection(*(set(graph.nodes) for graph in graphs))
    inherited: dict[Node, set[str]] = defaultdict(set)
    chosen: dict[Node, str] = {}
    reasons: dict[Link, set[str]] = defaultdict(set)
    for graph in graphs:
        for node, record in graph.nodes.items():
            inherited[node].update(record.includes)
            chosen.setdefault(node, record.concept)
        for link, edge in graph.links.items():
            reasons[Link.between(*map(corrections.renamed, link))].update(edge.reasons)

    includes = corrections.includes(inherited)
    concepts = corrections.nodes(map(corrections.renamed, common), chosen)
    tally = Tally(facts.including(includes))
    return assemble(SHARED, concepts, includes, corrections.edges(reasons), tally, vocabulary)
