"""Records as the rows of nodes and relationships that either store loads in bulk.

Each node's `atag_key` is a path, such as `<workspace id>/graph/iu/pleural%20effusion`. The nodes
under one prefix, with the relationships that leave them, are a part, which is replaced as a whole.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from msgspec.structs import asdict

from atag.kg.curation import Decision, in_force, refusals, states
from atag.kg.graph import Edge, Graph
from atag.kg.ontology.concept import Ontology

if TYPE_CHECKING:
    from atag.kg.terms import Term

FORMAT = 2

Row = dict[str, Any]


class LinkType(NamedTuple):
    source: str
    name: str
    target: str

    @property
    def identifiers(self) -> dict[str, str]:
        return {"Source": self.source, "Type": self.name, "Target": self.target}


LABELS = ("Stamp", "Concept", "Graph", "Abnormality", "Attribute", "Decision")
LINK_TYPES = (
    IS_A := LinkType("Concept", "IS_A", "Concept"),
    RELATED_TO := LinkType("Concept", "RELATED_TO", "Concept"),
    HAS_ATTRIBUTE := LinkType("Abnormality", "HAS_ATTRIBUTE", "Attribute"),
    ABNORMALITY_EDGE := LinkType("Abnormality", "LINKED_TO", "Abnormality"),
    ATTRIBUTE_EDGE := LinkType("Attribute", "LINKED_TO", "Attribute"),
    ABNORMALITY_MEANS := LinkType("Abnormality", "MEANS", "Concept"),
    ATTRIBUTE_MEANS := LinkType("Attribute", "MEANS", "Concept"),
)


def prefix(*path: str) -> str:
    return "".join(quote(step, safe="") + "/" for step in path)


@dataclass(slots=True)
class Part:
    """The new content of everything under `path`. A relationship to a missing node is left out."""

    workspace: str
    path: tuple[str, ...]
    labels: tuple[str, ...]
    """Nodes with these labels are deleted unless they are given again."""
    nodes: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    links: dict[LinkType, list[tuple[str, str, Row]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    prefix: str = field(init=False)

    def __post_init__(self) -> None:
        self.prefix = prefix(self.workspace, *self.path)

    def add_node(self, label: str, key: str, properties: Row) -> None:
        self.nodes[label].append({"atag_key": key, "workspace": self.workspace, **properties})

    def add_link(self, type: LinkType, source: str, target: str, **properties: object) -> None:
        self.links[type].append((source, target, {"workspace": self.workspace, **properties}))


def stamp_part(workspace: str, name: str, value: str) -> Part:
    part = Part(workspace, (name,), labels=())
    part.add_node("Stamp", part.prefix, {"value": value})
    return part


def ontology_part(workspace: str, ontology: Ontology, stamp: str) -> Part:
    part = stamp_part(workspace, "ontology", stamp)
    part.labels = ("Concept",)
    for concept in ontology.concepts.values():
        key = part.prefix + concept.id
        properties: Row = asdict(concept) | {"local": concept.local}
        for parent in properties.pop("parents"):
            part.add_link(IS_A, key, part.prefix + parent)
        part.add_node("Concept", key, properties)
    for relation in ontology.relations:
        source, target = part.prefix + relation.source, part.prefix + relation.target
        part.add_link(RELATED_TO, source, target, name=relation.name)
    return part


def empty_graph_part(workspace: str, name: str) -> Part:
    return Part(workspace, ("graph", name), labels=("Graph", "Abnormality", "Attribute"))


def graph_part(workspace: str, graph: Graph) -> Part:
    part = empty_graph_part(workspace, graph.name)
    concepts = prefix(workspace, "ontology")

    def add_edges(type: LinkType, edges: Sequence[Edge], under: str) -> None:
        for position, edge in enumerate(edges):
            source, target = under + prefix(edge.source), under + prefix(edge.target)
            part.add_link(
                type, source, target, position=position, reasons=edge.reasons, count=edge.count
            )

    part.add_node("Graph", part.prefix, {"name": graph.name, "all_splits": graph.all_splits})
    add_edges(ABNORMALITY_EDGE, graph.edges, part.prefix)
    for position, abnormality in enumerate(graph.abnormalities):
        key = part.prefix + prefix(abnormality.name)
        properties: Row = asdict(abnormality) | {"graph": graph.name, "position": position}
        add_edges(ATTRIBUTE_EDGE, properties.pop("edges"), key)
        for place, attribute in enumerate(properties.pop("attributes")):
            attribute_key = key + prefix(attribute.name)
            owner = {"graph": graph.name, "abnormality": abnormality.name, "position": place}
            part.add_node("Attribute", attribute_key, asdict(attribute) | owner)
            part.add_link(HAS_ATTRIBUTE, key, attribute_key, count=attribute.count)
            part.add_link(ATTRIBUTE_MEANS, attribute_key, concepts + attribute.concept)
        part.add_node("Abnormality", key, properties)
        part.add_link(ABNORMALITY_MEANS, key, concepts + abnormality.concept)
    return part


def terms_part(workspace: str, graph: str, terms: Iterable["Term"]) -> Part:
    part = Part(workspace, ("terms", graph), labels=("Term",))
    concepts = prefix(workspace, "ontology")
    for term in terms:
        properties: Row = asdict(term) | {"graph": graph}
        properties["concept_keys"] = [concepts + id for id in properties.pop("concepts")]
        part.add_node("Term", part.prefix + prefix(term.kind, term.name), properties)
    return part


def decisions_part(workspace: str, log: Sequence[Decision]) -> Part:
    """Nothing is deleted: a decision that the log lacks may have been made a moment ago."""
    part = Part(workspace, ("decisions",), labels=())
    standing = {decision.id for decision in in_force(log)}
    refused, outcomes = refusals(log), states(log)
    for position, decision in enumerate(log):
        state = {
            "position": position,
            "standing": decision.id in standing,
            "state": outcomes[decision.id],
            "refusal": refused.get(decision.id, ""),
        }
        part.add_node("Decision", part.prefix + decision.id, asdict(decision) | state)
    return part
