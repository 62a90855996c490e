"""Backbone features, computed once for each image and streamed from disk."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from atag.caches import mark_used
from atag.errors import AtagError
from atag.images.placement import WHOLE, Placement
from atag.images.read import Radiograph, read_radiograph
from atag.io.atomic import atomic_path
from atag.model.backbone import Backbone, Pixels
from atag.model.processes import accelerator, log_rank0, track_rank0

SHARD_IMAGES = 256
MAX_READERS = 16
_GREYS = np.linspace(0, 1, 256, dtype=np.float16)  # pixels are stored in 8 bits


class ImageNote(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What reading an image found out, beside its pixels."""

    frontal_score: float
    repairs: tuple[str, ...] = ()
    placement: Placement = WHOLE


_decode_note = msgspec.json.Decoder(ImageNote | float).decode  # format 1 kept only the score


def _try_reading(path: Path, source: Backbone | Pixels) -> Radiograph | str:
    try:
        return read_radiograph(path, source.image_size, repair=source.repair)
    except AtagError as error:
        return str(error)


class FeatureCache:
    """Shards of features, keyed by each image's SHA-256 under the backbone's fingerprint.

    So nothing is ever reused for other images, weights or preprocessing.
    """

    def __init__(self, root: Path, source: Backbone | Pixels) -> None:
        self.source, self.shape = source, source.shape
        self.folder = root / source.fingerprint()[:16]
        self.notes: dict[str, ImageNote] = {}
        self._shard_of: dict[str, Path] = {}
        self._shards: dict[Path, safe_open] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A DataLoader's worker opens the shards for itself."""
        return vars(self) | {"_shards": {}}

    def __getitem__(self, digest: str | None) -> NDArray[np.float16]:
        """[positions, channels], which are zero for a view that is missing."""
        if digest is None:
            return np.zeros(self.shape, np.float16)
        if (path := self._shard_of[digest]) not in self._shards:
            self._shards[path] = safe_open(path, framework="numpy")
        stored = self._shards[path].get_tensor(digest)
        features: NDArray[np.float16] = _GREYS[stored] if stored.dtype == np.uint8 else stored
        return features

    def fill(
        self, images: Mapping[str, Path], *, shared: bool = False, reserved: int = 0
    ) -> list[str]:
        """Compute what is missing, and say why any image could not be read.

        If `shared`, each of torchrun's processes takes a part. `reserved` bytes must stay free.
        """
        if (missing := self._missing(images)) or reserved:
            self._announce(len(missing), reserved)
        mark_used(self.folder, self.source.description)
        if shared and (processes := accelerator()).num_processes > 1:
            share = list(images.items())[processes.process_index :: processes.num_processes]
            self._compute(self._missing(dict(share)))
            processes.wait_for_everyone()  # then each computes what it cannot see of the others'
        return self._compute(self._missing(images))

    def _missing(self, images: Mapping[str, Path]) -> dict[str, Path]:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._shards.keys()):
            self._open(path)
        return {digest: path for digest, path in images.items() if digest not in self.notes}

    def _announce(self, images: int, reserved: int) -> None:
        size = images * self.source.image_bytes
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if size + reserved > (free := shutil.disk_usage(self.folder).free):
            remedy = "backbone.image_size and backbone.grid" if reserved else "backbone.grid"
            raise AtagError(
                f"The caches need {(size + reserved) / 1e6:,.0f} MB in {self.folder.parent}, and "
                f"{free / 1e6:,.0f} MB are free. Make room (see `atag cache`), or lower {remedy}."
            )
        if images:
            log_rank0(
                f"Computing features of {images:,} images: {size / 1e6:,.0f} MB in {self.folder}"
            )
        if reserved:
            log_rank0(
                f"Tuned features will take {reserved / 1e6:,.0f} MB more, until the run ends."
            )

    def _compute(self, missing: Mapping[str, Path]) -> list[str]:
        paths, digests, faults = list(missing.values()), list(missing), []
        starts, started = range(0, len(paths), SHARD_IMAGES), time.monotonic()
        readers = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_READERS))

        def start_reading(first: int) -> Iterator[Radiograph | str]:
            return readers.map(_try_reading, paths[first:][:SHARD_IMAGES], repeat(self.source))

        try:
            coming = start_reading(0)
            for first in track_rank0(starts, "Features"):
                shard = dict(zip(digests[first : first + SHARD_IMAGES], coming, strict=True))
                coming = start_reading(first + SHARD_IMAGES)
                faults += [fault for fault in shard.values() if isinstance(fault, str)]
                self._add({d: image for d, image in shard.items() if isinstance(image, Radiograph)})
                if first == 0 and len(starts) > 2:
                    left = round((time.monotonic() - started) * (len(starts) - 1))
                    log_rank0(f"The rest will take about {timedelta(seconds=left)}.")
        finally:
            readers.shutdown(cancel_futures=True)
        return faults

    def _add(self, images: dict[str, Radiograph]) -> None:
        if not images:
            return
        features = self.source.extract_features(list(images.values())).numpy()
        notes = {
            digest: msgspec.json.encode(ImageNote(i.frontal_score, i.repairs, i.placement)).decode()
            for digest, i in images.items()
        }
        path = self.folder / f"{uuid.uuid4().hex}.safetensors"
        with atomic_path(path) as draft:
            save_file(dict(zip(images, features, strict=True)), draft, notes)
        self._open(path)

    def _open(self, path: Path) -> None:
        try:
            shard = safe_open(path, framework="numpy")
            written = shard.metadata()
            notes = {digest: _decode_note(written[digest]) for digest in shard.offset_keys()}
        except (SafetensorError, KeyError, TypeError, msgspec.DecodeError):
            path.unlink(missing_ok=True)  # damaged, so its images are computed again
            return
        self._shards[path] = shard
        self._shard_of |= dict.fromkeys(notes, path)
        self.notes |= {d: ImageNote(n) if isinstance(n, float) else n for d, n in notes.items()}
