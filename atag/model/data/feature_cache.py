"""Backbone features, computed once for each image and streamed from disk."""

import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from atag.errors import AtagError
from atag.images.read import Radiograph, read_radiograph
from atag.io.atomic import atomic_path
from atag.model.backbone import Backbone, Pixels
from atag.model.device import accelerator, format_duration, log_rank0, track_once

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

    def __init__(self, root: Path, backbone: Backbone | Pixels) -> None:
        self.backbone = backbone
        self.folder = root / backbone.fingerprint()[:16]
        self.shape = backbone.shape
        self.frontal_scores: dict[str, float] = {}
        self._shards: dict[str, safe_open] = {}
        self._opened: set[Path] = set()

    def __getitem__(self, digest: str | None) -> NDArray[np.float16]:
        """[positions, channels], which are zero for a view that is missing."""
        if digest is None:
            return np.zeros(self.shape, np.float16)
        features: NDArray[np.float16] = self._shards[digest].get_tensor(digest)
        return features

    def fill(self, images: Mapping[str, Path]) -> list[AtagError]:
        """Compute what is missing, and return the faults of images that could not be read."""
        device = accelerator()
        if missing := self._missing(images):
            self._announce(missing)
        if device.num_processes > 1:  # each takes a share, then what it cannot see of the others'
            share = list(images.items())[device.process_index :: device.num_processes]
            self._compute(self._missing(dict(share)))
            device.wait_for_everyone()
        return self._compute(self._missing(images))

    def _missing(self, images: Mapping[str, Path]) -> dict[str, Path]:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._opened):
            self._open(path)
        return {digest: path for digest, path in images.items() if digest not in self._shards}

    def _announce(self, missing: Mapping[str, Path]) -> None:
        size = len(missing) * self.shape[0] * self.shape[1] * 2
        self.folder.mkdir(parents=True, exist_ok=True)
        if size > (free := shutil.disk_usage(self.folder).free):
            raise AtagError(
                f"The features need {size / 1e6:,.0f} MB in {self.folder}, and {free / 1e6:,.0f} "
                "MB are free. Make room, or lower backbone.grid."
            )
        log_rank0(
            f"Computing features of {len(missing):,} images: {size / 1e6:,.0f} MB in {self.folder}"
        )

    def _compute(self, missing: Mapping[str, Path]) -> list[AtagError]:
        digests, size, faults = list(missing), self.backbone.image_size, []
        shards = [digests[at : at + SHARD_IMAGES] for at in range(0, len(digests), SHARD_IMAGES)]
        started = time.monotonic()
        with ThreadPoolExecutor() as decoders:

            def start_reading(number: int) -> Iterator[Radiograph | AtagError]:
                paths = [missing[digest] for shard in shards[number:][:1] for digest in shard]
                return decoders.map(lambda path: _try_reading(path, size), paths)

            coming = start_reading(0)
            for number, shard in enumerate(track_once(shards, "Features")):
                read, coming = list(coming), start_reading(number + 1)
                faults += [image for image in read if isinstance(image, AtagError)]
                self._add(
                    {d: i for d, i in zip(shard, read, strict=True) if isinstance(i, Radiograph)}
                )
                if number == 0 and len(shards) > 2:
                    left = (time.monotonic() - started) * (len(shards) - 1)
                    log_rank0(f"The rest will take {format_duration(left)}.")
        return faults

    def _add(self, images: dict[str, Radiograph]) -> None:
        if not images:
            return
        features = self.backbone.extract_features(list(images.values())).numpy()
        scores = {digest: str(image.frontal_score) for digest, image in images.items()}
        path = self.folder / f"{uuid.uuid4().hex}.safetensors"
        with atomic_path(path) as draft:
            save_file(dict(zip(images, features, strict=True)), draft, scores)
        self._open(path)

    def _open(self, path: Path) -> None:
        try:
            shard = safe_open(path, framework="numpy")
            scores = {digest: float(shard.metadata()[digest]) for digest in shard.offset_keys()}
        except (SafetensorError, KeyError, TypeError, ValueError):
            path.unlink(missing_ok=True)  # damaged, so its images are computed again
            return
        self._opened.add(path)
        self._shards |= dict.fromkeys(scores, shard)
        self.frontal_scores |= scores
