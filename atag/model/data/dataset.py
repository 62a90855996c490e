"""A snapshot's studies, joined to their cached features."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor

from atag.errors import AtagError
from atag.images.views import STATED_SCORES, choose_views
from atag.io.atomic import sha256
from atag.model.backbone import Backbone, Pixels
from atag.model.data.feature_cache import FeatureCache
from atag.model.device import log_rank0
from atag.snapshot import Snapshot
from atag.types import SPLITS

MAX_UNREADABLE_SHARE = 0.02


@dataclass(frozen=True, slots=True)
class _ImageFile:
    row: int
    split: str
    path: Path
    view: str | None


class CachedStudies:
    """The studies that have a readable image. They are addressed by their row in the snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        backbone: Backbone,
        cache_root: Path,
        splits: Collection[str],
        *,
        cohort: str = "all",
        image_root: Path | None = None,
        tuning: bool = False,
    ) -> None:
        """Computes the features that `splits` lack. `image_root` is where the images lie now.

        While `tuning`, the backbone runs on every batch, until `freeze` is called.
        """
        self.snapshot, self._backbone, self._cache_root = snapshot, backbone, cache_root
        cache = FeatureCache(cache_root, Pixels(backbone.image_size) if tuning else backbone)
        self._cache = cache
        files = list(_image_files(snapshot, image_root))
        with ThreadPoolExecutor() as readers:
            digests = list(readers.map(_digest, (file.path for file in files)))
        found = [(file, digest) for file, digest in zip(files, digests, strict=True) if digest]
        missing = [
            f"{file.path} does not exist."
            for file, digest in zip(files, digests, strict=True)
            if not digest
        ]
        _tolerate(missing, len(files))
        _refuse_leaks(found)
        wanted = [(file, digest) for file, digest in found if file.split in splits]
        self._paths = {digest: file.path for file, digest in wanted}
        faults = cache.fill(self._paths)
        _tolerate([str(fault) for fault in faults], len(files))

        scored: dict[int, list[tuple[float, str]]] = {}
        for file, digest in wanted:
            if (score := cache.frontal_scores.get(digest)) is not None:
                stated = STATED_SCORES.get(file.view, score)
                scored.setdefault(file.row, []).append((stated, digest))
        self._views = {row: choose_views(images) for row, images in scored.items()}
        if cohort == "paper":
            sections = pl.all_horizontal(pl.col("findings", "impression") != "")
            whole = snapshot.studies.select(sections & pl.col("labelled")).to_series().to_list()
            self._views = {r: views for r, views in self._views.items() if whole[r] and all(views)}

    def freeze(self) -> None:
        """Cache the features of the backbone as it is now."""
        self._cache = FeatureCache(self._cache_root, self._backbone)
        self._cache.fill({d: self._paths[d] for views in self._views.values() for d in views if d})

    def rows(self, split: str, having: Tensor | None = None) -> Tensor:
        """The rows of a split, of which there must be some; `having` masks the snapshot's."""
        splits = self.snapshot.studies["split"].to_list()
        rows = torch.tensor([row for row in self._views if splits[row] == split], dtype=torch.long)
        rows = rows if having is None else rows[having[rows]]
        if not len(rows):
            raise AtagError(
                f"No {split} study has both an image and a usable report. Build the dataset "
                f"with its images, and with studies in each of: {', '.join(SPLITS)}."
            )
        return rows

    def features(self, rows: Tensor) -> Tensor:
        """[studies, views, positions, channels], which are zero for a view that is missing."""
        digests = [digest for row in rows.tolist() for digest in self._views[row]]
        stored = torch.from_numpy(np.stack([self._cache[digest] for digest in digests]))
        if isinstance(self._cache.backbone, Pixels):
            present = torch.tensor([digest is not None for digest in digests])
            seen = torch.cat([self._backbone(part) for part in stored[present].split(32)])
            stored = seen.new_zeros(len(digests), *seen.shape[1:])
            stored[present] = seen
        return stored.view(len(rows), -1, *self._backbone.shape)


def _image_files(snapshot: Snapshot, root: Path | None) -> Iterator[_ImageFile]:
    studies = snapshot.studies.select("dataset", "split", "images")
    for row, (dataset, split, images) in enumerate(studies.iter_rows()):
        for image in images:
            folder = root or Path(snapshot.image_roots[dataset])
            yield _ImageFile(row, split, folder / image["path"], image["view"])


def _digest(path: Path) -> str | None:
    return sha256(path) if path.is_file() else None


def _tolerate(faults: list[str], images: int) -> None:
    """Leave out a few bad images by name, but stop at many."""
    if len(faults) > MAX_UNREADABLE_SHARE * images:
        raise AtagError(
            f"{len(faults):,} of {images:,} images cannot be read. The first: {faults[0]} "
            "If the images have moved, name their folder with --images."
        )
    for fault in faults:
        log_rank0(f"Left out: {fault}")


def _refuse_leaks(images: list[tuple[_ImageFile, str]]) -> None:
    first: dict[str, _ImageFile] = {}
    for file, digest in images:
        if (twin := first.setdefault(digest, file)).split != file.split:
            raise AtagError(
                f"{twin.path} ({twin.split}) and {file.path} ({file.split}) are the same image, "
                "so scores would be inflated. Put their studies in one split, or train on one "
                "dataset with --dataset."
            )
