"""Users' files, wherever they lie: on their own, compressed, or in a folder or an archive."""

import bz2
import gzip
import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from atag.errors import AtagError
from atag.io.atomic import disk_full_errors

# Compressed input may expand to the larger of these.
EXPANDED_BYTES = 256 << 20
EXPANSION_RATIO = 100

_COMPRESSED = (".gz", ".bz2", ".xz")
# By content, since a browser may unpack a download and keep its name.
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_DAMAGE = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
# zipfile expands a block of bzip2 or LZMA whole, whatever size the archive declares.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_LITTER = (".", "~$", "__MACOSX")  # how the names that file managers and Office leave begin
_WORKSPACE_FILES = ("catalogue.sqlite", "writer.lock")


class DamagedFileError(AtagError):
    """An archive or a compressed file that cannot be read to its end."""


def _split_suffix(name: str) -> tuple[str, str]:
    stem, _, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if stem and "/" not in suffix else (name, "")


def split_name(name: str) -> tuple[str, str]:
    """`a/b.CSV.gz` has the stem `a/b` and the suffix `.csv`."""
    stem, suffix = _split_suffix(name)
    return _split_suffix(stem) if suffix in _COMPRESSED else (stem, suffix.replace(".tgz", ".tar"))


@dataclass(slots=True)
class File:
    """A file to read. One from an archive can be opened only while the archive is walked."""

    name: str
    """Its path within the folder or archive, with forward slashes."""
    location: str
    """How messages name it."""
    size: int
    open_raw: Callable[[], IO[bytes]]
    stem: str = field(init=False)
    suffix: str = field(init=False)

    def __post_init__(self) -> None:
        self.stem, self.suffix = split_name(self.name)

    @classmethod
    def at(cls, path: Path | str, name: str = "") -> "File":
        path = Path(path)
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise AtagError(f"{path} is a pipe or a device. Save its content to a file first.")
        if not path.is_file():
            raise AtagError(f"There is no file at {path}. Check the path.")
        return cls(name or path.name, str(path), path.stat().st_size, lambda: path.open("rb"))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed and seekable."""
        with self.stream() as stream:
            if not isinstance(stream, gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile):
                yield stream
                return
            with (
                disk_full_errors(f"{tempfile.gettempdir()} (TMPDIR)"),
                tempfile.TemporaryFile() as expanded,
            ):
                while block := stream.read(1 << 20):
                    expanded.write(block)
                    self.limit_expansion(expanded.tell())
                expanded.seek(0)
                yield expanded

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """The content, decompressed as it is read. The reader must limit how much that is."""
        try:
            with self.open_raw() as raw:
                decompress = _DECOMPRESSORS.get(raw.read(3))
                raw.seek(0)
                yield decompress(raw) if decompress else raw
        except (*_DAMAGE, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # gzip and bz2 give damage no number
                raise
            raise DamagedFileError(
                f"{self.location} is damaged or cut short. Copy or download it again."
            ) from error

    def __repr__(self) -> str:
        return f"File({self.location!r})"

    def limit_expansion(self, expanded_size: int) -> None:
        if expanded_size > max(EXPANDED_BYTES, EXPANSION_RATIO * self.size):
            raise AtagError(
                f"{self.location} expands past the limit of {EXPANDED_BYTES >> 20} MiB or "
                f"{EXPANSION_RATIO} times its size. If you trust it, unpack it yourself."
            )


def walk(path: Path | str) -> Iterator[File]:
    """The files of a folder, by name; those of a zip or tar archive, as stored; or the one file."""
    if (path := Path(path)).is_dir():
        return (File.at(path / name, name) for name in names_under(path))
    return members(File.at(path))


def names_under(folder: Path) -> Iterator[str]:
    """The relative path of each file below a folder, in order. Workspaces are skipped."""
    visited = set()

    def descend(location: str, prefix: str) -> Iterator[str]:
        visited.add(os.path.realpath(location))
        entries = sorted(os.scandir(location), key=lambda entry: entry.name)
        if prefix and any(entry.name in _WORKSPACE_FILES for entry in entries):
            return
        for entry in entries:
            if entry.name.startswith(_LITTER):
                continue
            if entry.is_file():
                yield prefix + entry.name
            elif entry.is_dir() and not (
                entry.is_symlink() and os.path.realpath(entry.path) in visited
            ):
                yield from descend(entry.path, f"{prefix}{entry.name}/")

    return descend(str(folder), "")


def members(file: File) -> Iterator[File]:
    """The files in an archive, or the file itself if it is none. Links are skipped."""
    list_members = {".zip": _zip_members, ".tar": _tar_members}.get(file.suffix)
    if list_members is None:
        yield file
        return
    with file.open() as stream:
        for name, size, open_raw in list_members(file, stream):
            name = name.replace("\\", "/").removeprefix("./")
            parts = name.split("/")
            if ".." in parts or not parts[0] or parts[0].endswith(":"):
                raise AtagError(
                    f"{file.location} has a member that points outside the archive ({name!r}). "
                    "Pack it again with relative paths."
                )
            if not any(part.startswith(_LITTER) for part in parts if part != "."):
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
    if any(member.compress_type not in _BOUNDED_METHODS for member in archive.infolist()):
        raise AtagError(f"{file.location} is damaged, or not deflated. Unpack it first.")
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


class _TarHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses
        if self.size > 1 << 20 and not self.isfile():  # a long name, which is read whole
            raise tarfile.ReadError
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(file: File, stream: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r:", tarinfo=_TarHeader) as archive:
        expanded_size = 0
        for member in archive:
            if member.size < 0:  # which would lead back to an earlier member, for ever
                raise tarfile.ReadError
            if member.isfile():
                expanded_size += member.size
                file.limit_expansion(expanded_size)
                yield member.name, member.size, partial(archive.fileobject, archive, member)
        # tarfile takes a cut or damaged header for the end, and so would lose the rest.
        stream.seek(archive.offset)
        if stream.read(2 * tarfile.BLOCKSIZE) != bytes(2 * tarfile.BLOCKSIZE):
            raise tarfile.ReadError
