"""The snapshots that a workspace has written, in it or elsewhere, and the runs trained on them."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from atag.errors import AtagError
from atag.io.atomic import atomic_path, discard_drafts, read_note
from atag.patients import patient_key, short_digest
from atag.run_notes import Digests, digests_of, read_run_notes
from atag.snapshot import (
    Snapshot,
    has_studies,
    is_snapshot,
    read_graph,
    read_manifest,
    read_studies,
    verified_manifest,
    written_at,
)
from atag.workspace import Workspace, WorkspaceLike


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


class _Note(msgspec.Struct, frozen=True):
    """Of a snapshot outside the workspace. Format 1 noted only its absolute path."""

    paths: list[bytes]
    """Absolute, and from the workspace, which finds it after the two have moved together."""
    content_hash: str = ""
    digests: Digests | None = None

    def places(self, workspace: Workspace) -> list[Path]:
        home = workspace.home.resolve()
        return [Path(os.path.normpath(home / os.fsdecode(path))) for path in self.paths]

    def is_found(self, workspace: Workspace) -> bool:
        for place in self.places(workspace):
            with suppress(AtagError, OSError):
                if self.content_hash in ("", read_manifest(place).content_hash):
                    return True
        return False


class Holders(NamedTuple):
    """What still holds a patient, or a dataset."""

    snapshots: dict[Path, list[str]]
    """Each with the paths of the images concerned. One that cannot be read may hold anyone."""
    missing: list[Path]
    """Snapshots that are no longer where they were written."""
    runs: list[Path]


def remember_snapshot(folder: Path, workspace: Workspace, snapshot: Snapshot) -> None:
    """Note where a snapshot outside the workspace lies, since it holds patient data."""
    paths = [os.fsencode(folder.resolve())]
    with suppress(ValueError):  # on another drive
        paths.append(os.fsencode(os.path.relpath(folder.resolve(), workspace.home.resolve())))
    patients = dict(snapshot.studies.group_by("dataset").agg("patient").rows())
    note = _Note(paths, snapshot.content_hash, digests_of(patients))
    name = hashlib.sha256(paths[0] + note.content_hash.encode()).hexdigest()[:16]
    with atomic_path(workspace.folder("exported") / f"{name}.json", overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(note))


def find_holders(dataset: str, patient: str | None, workspace: Workspace) -> Holders:
    """Without a patient, look for any of the dataset's.

    What killed exports left is deleted, since nothing would name it.
    """

    def lists(digests: Digests) -> bool:
        found = digests.get(dataset, [])
        return short_digest(dataset, patient) in found if patient else bool(found)

    places = _places(workspace)
    for folder in {place.parent for place in places}:
        discard_drafts(folder)
    snapshots: dict[Path, list[str]] = {}
    for folder in sorted(filter(has_studies, places)):
        try:
            verified_manifest(folder)
        except AtagError:
            snapshots[folder] = []
            continue
        table = read_studies(folder, ["dataset", "patient", "images"]).filter(dataset=dataset)
        if patient:
            table = table.filter([patient_key(p) == patient_key(patient) for p in table["patient"]])
        if len(table):
            snapshots[folder] = [
                image["path"] for row in table["images"].to_list() for image in row
            ]
    missing = {
        note.places(workspace)[0]
        for note in _notes(workspace).values()
        if (note.digests is None or lists(note.digests)) and not note.is_found(workspace)
    }
    runs = {Path(note.run) for note in read_run_notes(workspace) if lists(note.digests)}
    return Holders(snapshots, sorted(missing - snapshots.keys()), sorted(runs))


def forget_missing_snapshots(workspace: WorkspaceLike = None) -> list[Path]:
    """Stop naming the snapshots that are no longer where they were written, and return them."""
    workspace = Workspace(workspace)
    gone = {file: note for file, note in _notes(workspace).items() if not note.is_found(workspace)}
    gone = {f: note for f, note in gone.items() if not _is_damaged(note.places(workspace)[0])}
    for file in gone:
        file.unlink()
    return sorted({note.places(workspace)[0] for note in gone.values()})


def list_snapshots(workspace: WorkspaceLike = None) -> list[SnapshotEntry]:
    """Each version of a graph that was handed to training, oldest first, with its runs.

    Example:
        for entry in list_snapshots():
            print(entry.path, entry.runs)
    """
    workspace = Workspace(workspace)
    runs = read_run_notes(workspace)
    entries = []
    for folder in sorted(filter(is_snapshot, _places(workspace)), key=written_at):
        content_hash = read_manifest(folder).content_hash
        used_by = sorted({note.run for note in runs if note.snapshot == content_hash})
        written = written_at(folder).isoformat(timespec="seconds")
        entries.append(
            SnapshotEntry(str(folder), content_hash, read_graph(folder).name, written, used_by)
        )
    return entries


def _is_damaged(folder: Path) -> bool:
    return has_studies(folder) and not is_snapshot(folder)


def _notes(workspace: Workspace) -> dict[Path, _Note]:
    return {file: _read_note(file) for file in workspace.find("exported/*") if file.is_file()}


def _read_note(file: Path) -> _Note:
    if file.suffix != ".json":
        return _Note([file.read_bytes()])
    return read_note(file, _Note, about="snapshot")


def _places(workspace: Workspace) -> set[Path]:
    outside = (place for note in _notes(workspace).values() for place in note.places(workspace))
    return {*workspace.find("snapshots/*"), *outside}
