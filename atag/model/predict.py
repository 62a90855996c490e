"""A run's answers on its test split, with those of the controls that need images."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from atag.console import track
from atag.errors import AtagError
from atag.metrics.controls import derangement
from atag.metrics.outputs import Classification, RunOutputs
from atag.model.data.dataset import CachedStudies
from atag.model.data.label_sets import relabelled
from atag.model.encoders.heads import Calibration
from atag.model.run import Run, RunManifest
from atag.snapshot import Snapshot, read_manifest
from atag.workspace import Workspace


def run_outputs(
    run: Path,
    snapshot: Path | None = None,
    images: Path | None = None,
    workspace: Workspace | None = None,
) -> RunOutputs:
    """`snapshot` and `images` say where those lie, if they have moved since training."""
    loaded = Run.load(run)
    model, manifest = loaded.model, loaded.manifest
    data = relabelled(_snapshot_of(manifest, snapshot), model.config)
    cache = (workspace or Workspace()).folder("features")
    studies = CachedStudies(
        data,
        model.backbone,
        cache,
        ("train", "test"),
        cohort=model.config.cohort,
        image_root=images,
    )
    texts = data.reports
    has_text = torch.tensor((texts != "").to_list())
    training, test = studies.rows("train", has_text), studies.rows("test")
    rows = test.numpy()

    batches = test.split(model.config.search.batch_size)
    readings = [model.predict(studies.features(batch)) for batch in track(batches, "Writing")]
    generated = [report for batch in readings for report in batch.reports]
    # Search treats each study alone, so swapping the images swaps the answers.
    swapped = derangement(len(test), model.config.seed)

    def classification(
        names: list[str],
        truth: NDArray[np.bool_],
        parts: list[NDArray[np.float32]],
        by: Calibration,
    ) -> Classification:
        probabilities = np.concatenate(parts)
        thresholds = np.full(len(names), by.threshold.item(), dtype=np.float32)
        return Classification(names, truth[rows], probabilities, probabilities[swapped], thresholds)

    ids = data.studies["id"]
    if data.studies["dataset"].n_unique() > 1:
        ids = data.studies["dataset"] + "/" + ids
    in_validation = (data.studies["split"] == "validation") & (texts != "")
    return RunOutputs(
        ids=ids.gather(rows).to_list(),
        references=texts.gather(rows).to_list(),
        generated=generated,
        shuffled=[generated[other] for other in swapped],
        nearest=texts.gather(_nearest(studies, test, training).numpy()).to_list(),
        labelled=data.studies["labelled"].gather(rows).to_numpy(),
        abnormalities=classification(
            data.graph.names,
            data.abnormalities,
            [batch.abnormalities for batch in readings],
            model.abnormality_calibration,
        ),
        attributes=classification(
            ["/".join(pair) for pair in data.graph.pairs],
            data.attributes,
            [batch.attributes for batch in readings],
            model.attribute_calibration,
        ),
        training_references=texts.gather(training.numpy()).to_list(),
        validation_references=texts.filter(in_validation).to_list(),
        settings={
            "weights": manifest.files["weights.safetensors"][:12],
            "snapshot": manifest.snapshot_hash[:12],
            "beams": str(model.config.search.beams),
        },
        graph=data.graph,
        lexicon=model.lexicon,
        present=data.studies["present"].gather(rows).to_list(),
        planned=np.concatenate([batch.planned for batch in readings]) if model.plans else None,
    )


def _snapshot_of(manifest: RunManifest, folder: Path | None) -> Snapshot:
    folder = folder or Path(manifest.snapshot)
    if not folder.is_dir() or read_manifest(folder).content_hash != manifest.snapshot_hash:
        raise AtagError(
            f"The run was trained on the snapshot {manifest.snapshot_hash[:12]}, which is not at "
            f"{folder}. Name its folder with --snapshot."
        )
    return Snapshot.load(folder)


def _nearest(studies: CachedStudies, queries: Tensor, candidates: Tensor) -> Tensor:
    """For each query, the candidate with the least angle between their mean features."""

    def pooled(rows: Tensor) -> Tensor:
        means = [studies.features(batch).float().mean(2) for batch in rows.split(64)]
        return functional.normalize(torch.cat(means).flatten(1))

    asked = pooled(queries)
    parts = [(asked @ pooled(part).T).max(1) for part in candidates.split(4096)]
    best_part = torch.stack([part.values for part in parts]).argmax(0, keepdim=True)
    within = torch.stack([part.indices for part in parts]).gather(0, best_part)
    return candidates[(4096 * best_part + within)[0]]
