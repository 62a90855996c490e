"""When two image files are one image: when they have the same bytes."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from atag.io.atomic import sha256

Owner = TypeVar("Owner")


def file_digests(paths: Iterable[Path]) -> list[str | None]:
    """Each file's SHA-256, or None where there is no file."""
    with ThreadPoolExecutor() as readers:
        return list(readers.map(lambda path: sha256(path) if path.is_file() else None, paths))


def sharing_a_file(owners: Mapping[Path, set[Owner]]) -> Iterator[set[Owner]]:
    """Each set of several owners whose files have the same bytes. Missing files match nothing."""

    def owners_of(paths: Iterable[Path]) -> set[Owner]:
        return set().union(*(owners[path] for path in paths))

    # Cheap tests come first, so that few files are read whole.
    tests: list[Callable[[Path], Hashable]] = [os.path.getsize, _middle, sha256]
    suspects = [list(owners)]
    for test in tests:
        alike = defaultdict(list)
        for number, paths in enumerate(suspects):
            for path in paths:
                with suppress(OSError):
                    alike[number, test(path)].append(path)
        suspects = [paths for paths in alike.values() if len(owners_of(paths)) > 1]
    return map(owners_of, suspects)


def _middle(path: Path) -> int:
    with path.open("rb") as stream:
        stream.seek(path.stat().st_size // 2)
        return hash(stream.read(4096))
