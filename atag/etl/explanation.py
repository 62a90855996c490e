"""Why a node or an edge is in a graph: its concept, its decisions and the sentences behind it."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.decisions import read_log
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.evidence import Quoter
from atag.etl.catalogue.queries import has_any
from atag.etl.catalogue.schema import studies
from atag.etl.graphs import current_catalogue
from atag.kg.curation import in_force
from atag.kg.explanation import Evidence, Example, Explanation, Meaning
from atag.kg.graph import ZHANG, Link, Node
from atag.kg.names import concept_of, node_named, sibling_named
from atag.workspace import Workspace, WorkspaceLike

_STATUSES = pl.Enum(["present", "uncertain", "absent"])  # from the strongest
_LOOKED_AT = 50  # studies per example, in search of different wordings


def explain(
    graph: str | None,
    abnormality: str,
    attribute: str = "",
    other: str = "",
    *,
    examples: int = 5,
    workspace: WorkspaceLike = None,
) -> Explanation:
    """Explain an abnormality, an attribute of it or, with `other`, the edge to a sibling.

    It looks at the studies that shaped the graph, and also explains what the graph left out. A
    study's status is its strongest mention of a node, and for an edge the weaker of the two.

    >>> print(explain("iu", "pleural effusion", "left"))
    """
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        name = graph or derivation.dataset(None).name
        return explain_in(derivation, name, abnormality, attribute, other, examples=examples)


def explain_in(
    derivation: Derivation,
    name: str,
    abnormality: str,
    attribute: str = "",
    other: str = "",
    *,
    examples: int = 5,
) -> Explanation:
    """As `explain`, within a transaction."""
    derived = derivation.graph(name)
    sources = derivation.sources(name)
    lexicon = derivation.lexicon(sources)
    records = derived.nodes
    node = Node(abnormality, attribute)
    if node not in records:
        node = node_named(abnormality, attribute, lexicon)
    nodes = [node]
    if other:
        far = node.sibling(other)
        nodes.append(far if far in records else sibling_named(node, other, lexicon))
    subject = Link.between(*nodes) if other else node
    edge = derived.links.get(subject) if isinstance(subject, Link) else None
    record = edge if other else records.get(node)

    includes = derivation.corrections(name).includes({}) | derived.includes
    concepts = derivation.concepts
    ids = {n: records[n].concept if n in records else concept_of(n, lexicon) for n in nodes}
    curated = {name} if name == ZHANG else {name, *(dataset.name for dataset in sources)}
    decisions = in_force(read_log(derivation.catalogue))
    return Explanation(
        graph=name,
        subject=str(subject),
        count=record.count if record else None,
        reasons=edge.reasons if edge else (),
        meanings=[Meaning.of(n.name, ids[n], includes.get(n, ()), concepts) for n in nodes],
        decisions=[d for d in decisions if d.graph in curated and d.concerns(subject)],
        evidence=[
            evidence
            for dataset in sources
            for evidence in _evidence(derivation, dataset, nodes, includes, examples)
        ],
    )


def _evidence(
    derivation: Derivation,
    dataset: Dataset,
    nodes: Sequence[Node],
    includes: Mapping[Node, set[str]],
    examples: int,
) -> Iterator[Evidence]:
    def names(node: Node) -> set[str]:
        return {node.name, *includes.get(node, ())}

    shaping = pl.col("study").is_in(
        derivation.keys(dataset, all_splits=dataset.all_splits).implode()
    )
    sought = set().union(*(names(Node(node.abnormality)) for node in nodes))
    origins: list[Origin] = (
        ["annotations", "text"] if dataset.origin == "annotations" else [dataset.origin]
    )
    for origin in origins:
        mentions = derivation.mentions(dataset, origin, sought).filter(shaping)
        mentions = mentions.cast({"status": _STATUSES}).sort("status", "number")
        strongest = pl.concat(
            mentions.filter(
                pl.col("abnormality").is_in(list(names(Node(node.abnormality)))),
                has_any(names(node)) if node.attribute else True,
            ).unique("study", keep="first")
            for node in nodes
        )
        found = (
            strongest.group_by("study")
            .agg(
                pl.len(),
                pl.col("status").max(),
                pl.col("start", "end").sort_by("start", "end"),
                stronger=pl.col("status").min(),
            )
            .filter(len=len(nodes))
            .sort("stronger", "study")
        )
        for status in ["present"] if origin == "annotations" else _STATUSES.categories:
            rows = found.filter(status=status)
            chosen = _examples(derivation.catalogue, rows, origin, examples)
            yield Evidence(dataset.name, origin, status, len(rows), chosen)


def _examples(
    catalogue: sa.Connection, rows: pl.DataFrame, origin: str, wanted: int
) -> list[Example]:
    """The first studies whose wordings differ. A finding that has no words gives no example."""
    candidates = rows.head(wanted * _LOOKED_AT).select("study", "start", "end")
    query = sa.select(*studies.c["key", "id", "text", "codes"])
    stored = {
        key: row
        for batch in batches(candidates["study"])
        for key, *row in catalogue.execute(query.where(studies.c.key.in_(batch)))
    }
    examples: dict[str, Example] = {}
    for study, starts, ends in candidates.iter_rows():
        quoter, text = Quoter(*stored[study]), stored[study][1]
        spans = [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]
        if quotes := tuple(dict.fromkeys(quoter.quote(origin, *span) for span in spans)):
            words = (" ".join(text[start:end].split()) for start, end in spans if origin == "text")
            examples.setdefault(" ".join(quotes).lower(), Example(quoter.id, quotes, tuple(words)))
        if len(examples) == wanted:
            break
    return list(examples.values())
