"""What a workspace remembers of its runs, so that removing a patient can name them."""

import hashlib

import msgspec

from atag.workspace import Workspace


class RunNote(msgspec.Struct, frozen=True):
    run: str
    snapshot: str
    """Its content hash."""
    patients: dict[str, list[str]]
    """By dataset."""


def write_run_note(note: RunNote, workspace: Workspace) -> None:
    name = hashlib.sha256(note.run.encode()).hexdigest()[:16]
    (workspace.folder("runs") / f"{name}.json").write_bytes(msgspec.json.encode(note))


def read_run_notes(workspace: Workspace) -> list[RunNote]:
    files = workspace.find("runs/*.json")
    return [msgspec.json.decode(file.read_bytes(), type=RunNote) for file in files]
