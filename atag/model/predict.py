"""A run's answers on one split of some datasets, with those of the controls that need images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from atag.certainty import Wording
from atag.console import track
from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.metrics.controls import derangement
from atag.metrics.measure import Flags, Indices
from atag.metrics.outputs import BoxedFinding, Classification, RunOutputs
from atag.metrics.pointing import best_fixed_point
from atag.model.data.dataset import CachedStudies
from atag.model.data.images import training_digests
from atag.model.data.label_sets import relabelled, require_shared_labels
from atag.model.decoders.outputs import Predictions
from atag.model.reporter import Reporter
from atag.model.run import Run, RunManifest
from atag.snapshot import Snapshot, read_manifest
from atag.types import SPLITS
from atag.workspace import Workspace, WorkspaceLike


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which studies a run is scored on, and on which of its texts."""

    datasets: Sequence[str] = ()
    """By default all of the snapshot's."""
    split: str = "test"
    """Or `all`, for a dataset that the run did not learn from."""
    section: str = "both"
    wording: Wording = "plain"
    nearest: bool = True
    """Whether to find each study's nearest training study, which needs all their features."""


def run_outputs(
    run: Path,
    snapshot: Path | None = None,
    images: Path | None = None,
    workspace: WorkspaceLike = None,
    selection: Selection | None = None,
    device: str | None = None,
) -> RunOutputs:
    """`snapshot` is the run's own if that has moved, or any that holds the selected datasets."""
    loaded, chosen = Run.load(run, device), selection or Selection()
    model, cache = loaded.model, Workspace(workspace).folder("features")
    data, own = _snapshots(loaded, snapshot, chosen)
    cached = partial(
        CachedStudies, backbone=model.backbone, cache_root=cache, cohort=model.config.cohort
    )

    splits = SPLITS if chosen.split == "all" else [chosen.split]
    studies = cached(_only(data, chosen.datasets), splits=splits, image_root=images)
    rows = torch.cat([studies.rows(split) for split in splits]).sort().values
    if own and own is not data:
        _refuse_seen_images(studies, rows, own, cache)
    table, references = data.studies[rows.numpy()], _texts(data, chosen.section)[rows.numpy()]
    scored, drafts = _predictions(model, studies, rows, chosen.wording)
    generated = [text for batch in scored for text in _written(batch, chosen.section)]
    # Search treats each study alone, so swapping the images swaps the answers.
    datasets = [np.flatnonzero(table["dataset"] == name) for name in table["dataset"].unique()]
    swapped = _swaps(datasets, model.config.seed)

    def corpus(split: str) -> list[str]:
        """A control must not be chosen on the studies that it is scored on."""
        if own is None or (own is data and split == chosen.split == "validation"):
            return []
        texts = _texts(own, chosen.section)
        return texts.filter((own.studies["split"] == split) & (texts != "")).to_list()

    nearest = None
    if own and chosen.nearest and corpus("train") and any(references) and any(generated):
        texts = _texts(own, chosen.section)
        written = _only(own, own.studies["dataset"].filter(texts != "").unique().to_list())
        training = cached(written, splits=["train"], image_root=images if own is data else None)
        candidates = training.rows("train", torch.tensor((texts != "").to_list()))
        nearest = texts[_nearest(_pooled(studies, rows), training, candidates).numpy()].to_list()

    def classification(
        kind: str, names: Callable[[Graph], list[str]], known: Flags
    ) -> Classification:
        truth, known = (
            _columns(matrix[rows.numpy()], names(data.graph), names(model.graph))
            for matrix in (getattr(data, kind), known)
        )
        for part in datasets:  # a label that is known only where present would make any guess true
            known[part] &= (known & ~truth)[part].any(axis=0)
        guesses = np.concatenate([getattr(batch, kind) for batch in scored])
        by = model.attribute_calibration if kind == "attributes" else model.abnormality_calibration
        thresholds = np.full(truth.shape[1], by.threshold.item(), dtype=np.float32)
        return Classification(
            names(model.graph), truth, guesses, guesses[swapped], thresholds, known
        )

    ids = (table["dataset"] + "/" + table["id"] if len(datasets) > 1 else table["id"]).to_list()
    return RunOutputs(
        ids=ids,
        references=references.to_list(),
        generated=generated,
        shuffled=[generated[other] for other in swapped],
        nearest=nearest,
        labelled=table["labelled"].to_numpy(),
        abnormalities=classification("abnormalities", lambda graph: graph.names, data.known),
        attributes=classification(
            "attributes", lambda graph: list(map("/".join, graph.pairs)), _described(data)
        ),
        training_references=corpus("train"),
        validation_references=corpus("validation"),
        settings={
            "weights": loaded.manifest.files["weights.safetensors"][:12],
            "snapshot": loaded.manifest.snapshot_hash[:12],
            **({} if own is data else {"studies": data.content_hash[:12]}),
            "dataset": ",".join(table["dataset"].unique(maintain_order=True)),
            "split": chosen.split,
            "wording": chosen.wording,
            "beams": str(model.config.search.beams),
        },
        graph=model.graph,
        lexicon=model.lexicon,
        present=table["present"].to_list(),
        planned=_planned(scored, chosen.section),
        datasets=table["dataset"].to_list(),
        drafts=[text for batch in drafts for text in batch.reports],
        certainties=[study for batch in drafts for study in batch.certainties],
        boxes=list(
            _boxed(data, studies, dict(zip(rows.tolist(), ids, strict=True)), scored, model)
        ),
    )


