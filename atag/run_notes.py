"""What a workspace remembers of its runs, so that removing a patient can name them."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from atag.io.atomic import atomic_path, read_note
from atag.patients import short_digest
from atag.workspace import Workspace

Digests = dict[str, list[str]]
"""For each dataset, its patients' short digests."""


class RunNote(msgspec.Struct, frozen=True, omit_defaults=True):
    run: str
    snapshot: str
    """Its content hash."""
    patients: dict[str, list[str]] = {}
    """Ids by dataset. They are stored and read back as `digests`."""
    digests: Digests = {}

    def __repr__(self) -> str:
        return f"<RunNote of {self.run}>"

    def without_ids(self) -> "RunNote":
        return RunNote(self.run, self.snapshot, digests=self.digests | digests_of(self.patients))


def digests_of(patients: Mapping[str, Iterable[str]]) -> Digests:
    return {
        dataset: sorted({short_digest(dataset, patient) for patient in set(ids)})
        for dataset, ids in patients.items()
    }


def write_run_note(note: RunNote, workspace: Workspace) -> None:
    # An earlier run at this path may have been moved away, so its note stays.
    name = hashlib.sha256(f"{note.run}\n{note.snapshot}".encode()).hexdigest()[:16]
    _write(workspace.folder("runs") / f"{name}.json", note)


def read_run_notes(workspace: Workspace) -> list[RunNote]:
    return [_read(file).without_ids() for file in workspace.find("runs/*.json")]


def erase_patient_ids(workspace: Workspace) -> None:
    """Rewrite the notes of format 1, which list the ids themselves."""
    for file in workspace.find("runs/*.json"):
        if (note := _read(file)).patients:
            _write(file, note)


def _write(file: Path, note: RunNote) -> None:
    with atomic_path(file, overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(note.without_ids()))


def _read(file: Path) -> RunNote:
    return read_note(file, RunNote, about="run")
