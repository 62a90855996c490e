"""Users' files, wherever they lie: on their own, compressed, or in a folder or an archive."""

import gzip
import io
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from atag.errors import AtagError

# Compressed input may expand to the larger of these.
EXPANDED_BYTES = 256 << 20
EXPANSION_RATIO = 100

_DECOMPRESSORS: dict[str, Callable[..., io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".xz": lzma.open,
}
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_LITTER = re.compile(r"(^|/)(\.[^/]|~\$|__MACOSX(/|$))")  # left by file managers and Office
_WORKSPACE_FILES = ("catalogue.sqlite", "writer.lock")


@dataclass(slots=True)
class File:
    """A file to read. One from an archive can be opened only while the archive is walked."""

    name: str
    """Its path within the folder or archive, with forward slashes."""
    location: str
    """How messages name it."""
    size: int
    open_raw: Callable[[], IO[bytes]]

    @classmethod
    def at(cls, path: Path | str, name: str = "") -> "File":
        path = Path(path)
        if not path.is_file():
            raise AtagError(f"There is no file at {path}. Check the path.")
        return cls(name or path.name, str(path), path.stat().st_size, lambda: path.open("rb"))

    @property
    def stem(self) -> str:
        """`a/b.csv.gz` gives `a/b`."""
        return self._parts()[0]

    @property
    def suffix(self) -> str:
        """`a/b.CSV.gz` gives `.csv`."""
        return self._parts()[1]

    def _parts(self) -> tuple[str, str]:
        stem, suffix = os.path.splitext(self.name)  # noqa: PTH122 (Path costs 10 times as much)
        if suffix.lower() == ".tgz":
            return stem, ".tar"
        if suffix.lower() in _DECOMPRESSORS:
            stem, suffix = os.path.splitext(stem)  # noqa: PTH122
        return stem, suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed and seekable."""
        decompress = _DECOMPRESSORS.get(self.name[self.name.rfind(".") :].lower())
        try:
            with self.open_raw() as raw:
                if decompress is None:
                    yield raw
                    return
                with decompress(raw) as stream, tempfile.TemporaryFile() as expanded:
                    while block := stream.read(1 << 20):
                        expanded.write(block)
                        self.limit_expansion(expanded.tell())
                    expanded.seek(0)
                    yield expanded
        except _DAMAGE as error:
            raise AtagError(
                f"{self.location} is damaged or cut short. Copy or download it again."
            ) from error

    def limit_expansion(self, expanded_size: int) -> None:
        if expanded_size > max(EXPANDED_BYTES, EXPANSION_RATIO * self.size):
            raise AtagError(
                f"{self.location} expands past the limit of {EXPANDED_BYTES >> 20} MiB or "
                f"{EXPANSION_RATIO} times its size. If you trust it, unpack it yourself."
            )


def walk(path: Path) -> Iterator[File]:
    """The files of a folder, by name; those of a zip or tar archive, as stored; or the one file."""
    if path.is_dir():
        return (File.at(path / name, name) for name in names_under(path))
    return members(File.at(path))


def names_under(folder: Path) -> Iterator[str]:
    """The relative path of each file below a folder, in order. Workspaces are passed over."""
    visited = set()

    def descend(location: str, prefix: str) -> Iterator[str]:
        visited.add(os.path.realpath(location))
        entries = sorted(os.scandir(location), key=lambda entry: entry.name)
        if prefix and any(entry.name in _WORKSPACE_FILES for entry in entries):
            return
        for entry in entries:
            if _LITTER.match(entry.name):
                continue
            if entry.is_file():
                yield prefix + entry.name
            elif entry.is_dir() and not (
                entry.is_symlink() and os.path.realpath(entry.path) in visited
            ):
                yield from descend(entry.path, f"{prefix}{entry.name}/")

    return descend(str(folder), "")


def members(file: File) -> Iterator[File]:
    """The files in an archive, or the file itself if it is none. Links are passed over."""
    list_members = {".zip": _zip_members, ".tar": _tar_members}.get(file.suffix)
    if list_members is None:
        yield file
        return
    with file.open() as stream:
        for name, size, open_raw in list_members(file, stream):
            name = name.replace("\\", "/").removeprefix("./")
            if _OUTSIDE.search(name):
                raise AtagError(
                    f"{file.location} has a member that points outside the archive ({name!r}). "
                    "Pack it again with relative paths."
                )
            if not _LITTER.search(name):
                yield File(name, f"{name} in {file.location}", size, open_raw)


_Member = tuple[str, int, Callable[[], IO[bytes]]]


def open_zip(file: File, stream: IO[bytes]) -> zipfile.ZipFile:
    """Open a zip archive that is within the limit and that can be read without a password."""
    try:
        archive = zipfile.ZipFile(stream)
    except (NotImplementedError, ValueError, OSError) as error:
        raise zipfile.BadZipFile from error
    file.limit_expansion(sum(member.file_size for member in archive.infolist()))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise AtagError(f"{file.location} is protected by a password. Unpack it first.")
    return archive


def _zip_members(file: File, stream: IO[bytes]) -> Iterator[_Member]:
    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        try:
            return archive.open(member)
        except (NotImplementedError, ValueError, OSError) as error:
            raise AtagError(
                f"{file.location} is damaged, or packed in an unknown way. Unpack it first."
            ) from error

    with open_zip(file, stream) as archive:
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                yield member.filename, member.file_size, partial(open_member, member)


def _tar_members(file: File, stream: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        expanded_size = 0
        for member in archive:
            if member.isfile():
                expanded_size += member.size
                file.limit_expansion(expanded_size)
                yield member.name, member.size, partial(archive.fileobject, archive, member)
