"""Stored files: written whole or not at all, hashed, and read back by format version."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from atag.errors import AtagError

Record = TypeVar("Record")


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
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise AtagError(f"{target} already exists. Name another path, or remove it first.")


@contextmanager
def staged(target: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path at which to write a file or folder; on success it becomes `target`.

    `overwrite` replaces a file. A filled folder is never replaced.
    """
    if not overwrite or target.is_dir():
        refuse_existing(target)
    target = target.absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        draft.replace(target)


def read_versioned(path: Path, record: type[Record], *, kind: str, newest: int) -> Record:
    """Read the JSON file that describes a stored folder, refusing formats after `newest`."""
    if not path.is_file():
        raise AtagError(f"{path.parent} is not a {kind}: it has no {path.name}.")
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        if version > newest:
            raise AtagError(
                f"{path.parent} is a {kind} of format {version}, and this ATAG reads up to "
                f"format {newest}. Upgrade ATAG."
            )
        return msgspec.json.decode(content, type=record)
    except msgspec.DecodeError as error:
        raise AtagError(f"{path} is damaged ({error}). Copy or make the {kind} again.") from error
