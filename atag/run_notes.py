"""What a workspace remembers of its runs, so that removing a patient can name them."""

import hashlib
from pathlib import Path

import msgspec

from atag.errors import AtagError
from atag.io.atomic import UNDECODABLE, atomic_path
from atag.workspace import Workspace


class RunNote(msgspec.Struct, frozen=True):
    run: str
    snapshot: str
    """Its content hash."""
    patients: dict[str, list[str]]
    """By dataset."""


def write_run_note(note: RunNote, workspace: Workspace) -> None:
    name = hashlib.sha256(note.run.encode()).hexdigest()[:16]
    with atomic_path(workspace.folder("runs") / f"{name}.json", overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(note))


def read_run_notes(workspace: Workspace) -> list[RunNote]:
    return [_read(file) for file in workspace.find("runs/*.json")]


def _read(file: Path) -> RunNote:
    try:
        return msgspec.json.decode(file.read_bytes(), type=RunNote)
    except UNDECODABLE as error:
        raise AtagError(
            f"{file} is damaged ({error}). Restore it, or delete it to forget its run."
        ) from error
