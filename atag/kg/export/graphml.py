"""The graph as GraphML, for Gephi, Cytoscape, yEd and NetworkX."""

import re
from xml.etree import ElementTree

from atag.kg.graph import Abnormality, Graph, Node

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KEYS = {
    "graph": {"all_splits": "boolean"},
    "node": {
        "label": "string",
        "kind": "string",
        "concept": "string",
        "type": "string",
        "includes": "string",
        "count": "int",
    },
    "edge": {"relation": "string", "reasons": "string", "count": "int"},
}


def write_graphml(graph: Graph) -> bytes:
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for domain, keys in _KEYS.items():
        for name, kind in keys.items():
            declared = {"for": domain, "attr.name": name, "attr.type": kind}
            ElementTree.SubElement(root, "key", declared, id=f"{domain}_{name}")

    def add(
        parent: ElementTree.Element, domain: str, identity: dict[str, str], **values: object
    ) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, domain, identity)
        for name, value in values.items():
            if value != "":
                ElementTree.SubElement(element, "data", key=f"{domain}_{name}").text = str(value)
        return element

    identity = {"id": graph.name, "edgedefault": "undirected"}
    body = add(root, "graph", identity, all_splits=str(graph.all_splits).lower())
    nodes = graph.nodes
    ids = {node: f"n{position}" for position, node in enumerate(nodes)}

    def add_edge(source: Node, target: Node, **values: object) -> None:
        add(body, "edge", {"source": ids[source], "target": ids[target]}, **values)

    for node, record in nodes.items():
        add(
            body,
            "node",
            {"id": ids[node]},
            label=record.name,
            kind="attribute" if node.attribute else "abnormality",
            concept=record.concept,
            type="" if isinstance(record, Abnormality) else record.type,
            includes="; ".join(record.includes),
            count=record.count,
        )
    for node, record in nodes.items():
        if node.attribute:
            add_edge(Node(node.abnormality), node, relation="has attribute", count=record.count)
    for link, edge in graph.links.items():
        add_edge(*link, relation="linked to", reasons="; ".join(edge.reasons), count=edge.count)
    ElementTree.indent(root)
    content = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", content).encode() + b"\n"
