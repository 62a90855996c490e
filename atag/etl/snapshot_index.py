"""The snapshots that a workspace has written, in it or elsewhere, and the runs trained on them."""

import hashlib
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import polars as pl

from atag.etl.catalogue.database import writer_lock
from atag.files import staged
from atag.run_notes import read_run_notes
from atag.snapshot import read_graph, read_manifest
from atag.workspace import Workspace


class SnapshotEntry(msgspec.Struct, frozen=True):
    path: str
    content_hash: str
    graph: str
    written_at: str
    runs: list[str]

    def cells(self) -> dict[str, str]:
        return {
            "snapshot": self.path,
            "graph": self.graph,
            "written": self.written_at,
            "runs": "; ".join(self.runs),
        }


def remember_snapshot(folder: Path, workspace: Workspace) -> None:
    """Note where a snapshot outside the workspace lies, since it holds patient data."""
    path = os.fsencode(folder.absolute())
    note = workspace.folder("exported") / hashlib.sha256(path).hexdigest()[:16]
    with staged(note, overwrite=True) as draft:
        draft.write_bytes(path)


def discard_partial(workspace: Workspace) -> None:
    """Delete what a killed export left, which is patient data that nothing would name."""
    with writer_lock(workspace):
        for leftover in workspace.find("snapshots/.partial-*"):
            shutil.rmtree(leftover)


def snapshot_folders(workspace: Workspace) -> list[Path]:
    """Those that are still where they were written, oldest first."""
    notes = (note for note in workspace.find("exported/*") if note.is_file())
    outside = (Path(os.fsdecode(note.read_bytes())) for note in notes)
    folders = {*workspace.find("snapshots/*"), *outside}
    return sorted((f for f in folders if (f / "snapshot.json").is_file()), key=_written_at)


def snapshots_holding(dataset: str, patient: str, workspace: Workspace) -> list[Path]:
    def holds(folder: Path) -> bool:
        studies = pl.read_parquet(
            folder / "studies.parquet", columns=["dataset", "patient"], glob=False
        )
        return not studies.filter(dataset=dataset, patient=patient).is_empty()

    discard_partial(workspace)
    return [folder for folder in snapshot_folders(workspace) if holds(folder)]


def runs_holding(dataset: str, patient: str, workspace: Workspace) -> list[Path]:
    notes = read_run_notes(workspace)
    return sorted({Path(note.run) for note in notes if patient in note.patients.get(dataset, ())})


def list_snapshots(workspace: Workspace | None = None) -> list[SnapshotEntry]:
    """Each version of a graph that was handed to training, with the runs that used it."""
    workspace = workspace or Workspace()
    runs = read_run_notes(workspace)
    entries = []
    for folder in snapshot_folders(workspace):
        content_hash = read_manifest(folder).content_hash
        used_by = sorted(entry.run for entry in runs if entry.snapshot == content_hash)
        written_at = _written_at(folder).isoformat(timespec="seconds")
        entries.append(
            SnapshotEntry(str(folder), content_hash, read_graph(folder).name, written_at, used_by)
        )
    return entries


def _written_at(folder: Path) -> datetime:
    return datetime.fromtimestamp((folder / "snapshot.json").stat().st_mtime, UTC)
