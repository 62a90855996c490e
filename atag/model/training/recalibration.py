"""A copy of a run, with probabilities and thresholds that fit a user's own labelled studies."""

from pathlib import Path

import polars as pl
import torch
from msgspec.structs import replace

from atag.errors import AtagError
from atag.io.atomic import atomic_path, refuse_existing
from atag.model.card import model_card
from atag.model.data.dataset import CachedStudies
from atag.model.data.images import ImageRoots, training_digests
from atag.model.data.label_sets import require_shared_labels
from atag.model.data.labels import Labels
from atag.model.processes import log_rank0
from atag.model.run import Run
from atag.model.run_location import remember_run
from atag.model.training.calibration import calibrate
from atag.snapshot import Snapshot, is_snapshot
from atag.workspace import Workspace

MIN_STUDIES = 20


def recalibrate(
    run: Run, folder: Path, out: Path, images: ImageRoots, workspace: Workspace
) -> None:
    """`folder` is a snapshot labelled by the run's graph. Its test split is left for evaluation."""
    refuse_existing(out)
    model, snapshot, cache_root = run.model, Snapshot.load(folder), workspace.folder("features")
    if snapshot.graph.names != model.graph.names:
        raise AtagError(f"{folder} is not labelled by the run's graph. Export it by that graph.")
    require_shared_labels(snapshot, model.graph)
    studies = CachedStudies(
        snapshot, model.backbone, cache_root, ("train", "validation"), image_root=images
    )
    labels = Labels(studies, replace(model.config.encoder, calibrated_on=()))
    labels.calibrated_on = tuple(labels.dataset_names)
    rows = _unseen_rows(run, studies, cache_root)
    if len(rows) < MIN_STUDIES or not labels.abnormalities[rows].any():
        raise AtagError(
            f"Calibration needs {MIN_STUDIES} labelled studies with images, some of them abnormal, "
            f"that are outside the test split and new to the run. There are {len(rows)}, "
            f"of which {labels.abnormalities[rows].any(1).sum()} are abnormal."
        )
    held_out = calibrate(model, studies, labels, [(model, rows)])
    manifest = replace(run.manifest, calibrated_on=labels.calibrated_on)
    remember_run(out, folder, snapshot, workspace)
    with atomic_path(out, private=False) as draft:
        draft.mkdir()
        Run(manifest, model).save(draft, model_card(model, manifest, held_out), moves_to=out)
    log_rank0(f"Calibrated on {len(rows):,} studies of {', '.join(labels.calibrated_on)}.")


def _unseen_rows(run: Run, studies: CachedStudies, cache_root: Path) -> torch.Tensor:
    """What the run learned from is told by its dataset's name, and by the images' digests."""
    own, table = Path(run.manifest.snapshot), studies.snapshot.studies
    seen = training_digests(Snapshot.load(own), cache_root) if is_snapshot(own) else set()
    learned = pl.col("dataset").is_in(list(run.manifest.datasets)) & (pl.col("split") == "train")
    usable = pl.col("labelled") & ~learned
    rows = [
        row
        for row in table.select(usable).to_series().arg_true().to_list()
        if (digests := {image.digest for image in studies.views(row) if image})
        and digests.isdisjoint(seen)
    ]
    return torch.tensor(rows, dtype=torch.long)
