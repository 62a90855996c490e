"""Looking at the workspace's graphs: by Cypher, as text, or as a page."""

from collections.abc import Mapping

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import NO_DATASET, list_datasets, read_lexicon
from atag.etl.graphs import current_store, load_graph
from atag.etl.synonyms import synonyms
from atag.kg.export.html import GraphView
from atag.kg.graph import Abnormality, Graph
from atag.kg.names import find_name
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.store.read_only import check_read_only
from atag.kg.store.rows import Row
from atag.workspace import WorkspaceLike


def query(
    cypher: str, parameters: Mapping[str, object] | None = None, workspace: WorkspaceLike = None
) -> list[Row]:
    """Run one read-only Cypher query, in which `$workspace` is this workspace's id."""
    check_read_only(cypher)
    with current_store(workspace) as store:
        if not store.graph_names():
            logger.info(NO_DATASET)
        return store.query(cypher, parameters)


def show(
    graph: str | None = None, abnormality: str | None = None, workspace: WorkspaceLike = None
) -> GraphView:
    """A graph, or one abnormality's neighbourhood in it: print it, or call its `write_html`."""
    with current_store(workspace) as store:
        names = store.graph_names()
        name = graph or _only(names)
        stored = store.read_graph(name) if name in names else None
    found = stored or load_graph(name, workspace)
    with current_store(workspace) as store:
        concepts = store.read_concepts({node.concept for node in found.nodes.values()})
        concepts |= store.read_concepts({id for c in concepts.values() for id in c.parents})
    focus = _abnormality(found, abnormality) if abnormality else None
    with open_catalogue(workspace) as catalogue:
        is_dataset = name in (dataset.name for dataset in list_datasets(catalogue))
        lexicon = read_lexicon(catalogue, name) if is_dataset else Lexicon.builtin()
    return GraphView(found, dict(sorted(concepts.items())), focus, synonyms(lexicon))


def _only(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    if names:
        raise AtagError(f"Say which graph with --graph: {', '.join(names)}.")
    raise AtagError(NO_DATASET)


def _abnormality(graph: Graph, typed: str) -> Abnormality:
    nodes = {name.casefold(): a for a in graph.abnormalities for name in (*a.includes, a.name)}
    name = " ".join(typed.split()).casefold()
    if name not in nodes:
        lexicon = Lexicon.builtin()
        name = (find_name(typed, lexicon.abnormalities, lexicon) or "").casefold()
    if name not in nodes:
        raise AtagError(
            f"The graph {graph.name} has no abnormality named {typed[:100]!r}. "
            "Leave out --abnormality to see those that it has."
        )
    return nodes[name]
