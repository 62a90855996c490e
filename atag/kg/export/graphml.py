"""The graph as GraphML, for Gephi, Cytoscape, yEd and NetworkX."""

import io
import re

from atag.kg.graph import Graph

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_graphml(graph: Graph) -> bytes:
    import networkx as nx

    network = graph.to_networkx()
    network = nx.relabel_nodes(network, {node: f"n{number}" for number, node in enumerate(network)})
    network.graph["id"] = graph.name
    nx.write_graphml_xml(network, stream := io.BytesIO())
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", stream.getvalue().decode()).encode()
