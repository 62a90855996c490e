"""Backbone features, computed once for each image and streamed from disk."""

import shutil
import time
import uuid
from collections.abc import Mapping
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch.utils.data import Dataset

from atag.errors import AtagError
from atag.images.placement import WHOLE, Placement
from atag.images.read import Radiograph, read_radiograph
from atag.io.atomic import atomic_path
from atag.model.backbone import Backbone, Pixels
from atag.model.data.loading import data_loader
from atag.model.processes import accelerator, log_rank0, track_rank0

SHARD_IMAGES = 256
READ_AT_ONCE = 32


class ImageNote(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What reading an image found out, beside its pixels."""

    frontal_score: float
    repairs: tuple[str, ...] = ()
    placement: Placement = WHOLE


_decode_note = msgspec.json.Decoder(ImageNote | float).decode  # format 1 kept only the score


class _Radiographs(Dataset[Radiograph | str]):
    """Each file's image, or why it cannot be read."""

    def __init__(self, paths: list[Path], size: int, repair: bool) -> None:
        self.paths, self.size, self.repair = paths, size, repair

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> Radiograph | str:
        try:
            return read_radiograph(self.paths[position], self.size, repair=self.repair)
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
        features: NDArray[np.float16] = self._shards[path].get_tensor(digest)
        return features

    def fill(self, images: Mapping[str, Path], *, shared: bool = False) -> list[str]:
        """Compute what is missing, and say why any image could not be read.

        If `shared`, each of torchrun's processes takes a part.
        """
        if missing := self._missing(images):
            self._announce(missing)
        if shared and (processes := accelerator()).num_processes > 1:
            share = list(images.items())[processes.process_index :: processes.num_processes]
            self._compute(self._missing(dict(share)))
            processes.wait_for_everyone()  # then each computes what it cannot see of the others'
        return self._compute(self._missing(images))

    def _missing(self, images: Mapping[str, Path]) -> dict[str, Path]:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._shards.keys()):
            self._open(path)
        return {digest: path for digest, path in images.items() if digest not in self.notes}

    def _announce(self, missing: Mapping[str, Path]) -> None:
        size = len(missing) * self.shape[0] * self.shape[1] * 2
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if size > (free := shutil.disk_usage(self.folder).free):
            raise AtagError(
                f"The features need {size / 1e6:,.0f} MB in {self.folder}, and {free / 1e6:,.0f} "
                "MB are free. Make room, or lower backbone.grid."
            )
        log_rank0(
            f"Computing features of {len(missing):,} images: {size / 1e6:,.0f} MB in {self.folder}"
        )

    def _compute(self, missing: Mapping[str, Path]) -> list[str]:
        if not missing:
            return []
        source, faults = self.source, []
        loader = data_loader(
            _Radiographs(list(missing.values()), source.image_size, source.repair),
            read_ahead=len(missing) > SHARD_IMAGES,
            batch_size=READ_AT_ONCE,
            collate_fn=list,
        )
        read = zip(missing, chain.from_iterable(loader), strict=True)
        shards, started = -(-len(missing) // SHARD_IMAGES), time.monotonic()
        for number in track_rank0(range(shards), "Features"):
            shard = dict(islice(read, SHARD_IMAGES))
            faults += [fault for fault in shard.values() if isinstance(fault, str)]
            self._add({d: image for d, image in shard.items() if isinstance(image, Radiograph)})
            if number == 0 and shards > 2:
                left = round((time.monotonic() - started) * (shards - 1))
                log_rank0(f"The rest will take about {timedelta(seconds=left)}.")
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
