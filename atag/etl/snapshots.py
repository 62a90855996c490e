"""Writes the snapshot that training reads."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.database import writer_lock
from atag.etl.catalogue.datasets import Dataset, read_dataset, require_datasets
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.queries import read_frame
from atag.etl.catalogue.schema import images, studies
from atag.etl.graph_sources import graph_path, read_graph_path
from atag.etl.graphs import current_catalogue
from atag.etl.snapshot_index import remember_snapshot
from atag.io.atomic import refuse_existing
from atag.io.identity import sharing_a_file
from atag.kg.building.facts import NORMAL, Facts
from atag.kg.graph import Graph, Node
from atag.kg.ontology.lexicon import Lexicon
from atag.snapshot import STUDY_COLUMNS, Snapshot
from atag.workspace import Workspace


def export_snapshot(
    graph: str | None = None,
    datasets: Sequence[str] = (),
    out: Path | str | None = None,
    workspace: Workspace | None = None,
    *,
    min_count: int | None = None,
) -> Path:
    """Write a graph with the studies of `datasets`, labelled by it, and return the folder.

    `graph` is a dataset, `shared`, `zhang`, or a JSON or DGL file. The datasets are by default the
    graph's own, or else all that have images. Without `out`, the folder lies in the workspace
    under its content hash, and one that is already there is used again.
    """
    workspace = workspace or Workspace()
    out = Path(out) if out else None
    if out:
        refuse_existing(out)
    require_datasets(workspace)
    with writer_lock(workspace):  # so that no patient is removed between reading and writing
        with current_catalogue(workspace) as catalogue:
            derivation = Derivation(catalogue)
            name = graph or derivation.dataset(None).name
            snapshot = make_snapshot(derivation, name, datasets, min_count)
        if out:
            remember_snapshot(out, workspace)
            snapshot.save(out)
            return out
        folder = workspace.folder("snapshots") / snapshot.content_hash[:16]
        snapshot.save_or_reuse(folder)
    return folder


def make_snapshot(
    derivation: Derivation, name: str, dataset_names: Sequence[str], min_count: int | None
) -> Snapshot:
    file = graph_path(name, derivation)
    if not file:
        derivation.sources(name)
    datasets = _datasets(derivation, name, dataset_names)
    lexicon = derivation.lexicon(datasets)
    if file:
        graph = read_graph_path(file, min_count)
        _check_file(graph, file, lexicon)
    else:
        graph = derivation.graph(name, min_count, training=True)
        if any(dataset.all_splits for dataset in derivation.sources(name)):
            logger.warning(
                "The snapshot's graph is counted on the training split alone, despite --all-splits."
            )
    if not graph.abnormalities:
        raise AtagError(
            f"The graph {name} has no abnormalities, so there is nothing to learn. "
            "Build it with a lower --min-count, or from more studies."
        )

    table = pl.concat(_read_studies(derivation.catalogue, dataset) for dataset in datasets)
    if len(datasets) > 1:
        _refuse_shared_images(datasets, table)
    facts = Facts.pooled([derivation.facts(dataset, all_splits=True) for dataset in datasets])
    found = facts.rows.filter("present").group_by(key="study")
    names = found.agg(present=pl.col("abnormality").unique().sort())
    table = table.join(names, on="key", how="left", maintain_order="left")
    table = table.with_columns(pl.col("present").fill_null([]))
    facts = facts.with_normal().including(graph.includes)
    normal = facts.labels(table["key"], [Node(NORMAL)])[:, 0]
    return Snapshot(
        graph=graph,
        lexicon=lexicon,
        studies=table.with_columns(normal=normal).select(STUDY_COLUMNS.names()),
        abnormalities=facts.labels(table["key"], [Node(name) for name in graph.names]),
        attributes=facts.labels(table["key"], [Node(*pair) for pair in graph.pairs]),
        image_roots={d.name: d.image_root for d in datasets},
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


def _check_file(graph: Graph, file: Path, lexicon: Lexicon) -> None:
    if graph.all_splits:
        raise AtagError(
            f"Validation and test studies shaped the graph in {file}, so it must not be trained "
            "on. Export it again from a build without --all-splits."
        )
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


def _read_studies(catalogue: sa.Connection, dataset: Dataset) -> pl.DataFrame:
    """Ordered by id, so that neither the database nor the order of loading matters."""
    own = studies.c.dataset == dataset.name
    stored = {name: kind for name, kind in STUDY_COLUMNS.items() if name in studies.c}
    schema = pl.Schema({"key": pl.Int64(), **stored})
    table = read_frame(catalogue, sa.select(*studies.c[tuple(schema)]).where(own), schema)
    files = read_frame(
        catalogue,
        sa.select(studies.c.key, *images.c["path", "view"])
        .select_from(images)
        .join(studies)
        .where(own),
        pl.Schema({"key": pl.Int64, "path": pl.String, "view": pl.String}),
    )
    lists = files.group_by("key").agg(images=pl.struct("path", "view").sort_by("path"))
    table = table.join(lists, on="key", how="left")
    return table.with_columns(pl.col("images").fill_null([])).sort("id")


def _refuse_shared_images(datasets: Sequence[Dataset], table: pl.DataFrame) -> None:
    """Each dataset is split on its own, so one's test images could be another's training."""
    roots = {dataset.name: dataset.image_root for dataset in datasets}
    owners = defaultdict(set)
    for name, files in table.select("dataset", "images").iter_rows():
        for file in files:
            owners[Path(roots[name], file["path"])].add(name)
    for one, another, *_ in map(sorted, sharing_a_file(owners)):
        raise AtagError(
            f"The datasets {one} and {another} hold the same images, so training on both "
            f"would train on test images. Choose one of them, as with --dataset {one}."
        )
