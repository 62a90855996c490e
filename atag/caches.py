"""The workspace's caches of image digests and features. They are patient data, and need no torch.

Under `features/` lie one table of digests, and a folder of shards for each backbone.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from atag.console import logger, track
from atag.io.atomic import atomic_path, sha256

_DIGESTS = "digests.parquet"
_HASHED_BETWEEN_SAVES = 10_000


def cached_digests(paths: Sequence[Path], cache_root: Path) -> list[str | None]:
    """Each file's SHA-256, or None if it is missing. Only new and changed files are opened."""
    digests, stamps = _read_digests(cache_root), [_stamp(path) for path in paths]
    new = {s: path for s, path in zip(stamps, paths, strict=True) if s and s not in digests}
    if len(new) > _HASHED_BETWEEN_SAVES:
        logger.info(f"Hashing {len(new):,} new image files. This is done once.")
    waiting = iter(new)
    for _ in track(range(0, len(new), _HASHED_BETWEEN_SAVES), "Hashing images"):
        part = list(islice(waiting, _HASHED_BETWEEN_SAVES))
        found = zip(part, map(sha256, (new[stamp] for stamp in part)), strict=True)
        digests |= {stamp: digest for stamp, digest in found if digest}
        _write_digests(digests, cache_root)
    return [digests.get(stamp) for stamp in stamps]


def forget_digests(unwanted: Collection[str] | None, cache_root: Path) -> None:
    """Drop these digests from the table, or with None, all of them."""
    if unwanted is None:
        (cache_root / _DIGESTS).unlink(missing_ok=True)
    elif (cache_root / _DIGESTS).exists():
        kept = {s: d for s, d in _read_digests(cache_root).items() if d not in unwanted}
        _write_digests(kept, cache_root)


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
