"""The graph as RDF in Turtle, tied to RadLex by its IRIs."""

from urllib.parse import quote

import rdflib
from rdflib import OWL, RDF, RDFS, Literal, Namespace, URIRef

from atag.kg.graph import Attribute, Graph
from atag.kg.ontology.concept import LOCAL_PREFIX, Concept
from atag.kg.ontology.vocabulary import lineage

RADLEX = Namespace("http://www.radlex.org/RID/")
ATAG = Namespace("urn:atag:term:")
LOCAL = Namespace("urn:atag:local:")


def _concept_iri(concept: str) -> URIRef:
    name = quote(concept.removeprefix(LOCAL_PREFIX), safe="")
    return (LOCAL if concept.startswith(LOCAL_PREFIX) else RADLEX)[name]


def write_turtle(graph: Graph, concepts: dict[str, Concept]) -> bytes:
    """With the nodes' concepts and their ancestors, so that SPARQL can follow is-a links."""
    triples = rdflib.Graph(store="SimpleMemory")
    for prefix, namespace in (("radlex", RADLEX), ("atag", ATAG), ("local", LOCAL)):
        triples.bind(prefix, namespace)

    def iri(*path: str) -> URIRef:
        steps = (quote(step, safe="") for step in (graph.name, *path) if step)
        return URIRef("urn:atag:graph:" + ":".join(steps))

    def describe(subject: URIRef, kind: URIRef, label: str = "", **values: object) -> None:
        triples.add((subject, RDF.type, kind))
        if label:
            triples.add((subject, RDFS.label, Literal(label)))
        for name, value in values.items():
            for one in value if isinstance(value, tuple) else (value,):
                triples.add((subject, ATAG[name], one if isinstance(one, URIRef) else Literal(one)))

    describe(iri(), ATAG.Graph, graph.name, allSplits=graph.all_splits)
    for node, record in graph.nodes.items():
        facts = {"studies": record.count, "includes": record.includes}
        concept = _concept_iri(record.concept)
        if isinstance(record, Attribute):
            describe(
                iri(*node), ATAG.Attribute, node.name, means=concept, type=record.type, **facts
            )
            triples.add((iri(node.abnormality), ATAG.hasAttribute, iri(*node)))
        else:
            describe(iri(*node), ATAG.Abnormality, node.name, means=concept, **facts)
            triples.add((iri(), ATAG.hasAbnormality, iri(*node)))
    for (source, target), edge in graph.links.items():
        subject = URIRef(f"{iri(*source)}+{quote(target.name, safe='')}")
        ends = (iri(*source), iri(*target))
        describe(subject, ATAG.Edge, joins=ends, reason=edge.reasons, studies=edge.count)

    for record in graph.nodes.values():
        for above in (concepts[found] for found in lineage(record.concept, concepts)):
            describe(_concept_iri(above.id), OWL.Class, above.name)
            for parent in above.parents:
                triples.add((_concept_iri(above.id), RDFS.subClassOf, _concept_iri(parent)))
    return triples.serialize(format="turtle", encoding="utf-8")
