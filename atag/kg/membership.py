"""Which of a graph's abnormalities a finding in a text counts as."""

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon


def nearest_nodes(graph: Graph, lexicon: Lexicon) -> dict[str, str]:
    """For each concept, the nearest node at or above it: for a PICC line, say, catheter."""
    node_of = {
        name: node.name for node in graph.abnormalities for name in (*node.includes, node.name)
    }
    return {
        concept: node_of[name]
        for concept, kinds in lexicon.kinds.items()
        for name in reversed(kinds)
        if name in node_of
    }


def node_columns(graph: Graph, lexicon: Lexicon) -> dict[str, int]:
    """For each concept, the place of its nearest node in `graph.names`."""
    column = {name: position for position, name in enumerate(graph.names)}
    return {concept: column[name] for concept, name in nearest_nodes(graph, lexicon).items()}
