"""What the graph's edges add: the classifier with them, with none, and with as many at random.

    python benchmarks/model_edges.py SNAPSHOT [KEY=VALUE ...]

Each is trained with three seeds, and scored on the test split. Edges act twice, in graph attention
and in passing logits, so the scores are also given without the second.
"""

import sys
import tempfile
from pathlib import Path

import torch

from atag.metrics.classification import roc_auc
from atag.model.data.dataset import CachedStudies
from atag.model.run import Run
from atag.snapshot import Snapshot
from atag.training import train
from atag.workspace import Workspace

CLASSIFIER_ONLY = {"decoder.kind": "none", "encoder.labels": "abnormalities", "encoder.folds": 0}


def macro_area(model, studies):
    rows, snapshot = studies.rows("test"), studies.snapshot
    found = torch.cat([model.classify(studies.features(r)).abnormalities for r in rows.split(64)])
    truth, known = snapshot.abnormalities[rows.numpy()], snapshot.known[rows.numpy()]
    return roc_auc(truth, found.cpu().numpy(), known).macro


def main(folder, *changes):
    studies = None
    for seed in range(3):
        for edges in ("graph", "none", "random"):
            settings = [CLASSIFIER_ONLY, {"seed": seed, "encoder.edges": edges}, *changes]
            with tempfile.TemporaryDirectory() as scratch:
                run = train(snapshot=folder, out=Path(scratch, "run"), settings=settings)
                model = Run.load(run).model
            studies = studies or CachedStudies(
                Snapshot.load(folder), model.backbone, Workspace().folder("features"), ["test"]
            )
            whole, model.propagation = macro_area(model, studies), None
            alone = macro_area(model, studies)
            print(f"Seed {seed}, {edges}: {whole:.4f}, by attention alone {alone:.4f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
