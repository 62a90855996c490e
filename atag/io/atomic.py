"""Stored files: written whole or not at all, hashed, and read back by format version."""

import errno
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from atag.errors import AtagError, refuse_newer

Record = TypeVar("Record")

UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""What msgspec raises on damaged input."""

_DRAFTS = ".atag-draft-"
_DRAFT_LOCK = "draft.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Versioned(msgspec.Struct):
    format: int


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def verify_hashes(folder: Path, hashes: Mapping[str, str | None], *, remedy: str) -> None:
    for name, expected in hashes.items():
        if not (folder / name).is_file() or sha256(folder / name) != expected:
            raise AtagError(f"{folder / name} is missing or changed. {remedy}")


def refuse_existing(target: Path) -> None:
    """Protect a file or a filled folder from being written over."""
    names = (entry.name for entry in target.iterdir()) if target.is_dir() else ()
    if target.is_file() or any(not name.startswith(_DRAFTS) for name in names):
        raise AtagError(f"{target} already exists. Name another path, or remove it first.")


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = False, private: bool = True) -> Iterator[Path]:
    """Yield a path at which to write a file or folder; on success it becomes `target`.

    `overwrite` replaces a file. A filled folder is never replaced. Most files hold patient data,
    so only the owner can read the result unless `private` is off.
    """

    def check() -> None:
        if not overwrite or target.is_dir():
            refuse_existing(target)
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise AtagError(f"{target} is a pipe or a device. Name a file.")

    check()
    destination = Path(os.path.realpath(target))  # a link stays one
    with disk_full_errors(target), _scratch(destination.parent) as scratch:
        draft = scratch / destination.name
        yield draft
        if private:
            for path in (draft, *draft.rglob("*")):
                with suppress(OSError):  # some file systems have no modes
                    path.chmod(path.stat().st_mode & 0o700)
        if draft.is_file():
            with draft.open("r+b") as stream:
                os.fsync(stream)
            if target.is_dir():
                raise AtagError(f"{target} is a folder. Name a file.")
        check()  # another command may have been quicker
        draft.replace(destination)


@contextmanager
def disk_full_errors(target: Path | str) -> Iterator[None]:
    """Name a full disk, which each library reports by an error of its own kind."""
    try:
        yield
    except AtagError:
        raise
    except Exception as error:
        for cause in map(os.strerror, _NO_ROOM):
            if cause in str(error):
                raise no_room(target, cause) from error
        raise


def is_full(folder: Path) -> bool:
    """For the databases, which do not always tell a full disk from a bad one."""
    return shutil.disk_usage(folder).free < 1 << 20


def no_room(target: Path | str, cause: str = "the disk is full") -> AtagError:
    return AtagError(
        f"Could not write to {target}: {cause}. Make room on its disk, and run the command again."
    )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    discard_drafts(folder)
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFTS, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, _DRAFT_LOCK)),
    ):
        yield Path(name)


def discard_drafts(folder: Path) -> None:
    """Delete what killed commands were writing in a folder, which may be patient data."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_DRAFTS}*"):
        with suppress(OSError):  # it is locked, or someone else's, or already gone
            begun = any(entry.name != _DRAFT_LOCK for entry in scratch.iterdir())
            if begun or time.time() - scratch.stat().st_mtime > 60:  # else about to be locked
                with FileLock(scratch / _DRAFT_LOCK, timeout=0):
                    shutil.rmtree(scratch)


def read_versioned(path: Path, record: type[Record], *, kind: str, newest: int) -> Record:
    """Read the JSON file that describes a stored folder, refusing formats after `newest`."""
    if not path.is_file():
        raise AtagError(f"{path.parent} is not a {kind}: it has no {path.name}.")
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        refuse_newer(f"The {kind} {path.parent}", version, newest)
        return msgspec.json.decode(content, type=record)
    except UNDECODABLE as error:
        raise AtagError(f"{path} is damaged ({error}). Copy or make the {kind} again.") from error


def read_note(file: Path, shape: type[Record], *, about: str) -> Record:
    """What a workspace remembers of a run or a snapshot."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=shape)
    except UNDECODABLE as error:
        raise AtagError(
            f"{file} is damaged ({error}). Restore it, or delete it to forget its {about}."
        ) from error
