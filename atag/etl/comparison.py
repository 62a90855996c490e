"""Graphs side by side: their sizes, and what changed from one to another."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct

from atag.etl.catalogue.derivation import Derivation
from atag.etl.graph_sources import find_graph, graph_path
from atag.etl.graphs import current_catalogue
from atag.kg.diff import Change, changes
from atag.kg.stats import GraphStats
from atag.snapshot import Snapshot, is_snapshot
from atag.workspace import Workspace, WorkspaceLike


def graph_stats(
    graphs: Sequence[str] | str = (),
    min_counts: Sequence[int] = (),
    workspace: WorkspaceLike = None,
) -> list[GraphStats]:
    """A row for each graph at each threshold. By default, the workspace's graphs as built.

    Example:
        graph_stats(["iu"], min_counts=[10, 20])
    """
    graphs = [graphs] if isinstance(graphs, str) else graphs
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        if not graphs and not derivation.names:
            derivation.dataset(None)
        built = {name: dataset.min_count for name, dataset in derivation.datasets.items()}
        thresholds: list[int | None] = [*min_counts] or [None]
        return [
            GraphStats.of(find_graph(name, derivation, threshold), threshold or built.get(name))
            for name in graphs or derivation.names
            for threshold in thresholds
        ]


class StudyChanges(Struct, frozen=True):
    """How many studies differ between two snapshots."""

    added: int
    removed: int
    moved: int
    """To another split."""
    edited: int
    """In their text, patient or images."""
    relabelled: int
    """In a label that both snapshots have."""


class Difference(Struct, frozen=True):
    changes: list[Change]
    studies: StudyChanges | None = None
    """Only between two snapshots."""

    def lines(self) -> Iterator[str]:
        yield from map(str, self.changes) if self.changes else ["The graphs are the same."]
        if studies := self.studies:
            yield (
                f"Studies: {studies.added:,} added, {studies.removed:,} removed, {studies.moved:,} "
                f"in another split, {studies.edited:,} edited, {studies.relabelled:,} relabelled."
            )


def diff_graphs(
    before: Path | str, after: Path | str, workspace: WorkspaceLike = None
) -> Difference:
    """Compare two of: a dataset, `shared`, `union`, `zhang`, a graph file, a snapshot, a run.

    Example:
        print(*diff_graphs("run", "iu").lines(), sep="\\n")
    """
    before, after = str(before), str(after)
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        found = list(changes(find_graph(before, derivation), find_graph(after, derivation)))
        paths = [graph_path(name, derivation) for name in (before, after)]
    folders = [path for path in paths if path and is_snapshot(path)]
    return Difference(found, _study_changes(*folders) if len(folders) == 2 else None)


def _study_changes(before: Path, after: Path) -> StudyChanges:
    old, new = Snapshot.load(before), Snapshot.load(after)
    keys = [snapshot.studies.select("dataset", "id").with_row_index() for snapshot in (old, new)]
    both = keys[0].join(keys[1], on=["dataset", "id"])
    old_rows, new_rows = both["index"].to_numpy(), both["index_right"].to_numpy()

    def differing(*columns: str) -> int:
        values = pl.struct(columns)
        was, now = old.studies[old_rows].select(values), new.studies[new_rows].select(values)
        return int(was.to_series().ne_missing(now.to_series()).sum())

    relabelled = np.zeros(len(both), dtype=np.bool_)
    old_labels, new_labels = old.labels(), new.labels()
    for node in old_labels.keys() & new_labels.keys():
        relabelled |= old_labels[node][old_rows] != new_labels[node][new_rows]
    return StudyChanges(
        added=len(new.studies) - len(both),
        removed=len(old.studies) - len(both),
        moved=differing("split"),
        edited=differing("findings", "impression", "patient", "images"),
        relabelled=int(relabelled.sum()),
    )
