"""Keeps two copies of the same studies, under two dataset names, out of one snapshot."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from atag.errors import AtagError

_SAMPLE = 200  # images; this looks for a copied dataset, and training for single images


def refuse_twins(images: Mapping[str, Sequence[Path]]) -> None:
    """Each dataset is split on its own, so one's test images would be the other's training."""
    for one, another in combinations(images, 2):
        if _overlap(*sorted((images[one], images[another]), key=len)):
            raise AtagError(
                f"The datasets {one} and {another} hold the same images, so training on both "
                f"would train on test images. Choose one of them, as with --dataset {one}."
            )


def _overlap(fewer: Sequence[Path], more: Sequence[Path]) -> bool:
    sample = defaultdict(list)
    for size, path in _sized(fewer[:: len(fewer) // _SAMPLE + 1]):
        sample[size].append(path)
    return bool(sample) and any(
        filecmp.cmp(path, other, shallow=False)
        for size, path in _sized(more)
        for other in sample.get(size, ())
    )


def _sized(paths: Iterable[Path]) -> Iterator[tuple[int, Path]]:
    for path in paths:
        with suppress(OSError):  # training names the images that are missing
            if size := path.stat().st_size:
                yield size, path
