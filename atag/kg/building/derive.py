"""A dataset's own graph (section 4 of the ATAG paper), the shared one (8.6.2), and the union."""

from collections import defaultdict
from collections.abc import Sequence

from atag.kg.building.corrections import Corrections
from atag.kg.building.edges import CO_OCCURRENCE, infer_edges
from atag.kg.building.facts import Facts
from atag.kg.building.tally import Tally, assemble
from atag.kg.graph import SHARED, Graph, Link, Node
from atag.kg.ontology.vocabulary import Vocabulary

_SIDES = ("left", "right")


def dataset_graph(
    name: str,
    tally: Tally,
    vocabulary: Vocabulary,
    min_count: int,
    corrections: Corrections,
    *,
    keep_sides: bool = False,
) -> Graph:
    """The abnormalities, and the attributes of each, that `min_count` studies or more have.

    With `keep_sides`, an abnormality that is ever given a side gets both left and right.
    """
    includes = corrections.includes({})
    frequent = [node for node, count in tally.nodes.items() if count >= min_count]
    if keep_sides:
        sided = (node for node in tally.nodes if node.attribute in _SIDES)
        frequent += [node.sibling(side) for node in sided for side in _SIDES]
    concepts = corrections.nodes(frequent, {})
    edges = corrections.edges(infer_edges(concepts, tally, vocabulary))
    return assemble(name, concepts, includes, edges, tally, vocabulary)


def pooled_graph(
    name: str,
    graphs: Sequence[Graph],
    facts: Facts,
    vocabulary: Vocabulary,
    corrections: Corrections,
) -> Graph:
    """`shared` has the nodes that all the graphs have, and `union` those that any has.

    The edges are the graphs' own. Co-occurrence is not tested on the pooled studies: there, two
    findings would seem to go together merely because one hospital sees more of both.
    """
    parts = [set(graph.nodes) for graph in graphs]
    kept = set.intersection(*parts) if name == SHARED else set.union(*parts)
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
    concepts = corrections.nodes(map(corrections.renamed, kept), chosen)
    tally = Tally(facts.including(includes))
    for link, why in infer_edges(concepts, tally, vocabulary).items():
        # No dataset's graph could have joined these two, so their anatomy and RadLex decide.
        if name != SHARED and not any(part.issuperset(link) for part in parts):
            reasons[link] |= why - {CO_OCCURRENCE}
    edges = corrections.edges({link: why for link, why in reasons.items() if why})
    return assemble(name, concepts, includes, edges, tally, vocabulary)
