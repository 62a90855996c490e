"""The workspace's caches of image digests and features. They are patient data, and need no torch.

Under `features/` lie one table of digests, and a folder of shards for each backbone.
"""

import hashlib
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
from safetensors import SafetensorError, safe_open

from atag.console import logger, track
from atag.errors import AtagError
from atag.io.atomic import atomic_path, discard_drafts
from atag.io.identity import file_digests
from atag.workspace import Workspace, WorkspaceLike

_DIGESTS, _ABOUT = "digests.parquet", "about.txt"
_HASHED_BETWEEN_SAVES = 10_000


class Cache(NamedTuple):
    name: str
    description: str
    size: int
    """In bytes."""
    used: datetime


def cached_digests(paths: Sequence[Path], cache_root: Path) -> list[str | None]:
    """Each file's SHA-256, or None if it is missing. Only new and changed files are opened."""
    digests, stamps = _read_digests(cache_root), [_stamp(path) for path in paths]
    new = {s: path for s, path in zip(stamps, paths, strict=True) if s and s not in digests}
    if len(new) > _HASHED_BETWEEN_SAVES:
        logger.info(f"Hashing {len(new):,} new image files. This is done once.")
    waiting = iter(new)
    for _ in track(range(0, len(new), _HASHED_BETWEEN_SAVES), "Hashing images"):
        part = list(islice(waiting, _HASHED_BETWEEN_SAVES))
        found = zip(part, file_digests(new[stamp] for stamp in part), strict=True)
        digests |= {stamp: digest for stamp, digest in found if digest}
        _write_digests(digests, cache_root)
    return [digests.get(stamp) for stamp in stamps]


def mark_used(folder: Path, description: str) -> None:
    with suppress(OSError):  # a workspace that is only read will do
        (folder / _ABOUT).touch(0o600)
        (folder / _ABOUT).write_text(description, encoding="utf-8", errors="replace")


def list_caches(
    names: Collection[str] = (), *, unused_for: float = 0, workspace: WorkspaceLike = None
) -> list[Cache]:
    """The feature caches, the last used first. `unused_for` is in days.

    Example:
        sum(cache.size for cache in list_caches())
    """
    caches = []
    for folder in {shard.parent for shard in Workspace(workspace).find("features/*/*.safetensors")}:
        stats, about = [file.stat() for file in folder.iterdir()], folder / _ABOUT
        used = datetime.fromtimestamp(max(stat.st_mtime for stat in stats)).astimezone()
        text = about.read_text(encoding="utf-8", errors="replace") if about.exists() else ""
        caches.append(Cache(folder.name, text, sum(stat.st_size for stat in stats), used))
    if unknown := set(names) - {cache.name for cache in caches}:
        raise AtagError(f"There is no cache {min(unknown)!r}. `atag cache` lists them.")
    now = datetime.now().astimezone()
    old = (c for c in caches if not unused_for or (now - c.used) / timedelta(days=1) >= unused_for)
    return sorted((c for c in old if not names or c.name in names), key=lambda c: now - c.used)


def prune_caches(
    names: Collection[str] = (), *, unused_for: float = 0, workspace: WorkspaceLike = None
) -> list[Cache]:
    """Delete the caches that `list_caches` gives, and return them. They are remade on demand.

    Example:
        prune_caches(unused_for=30)
    """
    caches = list_caches(names, unused_for=unused_for, workspace=workspace)
    for cache in caches:
        shutil.rmtree(Workspace(workspace).folder("features") / cache.name)
    return caches


def forget_images(images: Collection[Path], workspace: Workspace) -> int:
    """Delete the images' digests and each shard that holds one of them, and count those shards.

    Shards know an image by its SHA-256 alone, so if one of the files is gone, everything goes.
    """
    for folder in workspace.find("features/**/"):
        discard_drafts(folder)
    if not images or not workspace.find("features/*"):
        return 0
    shards, digests = workspace.find("features/**/*.safetensors"), set(file_digests(images))
    root, kept = workspace.folder("features"), {}
    if None not in digests:
        shards = [shard for shard in shards if _may_hold(shard, digests)]
        kept = {stamp: d for stamp, d in _read_digests(root).items() if d not in digests}
    _write_digests(kept, root)
    for shard in shards:
        shard.unlink(missing_ok=True)
    return len(shards)


def _may_hold(shard: Path, digests: set[str | None]) -> bool:
    try:
        with safe_open(shard, framework="numpy") as tensors:
            return not digests.isdisjoint(tensors.keys())
    except (SafetensorError, OSError):
        return True


def _stamp(path: Path) -> str:
    """Changes whenever the file may have, and does not give its name away. "" if it is missing."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    facts = (str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return hashlib.blake2b(ascii(facts).encode(), digest_size=16).hexdigest()


def _read_digests(cache_root: Path) -> dict[str, str]:
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        table = pl.read_parquet(cache_root / _DIGESTS, columns=["stamp", "digest"], glob=False)
        return dict(table.iter_rows())
    return {}  # there is none yet, or it is damaged


def _write_digests(digests: dict[str, str], cache_root: Path) -> None:
    table = pl.DataFrame({"stamp": list(digests), "digest": list(digests.values())})
    with atomic_path(cache_root / _DIGESTS, overwrite=True) as draft:
        table.write_parquet(draft, compression="lz4")
