"""The id that tells a workspace's nodes from all others on a shared server."""

import hashlib
import secrets
from pathlib import Path

import msgspec

from atag.io.atomic import atomic_path, read_versioned
from atag.workspace import Workspace

FORMAT = 1


class _Identity(msgspec.Struct):
    format: int
    id: str
    path: str
    """Where this record was written."""


def workspace_id(workspace: Workspace) -> str:
    """A moved workspace keeps its id. A copy gets its own, so it cannot overwrite the original."""
    path = workspace.folder().resolve() / "identity.json"
    known = _read(path)
    if known and (known.path == str(path) or workspace.read_only):
        return known.id
    if workspace.read_only:
        return hashlib.sha256(bytes(path)).hexdigest()[:12]
    moved = known and _read(Path(known.path)) != known
    id = known.id if known and moved else secrets.token_hex(6)
    with atomic_path(path, overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(_Identity(FORMAT, id, str(path))))
    return id


def _read(path: Path) -> _Identity | None:
    if not path.is_file():
        return None
    return read_versioned(path, _Identity, kind="workspace", newest=FORMAT)