def own_snapshot(manifest: RunManifest, given: Path | None) -> Path | None:
    """The folder of the snapshot that a run was trained on, if it is at hand."""
    for folder in filter(None, (given, Path(manifest.snapshot))):
        if folder.is_dir() and read_manifest(folder).content_hash == manifest.snapshot_hash:
            return folder
    return None


def _snapshots(run: Run, given: Path | None, chosen: Selection) -> tuple[Snapshot, Snapshot | None]:
    """The snapshot to score on, and the one that the run learnt from, which may be the same."""
    own = own_snapshot(run.manifest, given)
    if not (folder := given if given and chosen.datasets else own) or (given and folder != given):
        raise AtagError(
            f"The run was trained on the snapshot {run.manifest.snapshot_hash[:12]}, which is not "
            f"at {given or run.manifest.snapshot}. Name its folder with --snapshot, or another "
            "dataset with --dataset."
        )
    data = relabelled(Snapshot.load(folder), run.model.config)
    if folder != own:
        recalibrated = set(run.manifest.calibrated_on) - run.manifest.datasets.keys()
        if chosen.split != "test" and not recalibrated.isdisjoint(chosen.datasets):
            raise AtagError(
                "The run was calibrated on some of these studies. Choose the split test."
            )
        if not (data.reports != "").any():
            require_shared_labels(data, run.model.graph)
        return data, Snapshot.load(own) if own else None
    if chosen.split == "all":
        raise AtagError("The run learnt from some of these studies. Choose the split test.")
    return data, data


def _only(snapshot: Snapshot, datasets: Sequence[str]) -> Snapshot:
    """The same rows, in which other datasets' studies have no images."""
    has = snapshot.studies["dataset"].unique(maintain_order=True).to_list()
    if unknown := [name for name in datasets if name not in has]:
        raise AtagError(f"The snapshot has no dataset {unknown[0]!r}, only {', '.join(has)}.")
    wanted, images = pl.col("dataset").is_in(datasets or has), pl.col("images")
    kept = pl.when(wanted).then(images).otherwise(images.list.head(0))
    return replace(snapshot, studies=snapshot.studies.with_columns(kept))


def _texts(snapshot: Snapshot, section: str) -> pl.Series:
    return snapshot.reports if section == "both" else snapshot.studies[section]


def _written(batch: Predictions, section: str) -> list[str]:
    if section == "both":
        return batch.reports
    return batch.section("findings" if section == "findings" else "impression")


def _planned(batches: Sequence[Predictions], section: str) -> Flags | None:
    """The Impression need not repeat every finding, so only whole reports are checked."""
    plans = [batch.planned for batch in batches if batch.planned is not None]
    return np.concatenate(plans) if plans and section == "both" else None


