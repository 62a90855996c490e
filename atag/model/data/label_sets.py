"""The label sets of the papers' tables, and the edges of their ablations, from one snapshot."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np
import polars as pl
from msgspec import structs

from atag.errors import AtagError
from atag.extract.chexpert import LABELS
from atag.kg.building.facts import Facts
from atag.kg.building.zhang import zhang_graph
from atag.kg.graph import ZHANG, Abnormality, Edge, Graph, Node
from atag.kg.ontology.vocabulary import local_id
from atag.model.config import Config
from atag.snapshot import Snapshot


def relabelled(snapshot: Snapshot, config: Config) -> Snapshot:
    """The same studies, with the graph and the labels that `config` asks for."""
    kind = config.encoder.labels
    if kind != "attributes":
        graph = without_attributes(snapshot.graph)
        snapshot = replace(snapshot, graph=graph, attributes=snapshot.attributes[:, :0])
    if kind == "zhang" and snapshot.graph.name != ZHANG:
        snapshot = _by_zhang(snapshot)
    if kind == "observations":
        snapshot = _with_observations(snapshot)
    return snapshot if config.encoder.edges == "graph" else _rewired(snapshot, config)


def without_attributes(graph: Graph) -> Graph:
    nodes = tuple(structs.replace(a, attributes=(), edges=()) for a in graph.abnormalities)
    return structs.replace(graph, abnormalities=nodes)


def _by_zhang(snapshot: Snapshot) -> Snapshot:
    studies = snapshot.studies.with_columns(study=pl.int_range(pl.len()))

    def facts(part: pl.DataFrame) -> Facts:
        rows = part.select("study", abnormality="present").explode("abnormality").drop_nulls()
        rows = rows.with_columns(attribute=pl.lit(""), present=True)
        return Facts(part["study"], rows, partial=part.filter("partial")["study"])

    graph = zhang_graph(facts(studies.filter("labelled", split="train")), snapshot.lexicon)
    known = facts(studies.filter("labelled")).with_normal().including(graph.includes)
    labels = known.labels(studies["study"], [Node(name) for name in graph.names])
    return replace(snapshot, graph=graph, abnormalities=labels)


def _with_observations(snapshot: Snapshot) -> Snapshot:
    """Singh's section 3.5: beside the tags, the 14 observations that the text has."""
    observed = snapshot.observations
    counts = observed[(snapshot.studies["split"] == "train").to_numpy()].sum(0).tolist()
    names = [f"observation: {label}" for label in LABELS]
    nodes = (Abnormality(name, local_id(name), n) for name, n in zip(names, counts, strict=True))
    graph = structs.replace(snapshot.graph, abnormalities=(*snapshot.graph.abnormalities, *nodes))
    labels = np.hstack([snapshot.abnormalities, observed])
    return replace(snapshot, graph=graph, abnormalities=labels)


def _rewired(snapshot: Snapshot, config: Config) -> Snapshot:
    """With no edges, or as many at random. Global nodes and self-loops stay."""
    chance = random.Random(config.seed)

    def edges(names: Sequence[str], real: Sequence[Edge]) -> tuple[Edge, ...]:
        count = len(real) if config.encoder.edges == "random" else 0
        pairs = chance.sample(list(combinations(names, 2)), count)
        return tuple(Edge(*pair, reasons=("random",)) for pair in pairs)

    graph = snapshot.graph
    nodes = tuple(
        structs.replace(a, edges=edges([b.name for b in a.attributes], a.edges))
        for a in graph.abnormalities
    )
    rewired = structs.replace(graph, abnormalities=nodes, edges=edges(graph.names, graph.edges))
    return replace(snapshot, graph=rewired)


def require_shared_labels(snapshot: Snapshot, graph: Graph) -> None:
    """`graph` is a run's."""
    labelled = compress(snapshot.graph.names, map(np.any, snapshot.known.T))
    if set(graph.names).isdisjoint(labelled):
        raise AtagError(
            f"This dataset labels none of the run's abnormalities, such as {graph.names[0]}. "
            "Choose another, or map its labels with `atag-kg build --lexicon`."
        )
