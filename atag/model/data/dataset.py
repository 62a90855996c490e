"""A snapshot's studies, joined to their cached features."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.utils.data import Dataset

from atag.errors import AtagError
from atag.images.views import STATED_SCORES, choose_views
from atag.model.backbone import Backbone, Pixels
from atag.model.data.feature_cache import FeatureCache, ImageNote
from atag.model.data.images import ImageRoots, StudyImage, find_images, tolerate
from atag.model.processes import done_once
from atag.snapshot import Snapshot
from atag.types import SPLITS, VIEWS

TUNED_IMAGES_AT_ONCE = 32


class CachedStudies(Dataset[Tensor]):
    """The studies that have a readable image, addressed by their row in the snapshot.

    Making it computes the features that `splits` lack. With `Pixels` in place of a backbone, it
    holds resized images.

    Args:
        cohort: `paper` keeps the labelled studies with both views and both sections.
        image_root: Where the images lie now.
        limit: At most this many evenly spaced studies are taken from each split.
        tuning: Cache pixels and run the backbone on every batch, until `freeze` is called.
        training: Look for leaks among all splits, and share the work among torchrun's processes.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        backbone: Backbone | Pixels,
        cache_root: Path,
        splits: Collection[str],
        *,
        cohort: str = "all",
        image_root: ImageRoots = None,
        limit: int | None = None,
        tuning: bool = False,
        training: bool = False,
    ) -> None:
        self.snapshot, self.backbone, self._cache_root = snapshot, backbone, cache_root
        self._training = training

        def find() -> list[StudyImage]:
            rows = _rows_of(snapshot, SPLITS if training else splits, limit)
            return find_images(snapshot, rows, image_root, cache_root)

        images = [i for i in (done_once(find) if training else find()) if i.split in splits]
        self.cache = FeatureCache(cache_root, backbone.pixels() if tuning else backbone)
        paths = {image.digest: image.path for image in images}
        reserved = len(paths) * backbone.image_bytes if tuning else 0
        tolerate(self.cache.fill(paths, shared=training, reserved=reserved), len(images))
        self._views = _choose_views(images, self.cache.notes)
        if cohort == "paper":
            sections = pl.all_horizontal(pl.col("findings", "impression") != "")
            whole = snapshot.studies.select(sections & pl.col("labelled")).to_series().to_list()
            self._views = {r: views for r, views in self._views.items() if whole[r] and all(views)}

    def __getitem__(self, rows: Tensor | int) -> Tensor:
        """What is cached for a row, [views, ...], or for several. A missing view is zero."""
        rows = torch.as_tensor(rows)
        images = [image for row in rows.flatten().tolist() for image in self._views[row]]
        stored = np.stack([self.cache[image.digest if image else None] for image in images])
        return torch.from_numpy(stored).view(*rows.shape, len(VIEWS), *self.cache.shape)

    def views(self, row: int) -> tuple[StudyImage | None, ...]:
        """The image that is read for each of `VIEWS`."""
        return self._views.get(row, (None,) * len(VIEWS))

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

    def features(self, rows: Tensor, stored: Tensor | None = None) -> Tensor:
        """[studies, views, positions, channels]. `stored` is `self[rows]`, if that is at hand."""
        stored = self[rows] if stored is None else stored
        if self.cache.source is self.backbone or isinstance(self.backbone, Pixels):
            return stored
        present = stored.flatten(2).any(-1)
        parts = stored[present].split(TUNED_IMAGES_AT_ONCE)
        seen = torch.cat([self.backbone(part) for part in parts])
        features = seen.new_zeros(*present.shape, *seen.shape[1:])
        features[present] = seen
        return features

    def repairs(self) -> Counter[str]:
        """How many of the images that are read were cropped, inverted, turned or mirrored."""
        images = (image for views in self._views.values() for image in views if image)
        return Counter(made for image in images for made in self.cache.notes[image.digest].repairs)

    def freeze(self) -> None:
        """Cache the features of the backbone as it is now."""
        self.cache = FeatureCache(self._cache_root, self.backbone)
        paths = {i.digest: i.path for views in self._views.values() for i in views if i}
        self.cache.fill(paths, shared=self._training)


def _rows_of(snapshot: Snapshot, splits: Collection[str], limit: int | None) -> list[int]:
    with_images = snapshot.studies["images"].list.len() > 0
    rows: list[int] = []
    for split in splits:
        own = ((snapshot.studies["split"] == split) & with_images).arg_true().to_list()
        count = min(len(own), limit or len(own))
        rows += (own[place * len(own) // count] for place in range(count))
    return sorted(rows)


def _choose_views(
    images: list[StudyImage], notes: dict[str, ImageNote]
) -> dict[int, tuple[StudyImage | None, ...]]:
    scored: dict[int, list[tuple[float, StudyImage]]] = {}
    for image in images:
        if note := notes.get(image.digest):
            score = STATED_SCORES.get(image.view, note.frontal_score)
            scored.setdefault(image.row, []).append((score, image))
    return {row: tuple(choose_views(candidates)) for row, candidates in scored.items()}
