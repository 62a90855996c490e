"""How many studies have each node and each two nodes, and the `Graph` with those counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from atag.kg.building.facts import Facts
from atag.kg.graph import Abnormality, Attribute, Edge, Graph, Link, Node
from atag.kg.ontology.vocabulary import Vocabulary


def _pairs(rows: pl.LazyFrame, name: str, within: list[str]) -> LazyGroupBy:
    return (
        rows.join(rows, on=["study", *within])
        .filter(pl.col(name).to_physical() < pl.col(f"{name}_right").to_physical())
        .group_by(*within, name, f"{name}_right")
    )


class Tally:
    """A study counts once, however often it says a thing, and only for what is present."""

    def __init__(self, facts: Facts, patients: pl.DataFrame | None = None) -> None:
        """Given a table of each `study` and its `patient`, it counts patients instead."""
        unit = pl.len() if patients is None else pl.col("patient").n_unique()
        rows = facts.rows.cast({pl.String: pl.Categorical}).lazy()  # quicker to join
        if patients is not None:
            rows = rows.join(patients.lazy(), on="study")
        mentioned = rows.group_by(pl.exclude("attribute", "present")).agg(pl.col("present").any())
        abnormalities = mentioned.filter("present").drop("present")
        attributes = rows.filter("present", pl.col("attribute") != "").drop("present").unique()
        groups = (
            abnormalities.group_by("abnormality"),
            mentioned.filter(~pl.col("present")).group_by("abnormality"),
            attributes.group_by("abnormality", "attribute"),
            _pairs(abnormalities, "abnormality", []),
            _pairs(attributes, "attribute", ["abnormality"]),
        )
        found, suspected, described, found_together, described_together = pl.collect_all(
            [group.agg(unit) for group in groups]
        )
        self.studies = len(facts.studies)
        self.nodes = Counter(
            {Node(*names): count for *names, count in (*found.rows(), *described.rows())}
        )
        self.uncertain = Counter({Node(name): count for name, count in suspected.rows()})
        self.links = Counter[Link]()
        for one, another, count in found_together.rows():
            self.links[Link.between(Node(one), Node(another))] = count
        for owner, one, another, count in described_together.rows():
            self.links[Link.between(Node(owner, one), Node(owner, another))] = count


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
