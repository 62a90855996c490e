"""Snapshots from the workspace, at any fold, leaving the dataset as it was built."""

from pathlib import Path

from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.database import writer_lock
from atag.etl.catalogue.datasets import read_dataset, require_datasets
from atag.etl.catalogue.derivation import Derivation
from atag.etl.graph_sources import graph_path
from atag.etl.graphs import current_catalogue
from atag.etl.ingest.split import assign_splits
from atag.etl.snapshot_index import remember_snapshot
from atag.etl.snapshots import export_snapshot, make_snapshot
from atag.experiment.rows import Data
from atag.snapshot import Snapshot
from atag.workspace import Workspace


def workspace_snapshot(data: Data, workspace: Workspace) -> Path:
    if not (graph := data.graph or data.dataset):
        raise AtagError("Name a dataset, with `dataset` in the file or with --dataset.")
    datasets = [data.dataset] if data.dataset else []
    if data.fold is None:
        return export_snapshot(graph, datasets, workspace=workspace, min_count=data.min_count)

    require_datasets(workspace)
    with writer_lock(workspace):
        with current_catalogue(workspace, write=True) as catalogue:
            trial = catalogue.begin_nested()
            derivation = Derivation(catalogue)
            if graph_path(graph, derivation):
                raise AtagError(
                    f"The graph in {graph} was shaped by studies that other folds test on. "
                    "Name one of the workspace's graphs, or leave out the folds."
                )
            for dataset in [read_dataset(catalogue, n) for n in datasets] or derivation.sources(
                graph
            ):
                assign_splits(catalogue, replace(dataset, fold=data.fold, resplit=True))
            snapshot = make_snapshot(derivation, graph, datasets, data.min_count)
            trial.rollback()
        folder = workspace.folder("snapshots") / snapshot.content_hash[:16]
        snapshot.save_or_reuse(folder)
    return folder


def export(data: Data, folder: Path, workspace: Workspace) -> None:
    require_datasets(workspace)
    with writer_lock(workspace):
        snapshot = Snapshot.load(workspace_snapshot(data, workspace))
        remember_snapshot(folder, workspace)
        snapshot.save(folder)
