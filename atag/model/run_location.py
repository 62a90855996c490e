"""Finding a run and its snapshot. A run may be shared, so it holds no absolute path."""

import os
import re
from contextlib import suppress
from pathlib import Path

from atag.errors import AtagError
from atag.io.atomic import atomic_path
from atag.run_notes import RunNote, write_run_note
from atag.snapshot import Snapshot, read_manifest
from atag.workspace import Workspace

_HUB_NAME = re.compile(r"(?P<repo>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>[\w.-]+))?")


def locate_run(run: Path | str) -> Path:
    """`OWNER/NAME[@REVISION]` is fetched from the Hugging Face Hub, unless OWNER is a folder."""
    folder = Path(run).expanduser()
    if not (name := _HUB_NAME.fullmatch(folder.as_posix())) or Path(name["owner"]).exists():
        return folder
    from huggingface_hub import snapshot_download

    try:
        files = ["*.json", "*.safetensors", "README.md"]
        return Path(
            snapshot_download(name["repo"], revision=name["revision"], allow_patterns=files)
        )
    except Exception as error:  # the hub and its HTTP library raise many kinds
        raise AtagError(
            f"{run} is not a run folder, and the Hugging Face Hub did not give a run of that name "
            f"({type(error).__name__}). Check the name. For a private one, set HF_TOKEN."
        ) from error


def portable_path(snapshot: Path, run: Path) -> str:
    """The way from a run to its snapshot, or "" if that would name a user's home folder."""
    with suppress(ValueError):  # they lie on different drives
        snapshot, run = snapshot.resolve(), run.resolve()
        common = Path(os.path.commonpath([snapshot, run]))
        if len(common.parts) > 2 or common == Path.home():
            return Path(os.path.relpath(snapshot, run)).as_posix()
    return ""


def locate_snapshot(run: Path, stored: str, content_hash: str) -> Path:
    """Beside the run as it was, or else where the default workspace saw it. It may be gone."""
    if stored and (beside := (run / stored).resolve()).is_dir():
        return beside
    with suppress(OSError, ValueError):
        return Path(os.fsdecode(_pointer(Workspace(), content_hash).read_bytes()))
    return (
        (run / stored).resolve() if stored else Workspace().home / "snapshots" / content_hash[:16]
    )


def remember_run(run: Path, folder: Path, snapshot: Snapshot, workspace: Workspace) -> None:
    """Note whose data the run has seen, and where its snapshot's `folder` lies."""
    content_hash = read_manifest(folder).content_hash
    patients = dict(snapshot.studies.group_by("dataset").agg("patient").rows())
    write_run_note(RunNote(str(run.resolve()), content_hash, patients), workspace)
    with atomic_path(_pointer(workspace, content_hash), overwrite=True) as draft:
        draft.write_bytes(os.fsencode(folder.resolve()))


def _pointer(workspace: Workspace, content_hash: str) -> Path:
    return workspace.home / "runs" / f"{content_hash[:16]}.snapshot"
