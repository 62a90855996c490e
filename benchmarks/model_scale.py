"""How long training takes to start at MIMIC-CXR's size, and its memory, with stand-in images.

    python benchmarks/model_scale.py [IMAGES]

Each image is a few distinct bytes, with a stand-in entry in the feature cache. The studies are the
demo's, repeated. So this measures the bookkeeping: digests, the cache's index, views and labels.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import save_file

from atag.caches import cached_digests
from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.snapshots import export_snapshot
from atag.model.backbone import Backbone
from atag.model.data.dataset import CachedStudies
from atag.model.data.feature_cache import SHARD_IMAGES, FeatureCache
from atag.model.presets import configure
from atag.model.training.build import build_model
from atag.snapshot import Snapshot
from atag.workspace import Workspace

MIMIC_IMAGES = 377_110
CONFIG = configure(settings={"backbone": {"name": "filters", "grid": 1}, "decoder.kind": "none"})


def stand_in(folder: Path, images: int) -> None:
    workspace = Workspace(folder)
    build("toy", write_dataset(folder / "toy", 100, seed=0), min_count=3, workspace=workspace)
    small = Snapshot.load(export_snapshot("toy", workspace=workspace))
    rows = np.arange(images // 2) % len(small.studies)
    views = [
        pl.struct(path=pl.format(f"{{}}-{view}", pl.int_range(pl.len())), view=pl.lit(view))
        for view in ("frontal", "lateral")
    ]
    studies = small.studies[rows].with_columns(images=pl.concat_list(views))
    paths = [folder / name for name in studies["images"].explode().struct["path"]]
    for path in paths:
        path.write_text(path.name)
    labels = {"abnormalities": small.abnormalities[rows], "attributes": small.attributes[rows]}
    replace(small, studies=studies, image_roots={"toy": str(folder)}, **labels).save(folder / "big")

    cache = FeatureCache(workspace.folder("features"), Backbone(CONFIG.backbone))
    cache.folder.mkdir()
    digests, chance = cached_digests(paths, cache.folder.parent), np.random.default_rng(0)
    for first in range(0, len(digests), SHARD_IMAGES):
        part = digests[first : first + SHARD_IMAGES]
        features = chance.normal(size=(len(part), *cache.shape)).astype(np.float16)
        shard = cache.folder / f"{first}.safetensors"
        save_file(dict(zip(part, features, strict=True)), shard, dict.fromkeys(part, "1.0"))


def main() -> None:
    images = int(sys.argv[1]) if sys.argv[1:] else MIMIC_IMAGES
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # its memory does not count
            apart.submit(stand_in, folder := Path(scratch), images).result()
        started, backbone = time.process_time(), Backbone(CONFIG.backbone)
        snapshot, splits = Snapshot.load(folder / "big"), ("train", "validation")
        studies = CachedStudies(snapshot, backbone, folder / "features", splits, training=True)
        build_model(CONFIG, studies, backbone)
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"A warm start with {images:,} images: {seconds:.0f} CPU seconds, "
        f"{peak.ru_maxrss / 2**20:.1f} GiB at most."
    )


if __name__ == "__main__":
    main()
