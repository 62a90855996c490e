"""Proves the CUDA path, and gives the throughput and memory of the literal model and of ours.

    python benchmarks/gpu.py [--size small] [--steps 10]

It needs no DGL or download: the data is synthetic and the weights are random.
First the default model is trained, interrupted, resumed and run, with and without fine-tuning.
Then `trans-atag` is timed on cached features, at both of the paper's graph sizes. Without a GPU it
runs on the CPU, says so, and gives no memory.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import timm
import torch
from model_forms import PAPER_GRAPHS, LiteralEncoder, LoopAttention, paper_graph
from PIL import Image
from safetensors.torch import save_file

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.evaluation import evaluate
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.data.dataset import CachedStudies
from atag.model.generate import ReportWriter
from atag.model.presets import SIZES, configure
from atag.model.processes import accelerator
from atag.model.training.build import build_model
from atag.model.training.checkpoint import Checkpoint
from atag.snapshot import STUDY_COLUMNS, Snapshot
from atag.training import train
from atag.types import SPLITS
from atag.workspace import Workspace

STUDIES, WORDS, TOKENS = 96, 1000, 60
MIMIC_STUDIES, MIMIC_EPOCHS = 222_705, 32


def synthetic_snapshot(graph, folder):
    chance = np.random.default_rng(0)
    words = ["".join(chance.choice(list("bcdfghjklm"), 6)) for _ in range(WORDS)]

    def study(number):
        images = [{"path": f"{number}-{view}.png", "view": view} for view in ("frontal", "lateral")]
        for image in images:
            Image.fromarray(chance.integers(256, size=(64, 64), dtype=np.uint8)).save(
                folder / image["path"]
            )
        sentences = [" ".join(chance.choice(words, 9)) + "." for _ in range(TOKENS // 10)]
        return {
            **dict.fromkeys(("dataset", "id", "patient"), "synthetic"),
            "split": SPLITS[max(0, number % 8 - 5)],
            "findings": " ".join(sentences[:-1]),
            "impression": sentences[-1],
            "labelled": True,
            "normal": False,
            "images": images,
            "partial": False,
            **{name: [] for name in ("present", "unknown", "in_text", "observations", "boxes")},
        }

    studies = pl.DataFrame([study(number) for number in range(STUDIES)], STUDY_COLUMNS)
    labels = (chance.random((STUDIES, len(nodes))) < 0.1 for nodes in (graph.names, graph.pairs))
    return Snapshot(graph, Lexicon.builtin(), studies, *labels, {"synthetic": str(folder)})


def measure(work, studies, steps):
    """Studies a second, and the GPU's peak GiB."""
    on_gpu = torch.cuda.is_available()
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    work()
    wait()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    for _ in range(steps):
        work()
    wait()
    rate = studies * steps / (time.perf_counter() - started)
    return rate, f"{torch.cuda.max_memory_allocated() / 2**30:.1f}" if on_gpu else "-"


def training_step(phase, rows):
    optimizer = torch.optim.AdamW(phase.parameters(), lr=0.0)

    def step():
        with accelerator().autocast():
            loss = phase.train()(rows)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def run(config, studies, backbone, literal, steps):
    model, (encoding, decoding) = build_model(config, studies, backbone)
    if literal:
        model.encoder = encoding.encoder = LiteralEncoder(model.encoder).to(model.device)
        for layer in model.writer.decoder.stack:
            layer.attention = LoopAttention(layer.attention)
    rows = encoding.training_rows[: config.decoder_schedule.batch_size]
    results = [measure(training_step(p, rows), len(rows), steps) for p in (encoding, decoding)]
    features = studies.features(rows)
    return [*results, measure(lambda: model.eval().predict(features), len(rows), 1)]


def prove(folder):
    """The whole job on the demo's studies."""
    workspace = Workspace(folder / "workspace")
    build("toy", write_dataset(folder / "toy", 200, seed=0), min_count=3, workspace=workspace)
    save_file(timm.create_model("test_resnet").state_dict(), weights := folder / "own.safetensors")
    backbones = {
        "frozen": {"name": "filters", "image_size": 128},
        "tuned": {"name": "test_resnet", "weights": weights, "image_size": 64, "fine_tune": "last"},
    }
    save = Checkpoint.save

    def save_and_stop(checkpoint):
        save(checkpoint)
        raise KeyboardInterrupt

    for name, backbone in backbones.items():
        settings = {"backbone": backbone, "decoder_schedule.epochs": 2}
        job = partial(train, "toy", out=folder / name, settings=settings, workspace=workspace)
        with mock.patch.object(Checkpoint, "save", save_and_stop), suppress(KeyboardInterrupt):
            job()
        writer = ReportWriter(job(), force=True)
        assert writer.write(min(folder.glob("toy/images/*-frontal.png"))).report
        card = evaluate(folder / name, workspace=workspace, controls=False, resamples=0)
        area = card["classification.abnormalities.roc_auc.macro"]
        print(f"Trained, resumed and run on {writer.model.device}, {name}: ROC-AUC {area:.2f}")
        assert name == "tuned" or area > 0.8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="paper")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--graph", choices=PAPER_GRAPHS, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        prove(Path(scratch))
    settings = [
        "backbone={name='filters', image_size=64, fine_tune='none'}",
        "decoder.min_word_count=1",
    ]
    config = configure(
        "trans-atag", None, [*settings, f"decoder.max_tokens={TOKENS}"], options.size
    )
    device = (
        torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU: there is no GPU"
    )
    print(f"Synthetic data and random weights, {options.size} size, on {device}.")
    print("Studies a second, and peak GiB.\n")
    print(
        "| Graph | Form | Encoder training | Decoder training | Generation |\n|---|---|---|---|---|"
    )
    for name in options.graph or PAPER_GRAPHS:
        with tempfile.TemporaryDirectory() as scratch:
            backbone = Backbone(config.backbone).to(accelerator().device)
            snapshot = synthetic_snapshot(paper_graph(name), Path(scratch))
            studies = CachedStudies(snapshot, backbone, Path(scratch), SPLITS)
            for form in ("literal", "tuned"):
                try:
                    results = run(config, studies, backbone, form == "literal", options.steps)
                except torch.OutOfMemoryError:
                    print(f"| {name} | {form} | out of memory | | |")
                    continue
                print(
                    f"| {name} | {form} |", *(f"{rate:,.1f} ({peak}) |" for rate, peak in results)
                )
                if (name, form) == ("MIMIC", "tuned"):
                    hours = (
                        sum(MIMIC_STUDIES * MIMIC_EPOCHS / rate for rate, _ in results[:2]) / 3600
                    )
                    print(f"\nESTIMATE for MIMIC-CXR, on cached features: {hours:,.0f} hours.")


if __name__ == "__main__":
    main()
