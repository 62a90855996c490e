"""What training and generating cost, against a backbone pass measured beside them.

    python benchmarks/model_cost.py IU_FOLDER RADLEX_FILE NEW_FOLDER

A backbone pass is DenseNet-121 over every image at 256 pixels, decoding included. It is timed on
a sample, before and after training, and scaled up. The run stays in NEW_FOLDER.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

from atag.images.read import read_radiograph
from atag.model.generate import ReportWriter
from atag.model.study_files import StudyFiles
from atag.snapshot import Snapshot

SAMPLE = 256


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(program: str, *arguments: object) -> tuple[float, float]:
    """Wall seconds and peak GiB."""
    started = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name(program), *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


@torch.no_grad()
def backbone_pass(images: list[Path]) -> float:
    """In the faster of torch's memory layouts, so that the yardstick is not padded."""
    model = timm.create_model("densenet121.ra_in1k", pretrained=True).eval()
    model = model.to(memory_format=torch.channels_last)

    def extract_features(paths: list[Path]) -> None:
        for start in range(0, len(paths), 8):
            batch = [Image.open(p).convert("RGB").resize((256, 256)) for p in paths[start:][:8]]
            model.forward_features(torch.from_numpy(np.stack(batch)).permute(0, 3, 1, 2) / 255)

    extract_features(images[:8])
    return seconds(partial(extract_features, images[:SAMPLE])) * len(images) / SAMPLE


def generation(run: Path, snapshot: Snapshot) -> None:
    writer, root = ReportWriter(run), Path(snapshot.image_roots["iu"])
    test = snapshot.studies.filter(split="test")["images"].to_list()
    studies = [
        StudyFiles.of([root / i["path"] for i in images]) for images in test if len(images) == 2
    ]
    size = writer.model.backbone.image_size

    def backbone(batch: list[StudyFiles]) -> None:
        writer.model.backbone.extract_features(
            [read_radiograph(p, size) for s in batch for p, _ in s.images]
        )

    def whole(batch: list[StudyFiles]) -> None:
        list(writer.write_all(batch))

    whole(studies[:2])
    for at_once, rounds in ((1, 40), (64, 5)):
        batches = [studies[n * at_once :][:at_once] for n in range(rounds)]
        times = [(seconds(partial(whole, b)), seconds(partial(backbone, b))) for b in batches]
        ours, floor = (statistics.fmean(column) / at_once for column in zip(*times, strict=True))
        print(
            f"Generating, {at_once} at a time: {ours * 1000:.0f} ms a study, "
            f"{ours / floor:.2f} times its backbone's {floor * 1000:.0f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("iu", "radlex", "folder"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    os.environ["ATAG_HOME"] = str(workspace := given.folder / "workspace")
    images, run = sorted((given.iu / "images").iterdir()), given.folder / "run"

    command("atag-kg", "build", "--dataset", "iu", "--source", given.iu, "--radlex", given.radlex)
    before = backbone_pass(images)
    training, memory = command("atag", "train", "--graph", "iu", "--out", run)
    one_pass = (before + backbone_pass(images)) / 2
    print(f"One backbone pass over {len(images):,} images: {one_pass:.0f} s")
    print(f"Training: {training:.0f} s, {training / one_pass:.2f} passes, {memory:.2f} GiB")
    generation(run, Snapshot.load(next((workspace / "snapshots").iterdir())))


if __name__ == "__main__":
    main()
