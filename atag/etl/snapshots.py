"""Writes the snapshot that training reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl
import sqlalchemy as sa
from msgspec.structs import replace

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.database import writer_lock
from atag.etl.catalogue.datasets import Dataset, read_dataset, require_datasets, write_dataset
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.schema import images, studies
from atag.etl.catalogue.study_table import read_study_table
from atag.etl.graph_sources import graph_path, read_graph_path
from atag.etl.graphs import current_catalogue
from atag.etl.ingest.split import assign_splits
from atag.etl.leaks import refuse_other_split, refuse_shared_images, studies_to_withhold
from atag.etl.snapshot_index import remember_snapshot
from atag.io.atomic import refuse_existing
from atag.kg.building.facts import NORMAL, Facts
from atag.kg.graph import Graph, Node
from atag.kg.ontology.lexicon import Lexicon
from atag.snapshot import STUDY_COLUMNS, Snapshot
from atag.workspace import Workspace, WorkspaceLike


def export_snapshot(
    graph: Path | str | None = None,
    datasets: Sequence[str] | str = (),
    out: Path | str | None = None,
    workspace: WorkspaceLike = None,
    *,
    min_count: int | None = None,
    fold: int | None = None,
) -> Path:
    """Write a graph with the studies of `datasets`, labelled by it, and return the folder.

    `graph` is a dataset, `shared`, `union`, `zhang`, or a JSON or DGL file. The datasets are by
    default the graph's own, or else all that have images. `fold` uses that fold of the seeded
    split, and leaves the datasets as they are. Without `out`, the folder lies in the workspace
    under its content hash, and one that is already there is used again.

    Example:
        folder = export_snapshot("union", ["iu", "nih"], "snapshot")
    """
    workspace = Workspace(workspace)
    out = Path(out) if out else None
    if out:
        refuse_existing(out)
    require_datasets(workspace)
    unrecorded = bool(out) and workspace.read_only
    # The lock keeps a patient from being removed between reading and writing.
    with nullcontext() if unrecorded else writer_lock(workspace):
        with current_catalogue(workspace, write=fold is not None) as catalogue:
            name = str(graph or Derivation(catalogue).dataset(None).name)
            names = [datasets] if isinstance(datasets, str) else datasets
            with nullcontext() if fold is None else _at_fold(catalogue, name, names, fold):
                snapshot = make_snapshot(Derivation(catalogue), name, names, min_count)
        if not out:
            out = workspace.folder("snapshots") / snapshot.content_hash[:16]
            snapshot.save_or_reuse(out)
            return out
        if unrecorded:
            logger.warning(f"The workspace is read-only, so remove-patient will not name {out}.")
        else:
            remember_snapshot(out, workspace, snapshot)
        snapshot.save(out)
    return out


@contextmanager
def _at_fold(
    catalogue: sa.Connection, graph: str, names: Sequence[str], fold: int
) -> Iterator[None]:
    derivation = Derivation(catalogue)
    if graph_path(graph, derivation):
        raise AtagError(
            f"The graph in {graph} was shaped by studies that other folds test on. "
            "Name one of the workspace's graphs, or leave out the folds."
        )
    with catalogue.begin_nested() as trial:
        for dataset in [read_dataset(catalogue, n) for n in names] or derivation.sources(graph):
            folded = replace(dataset, fold=fold, resplit=True)
            write_dataset(catalogue, folded)
            assign_splits(catalogue, folded)
        yield
        trial.rollback()


def make_snapshot(
    derivation: Derivation, name: str, dataset_names: Sequence[str], min_count: int | None
) -> Snapshot:
    file = graph_path(name, derivation)
    sources = [] if file else derivation.sources(name)
    datasets = _datasets(derivation, name, dataset_names)
    lexicon = derivation.lexicon(datasets)
    parts = {
        dataset.name: read_study_table(
            derivation.catalogue,
            dataset,
            derivation.facts(dataset, all_splits=True),
            derivation.lexicon([dataset]),
        )
        for dataset in datasets
    }
    table = pl.concat(part for part, _ in parts.values())
    refuse_shared_images(datasets, table)
    derivation.withheld = studies_to_withhold(derivation, [*datasets, *sources])
    table = table.filter(~pl.col("study").is_in(derivation.withheld.implode()))

    if file:
        graph = read_graph_path(file, min_count)
        refuse_other_split(graph, file, derivation, datasets)
        _refuse_unknown_names(graph, file, lexicon)
    else:
        graph = derivation.with_splits(derivation.graph(name, min_count, training=True))
        if any(dataset.all_splits for dataset in sources):
            logger.warning(
                "The snapshot's graph is counted on the training split alone, despite --all-splits."
            )
    if not graph.abnormalities:
        raise AtagError(
            f"The graph {name} has no abnormalities, so there is nothing to learn. "
            "Build it with a lower --min-count, or from more studies."
        )
    for dataset in datasets:
        if dataset.origin == "text" and not dataset.has_details:
            logger.warning(
                f"An earlier ATAG built {dataset.name}, and counted unread text as normal. "
                f"Renew its findings with: atag-kg build --dataset {dataset.name}"
            )

    facts = Facts.pooled([derivation.facts(dataset, all_splits=True) for dataset in datasets])
    facts, keys = facts.with_normal().including(graph.includes), table["study"]
    normal = facts.labels(keys, [Node(NORMAL)])[:, 0]
    return Snapshot(
        graph=graph,
        lexicon=lexicon,
        studies=table.with_columns(normal=normal).select(STUDY_COLUMNS.names()),
        abnormalities=facts.labels(keys, [Node(name) for name in graph.names]),
        attributes=facts.labels(keys, [Node(*pair) for pair in graph.pairs]),
        image_roots={dataset.name: dataset.image_root for dataset in datasets},
        datasets={name: scope for name, (_, scope) in parts.items()},
    )


def _datasets(derivation: Derivation, graph: str, names: Sequence[str]) -> list[Dataset]:
    if not names and graph in derivation.datasets:
        names = [graph]
    if names:
        return [read_dataset(derivation.catalogue, name) for name in sorted(set(names))]
    built = list(derivation.datasets.values())
    return [dataset for dataset in built if _has_images(derivation.catalogue, dataset)] or built


def _has_images(catalogue: sa.Connection, dataset: Dataset) -> bool:
    files = sa.select(images.c.study).join(studies).where(studies.c.dataset == dataset.name)
    return bool(catalogue.scalar(files.exists().select()))


def _refuse_unknown_names(graph: Graph, file: Path, lexicon: Lexicon) -> None:
    abnormalities = {NORMAL, *lexicon.ids_by_name(lexicon.abnormalities)}
    attributes = set(lexicon.ids_by_name(lexicon.attributes))
    unknown = [
        str(node)
        for node, others in graph.includes.items()
        if (attributes if node.attribute else abnormalities).isdisjoint((node.name, *others))
    ]
    if unknown:
        raise AtagError(
            f"The dataset's lexicon does not know {', '.join(map(repr, unknown[:10]))} of {file}, "
            "so no study could have that label. Build with the --radlex and --lexicon that the "
            "graph was made with."
        )
