"""How many studies have each node, and each two nodes."""

from collections import Counter

import polars as pl

from atag.kg.building.facts import Facts
from atag.kg.graph import Link, Node


def _pairs(rows: pl.LazyFrame, name: str, within: list[str]) -> pl.LazyFrame:
    return (
        rows.join(rows, on=["study", *within])
        .filter(pl.col(name).to_physical() < pl.col(f"{name}_right").to_physical())
        .group_by(*within, name, f"{name}_right")
        .len()
    )


class Tally:
    """A study counts once, however often it says a thing, and only for what is present."""

    def __init__(self, facts: Facts) -> None:
        rows = facts.rows.cast({pl.String: pl.Categorical}).lazy()  # quicker to join
        mentioned = rows.group_by("study", "abnormality").agg(pl.col("present").any())
        abnormalities = mentioned.filter("present").drop("present")
        attributes = rows.filter("present", pl.col("attribute") != "").drop("present").unique()
        found, suspected, described, found_together, described_together = pl.collect_all(
            [
                abnormalities.group_by("abnormality").len(),
                mentioned.filter(~pl.col("present")).group_by("abnormality").len(),
                attributes.group_by("abnormality", "attribute").len(),
                _pairs(abnormalities, "abnormality", []),
                _pairs(attributes, "attribute", ["abnormality"]),
            ]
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
