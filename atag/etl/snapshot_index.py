"""The snapshots that a workspace has written, in it or elsewhere, and the runs trained on them."""

import hashlib
import os
from pathlib import Path

import msgspec

from atag.errors import AtagError
from atag.io.atomic import atomic_path, discard_drafts
from atag.run_notes import read_run_notes
from atag.snapshot import (
    has_studies,
    is_snapshot,
    read_graph,
    read_manifest,
    read_studies,
    verified_manifest,
    written_at,
)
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
    path = os.fsencode(folder.resolve())
    note = workspace.folder("exported") / hashlib.sha256(path).hexdigest()[:16]
    with atomic_path(note, overwrite=True) as draft:
        draft.write_bytes(path)


def _places(workspace: Workspace) -> set[Path]:
    notes = (note for note in workspace.find("exported/*") if note.is_file())
    outside = (Path(os.fsdecode(note.read_bytes())) for note in notes)
    return {*workspace.find("snapshots/*"), *outside}


def snapshot_folders(workspace: Workspace) -> list[Path]:
    """Those that are still where they were written, oldest first."""
    return sorted(filter(is_snapshot, _places(workspace)), key=written_at)


def snapshots_holding(dataset: str, patient: str, workspace: Workspace) -> dict[Path, list[str]]:
    """Each with the paths of the patient's images. One that cannot be read may hold anyone.

    What killed exports left is deleted, since nothing would name it.
    """
    places = _places(workspace)
    for folder in {place.parent for place in places}:
        discard_drafts(folder)
    holding: dict[Path, list[str]] = {}
    for folder in sorted(filter(has_studies, places)):
        try:
            verified_manifest(folder)
        except AtagError:
            holding[folder] = []
            continue
        studies = read_studies(folder, ["dataset", "patient", "images"])
        if theirs := studies.filter(dataset=dataset, patient=patient)["images"].to_list():
            holding[folder] = [image["path"] for images in theirs for image in images]
    return holding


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
        written = written_at(folder).isoformat(timespec="seconds")
        entries.append(
            SnapshotEntry(str(folder), content_hash, read_graph(folder).name, written, used_by)
        )
    return entries
