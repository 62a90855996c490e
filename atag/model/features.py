"""Backbone features, computed once for each image and streamed from disk."""

import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from atag.console import say, track
from atag.errors import AtagError
from atag.files import staged
from atag.model.backbone import Backbone
from atag.model.images import Radiograph, read_radiograph

SHARD_IMAGES = 256


def _try_reading(path: Path, size: int) -> Radiograph | AtagError:
    try:
        return read_radiograph(path, size)
    except AtagError as error:
        return error


class FeatureCache:
    """Shards of features, keyed by each image's SHA-256 under the backbone's fingerprint.

    So nothing is ever reused for other images, weights or preprocessing.
    """

    def __init__(self, root: Path, backbone: Backbone) -> None:
        self.backbone = backbone
        self.folder = root / backbone.fingerprint()[:16]
        self.shape = backbone.shape
        self.frontal_scores: dict[str, float] = {}
        self._shards: dict[str, safe_open] = {}
        for path in sorted(self.folder.glob("*.safetensors")):
            self._open(path)

    def __getitem__(self, digest: str | None) -> NDArray[np.float16]:
        """[positions, channels], which are zero for a view that is missing."""
        if digest is None:
            return np.zeros(self.shape, np.float16)
        features: NDArray[np.float16] = self._shards[digest].get_tensor(digest)
        return features

    def fill(self, images: Mapping[str, Path]) -> list[AtagError]:
        """Compute what is missing, and return the faults of images that could not be read."""
        missing = [digest for digest in images if digest not in self._shards]
        if not missing:
            return []
        megabytes = len(missing) * self.shape[0] * self.shape[1] * 2 / 1e6
        say(f"Computing features of {len(missing):,} images: {megabytes:,.0f} MB in {self.folder}")
        shards = [missing[at : at + SHARD_IMAGES] for at in range(0, len(missing), SHARD_IMAGES)]
        size = self.backbone.config.image_size
        faults = []
        with ThreadPoolExecutor() as decoders:
            for shard in track(shards, "Features"):
                read = list(decoders.map(lambda digest: _try_reading(images[digest], size), shard))
                faults += [image for image in read if isinstance(image, AtagError)]
                self._add(
                    {d: i for d, i in zip(shard, read, strict=True) if isinstance(i, Radiograph)}
                )
        return faults

    def _add(self, images: dict[str, Radiograph]) -> None:
        if not images:
            return
        features = self.backbone.see(list(images.values())).numpy()
        scores = {digest: str(image.frontal_score) for digest, image in images.items()}
        path = self.folder / f"{uuid.uuid4().hex}.safetensors"
        with staged(path) as draft:
            save_file(dict(zip(images, features, strict=True)), draft, scores)
        self._open(path)

    def _open(self, path: Path) -> None:
        shard = safe_open(path, framework="numpy")
        for digest, score in shard.metadata().items():
            self._shards[digest] = shard
            self.frontal_scores[digest] = float(score)