def _predictions(
    model: Reporter, studies: CachedStudies, rows: Tensor, wording: Wording
) -> tuple[list[Predictions], list[Predictions]]:
    """In the wording that is scored, and in the default one if the run has text in both."""
    once = wording == "calibrated" or model.config.decoder.kind == "none"
    scored, drafts = [], []
    for batch in track(rows.split(model.config.search.batch_size), "Writing"):
        seen = model.classify(studies.features(batch))
        scored.append(model.describe(seen, 1, wording))
        drafts.append(scored[-1] if once else model.describe(seen))
    return scored, drafts


def _boxed(
    data: Snapshot,
    studies: CachedStudies,
    ids: Mapping[int, str],
    batches: Sequence[Predictions],
    model: Reporter,
) -> Iterator[BoxedFinding]:
    """Each finding that has a box on an image that was read. `ids` are by the snapshot's row."""
    peaks = np.concatenate([batch.peaks for batch in batches if batch.peaks is not None])
    place = {row: at for at, row in enumerate(ids)}
    corners = ["left", "top", "right", "bottom"]
    learnt_from = (data.studies["split"] == "train").arg_true().to_list()
    for (column,), boxes in data.boxes.group_by("column", maintain_order=True):
        if (name := data.graph.names[column]) not in model.graph.names:
            continue
        fixed = best_fixed_point(boxes.filter(pl.col("row").is_in(learnt_from))[corners].rows())
        scored = boxes.filter(pl.col("row").is_in(list(ids)))
        for (row, path), drawn in scored.group_by("row", "image", maintain_order=True):
            for view, image in enumerate(studies.views(row)):
                if image and image.name == path:
                    x, y = peaks[place[row], view, model.graph.names.index(name)].tolist()
                    peak = studies.cache.notes[image.digest].placement.to_given(x, y)
                    yield BoxedFinding(ids[row], name, drawn[corners].rows(), peak, fixed)


def _refuse_seen_images(studies: CachedStudies, rows: Tensor, own: Snapshot, cache: Path) -> None:
    seen = training_digests(own, cache)
    for image in (image for row in rows.tolist() for image in studies.views(row) if image):
        if image.digest in seen:
            raise AtagError(
                f"The run was trained on {image.path}, so its scores would be inflated. Score it "
                "on a dataset and split without its training images."
            )


def _swaps(datasets: Sequence[Indices], seed: int) -> Indices:
    """Within each dataset, since telling hospitals apart is no skill."""
    swapped = np.arange(sum(map(len, datasets)))
    for rows in datasets:
        swapped[rows] = rows[derangement(len(rows), seed)]
    return swapped


def _described(data: Snapshot) -> Flags:
    """Known attributes, without those from boxes: these are known only for true findings."""
    boxed = [name for name, scope in data.datasets.items() if scope.origin == "labels"]
    labels_only: Flags = data.studies["dataset"].is_in(boxed).to_numpy()
    return data.known_attributes & ~labels_only[:, None]


def _columns(matrix: Flags, has: Sequence[str], wanted: Sequence[str]) -> Flags:
    """A column that `matrix` lacks is all False."""
    place = {name: column for column, name in enumerate(has)}
    padded: NDArray[np.bool_] = np.pad(matrix, ((0, 0), (0, 1)))
    return padded[:, [place.get(name, -1) for name in wanted]]


def _pooled(studies: CachedStudies, rows: Tensor) -> Tensor:
    means = [studies.features(batch).float().mean(2) for batch in rows.split(64)]
    return functional.normalize(torch.cat(means).flatten(1))


def _nearest(queries: Tensor, training: CachedStudies, candidates: Tensor) -> Tensor:
    """For each query, the candidate with the least angle between their mean features."""
    parts = [(queries @ _pooled(training, part).T).max(1) for part in candidates.split(4096)]
    best_part = torch.stack([part.values for part in parts]).argmax(0, keepdim=True)
    within = torch.stack([part.indices for part in parts]).gather(0, best_part)
    return candidates[(4096 * best_part + within)[0]]
