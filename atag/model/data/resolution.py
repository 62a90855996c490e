"""How large frontal views are read: twice the usual size, if training images have the pixels."""

import hashlib
from contextlib import suppress
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from atag.errors import AtagError
from atag.images.formats import decode, naming
from atag.io.atomic import atomic_path
from atag.model.config import BackboneConfig, Config
from atag.model.data.images import ImageRoots, StudyImage, find_images
from atag.model.processes import log_rank0
from atag.snapshot import Snapshot

SAMPLE_STUDIES = 24
LARGE_SHARE = 0.25


def with_frontal_size(
    config: Config, snapshot: Snapshot, roots: ImageRoots, cache_root: Path
) -> BackboneConfig:
    """The backbone's settings, with `frontal_size=auto` decided."""
    backbone, usual = config.backbone, BackboneConfig()
    if backbone.frontal_size != "auto":
        return backbone
    # Larger images are known to help only the default backbone, under a detector on its fine grid.
    measured = all(
        getattr(backbone, setting) == getattr(usual, setting)
        for setting in ("name", "image_size", "fine_tune")
    )
    if not (measured and config.encoder.detector and backbone.grid >= usual.grid):
        return replace(backbone, frontal_size=None)
    training = (pl.col("split") == "train") & (pl.col("images").list.len() > 0)
    rows = snapshot.studies.select(training).to_series().arg_true().to_list()
    sample = rows[:: len(rows) // SAMPLE_STUDIES + 1]
    images, size = (
        find_images(snapshot, sample, roots, cache_root, checked=False),
        2 * usual.image_size,
    )
    if not _large_enough(images, size, cache_root):
        return replace(backbone, frontal_size=None)
    log_rank0(f"Frontal views are read at {size} pixels, since the training images have them.")
    return replace(backbone, frontal_size=size)


def _large_enough(images: list[StudyImage], size: int, cache_root: Path) -> bool:
    """The answer is kept, so that a warm start opens no image."""
    key = hashlib.sha256(f"{size} {[image.digest for image in images]}".encode()).hexdigest()
    if not (kept := cache_root / "sizes" / key[:32]).is_file():
        large = set()
        for image in images:
            with suppress(AtagError), naming(image.path):  # the feature pass names bad files
                if min(decode(image.path, size).greys.size) >= size:
                    large.add(image.row)
        enough = len(large) >= max(LARGE_SHARE * len({image.row for image in images}), 1)
        with atomic_path(kept, overwrite=True) as draft:
            draft.write_text("large" if enough else "small")
    return kept.read_bytes() == b"large"
