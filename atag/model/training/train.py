"""From a snapshot to a run folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from atag.errors import AtagError
from atag.io.atomic import refuse_existing
from atag.model.backbone import Backbone
from atag.model.blocks import check_blocks
from atag.model.card import model_card
from atag.model.config import Config
from atag.model.data.dataset import CachedStudies
from atag.model.data.images import ImageRoots
from atag.model.data.label_sets import relabelled
from atag.model.data.resolution import with_frontal_size
from atag.model.processes import accelerator, done_once, log_rank0
from atag.model.run import FORMAT, MANIFEST, Run, RunManifest
from atag.model.run_location import remember_run
from atag.model.training.build import build_model, sample_features
from atag.model.training.calibration import calibrate
from atag.model.training.encoder_phase import EncoderPhase
from atag.model.training.folds import fold_phases
from atag.model.training.loop import fit
from atag.model.training.phase import Phase
from atag.model.training.report_phase import ReportPhase
from atag.model.training.search_choice import choose_search
from atag.snapshot import Snapshot, read_manifest
from atag.workspace import Workspace

MIN_TRIAL_STUDIES = 128


def train_snapshot(
    folder: Path, out: Path, config: Config, images: ImageRoots, workspace: Workspace
) -> None:
    check_blocks(config)
    snapshot = Snapshot.load(folder)
    config = _for_reports_at_hand(config, snapshot)
    manifest = RunManifest(FORMAT, config, str(folder), read_manifest(folder).content_hash)
    _refuse_other_work(out, manifest)

    device, cache_root = accelerator(), workspace.folder("features")
    sized = done_once(lambda: with_frontal_size(config, snapshot, images, cache_root))
    with device.local_main_process_first():  # one download for each machine
        backbone = Backbone(sized).to(device.device)
    studies = CachedStudies(
        relabelled(snapshot, config),
        backbone,
        cache_root,
        ("train", "validation"),
        cohort=config.cohort,
        image_root=images,
        limit=_studies_needed(config),
        tuning=config.tuning_phase is not None,
        training=True,
    )
    if repairs := studies.repairs():
        counts = ", ".join(f"{count:,} {made}" for made, count in repairs.most_common())
        log_rank0(f"Images repaired: {counts}. The setting backbone.repair=false turns this off.")
    model, phases = build_model(config, studies, backbone)
    (encoding,) = (phase for phase in phases if isinstance(phase, EncoderPhase))
    folds = list(fold_phases(encoding))
    log_rank0(
        f"Training on {len(studies.rows('train')):,} studies, on {device.num_processes} × "
        f"{device.device.type}: {len(model.graph.names)} abnormalities, "
        f"{len(model.graph.pairs)} attribute nodes, {len(model.language.words):,} words"
    )
    _estimate(phases, folds, config.max_steps)

    with _claimed(out, manifest):
        if device.is_main_process:
            remember_run(out, folder, snapshot, workspace)
        history = {}
        for phase in (*phases, *folds):
            history[phase.name] = fit(phase, config.seed, config.max_steps, out)
            if phase.backbone:
                studies.freeze()
        if device.is_main_process:
            model.add_detectors(fold.model.detector for fold in folds)
            answering = [(model, encoding.validation_rows), *((f.model, f.left_out) for f in folds)]
            held_out = calibrate(model, studies, encoding.labels, answering, encoding.training_rows)
            for phase in phases:
                if isinstance(phase, ReportPhase):
                    choose_search(phase)
            if config.backbone.name != "filters":
                model.familiarity.fit(sample_features(studies))
            learned = snapshot.studies["dataset"].gather(studies.rows("train").numpy())
            manifest = replace(
                manifest,
                history=history,
                datasets=dict(learned.value_counts().sort("dataset").rows()),
                calibrated_on=encoding.labels.calibrated_on,
            )
            Run(manifest, model).save(out, model_card(model, manifest, held_out))
            if config.tuning_phase:  # no other run can use these features
                shutil.rmtree(studies.cache.folder, ignore_errors=True)


def _for_reports_at_hand(config: Config, snapshot: Snapshot) -> Config:
    """The default model can do without reports, as its drafts can come from the phrasebook."""
    if config.decoder.kind == "none" or (snapshot.reports != "").any():
        return config
    if config.decoder.kind != "planned":
        raise AtagError(
            "This preset learns to write from reports, and these studies have only labels. Add a "
            "dataset with reports and give --graph union, or else --set decoder.kind=none."
        )
    log_rank0("These studies have labels and no reports, so only the classifier is trained.")
    return replace(config, decoder=replace(config.decoder, kind="none"))


def _studies_needed(config: Config) -> int | None:
    """A run of a few steps does not wait for the features of studies that it would never see."""
    batch = max(config.encoder_schedule.batch_size, config.decoder_schedule.batch_size)
    return config.max_steps and max(config.max_steps * batch, MIN_TRIAL_STUDIES)


def _estimate(phases: Sequence[Phase], folds: Sequence[Phase], max_steps: int | None) -> None:
    alike = {f"The {phase.name}": [phase] for phase in phases} | {"Cross-validation": [*folds]}
    for title, group in alike.items():
        if steps := sum(phase.steps(max_steps) for phase in group):
            duration = timedelta(seconds=1 + int(steps * group[0].time_a_step()))
            log_rank0(f"{title}: up to {steps:,} steps, about {duration}")


def _refuse_other_work(out: Path, manifest: RunManifest) -> None:
    """Only an unfinished run of the same snapshot and settings may be resumed."""
    if not (out / MANIFEST).exists() or (begun := RunManifest.read(out)).files:
        refuse_existing(out)
    elif begun.format != FORMAT:
        raise AtagError(
            f"{out} holds an unfinished run of an earlier ATAG. Finish it with that version, or "
            "name another folder with --out."
        )
    elif (begun.config, begun.snapshot_hash) != (manifest.config, manifest.snapshot_hash):
        raise AtagError(
            f"{out} holds an unfinished run with other data or settings. Repeat its command to "
            "resume it, or name another folder with --out."
        )


@contextmanager
def _claimed(out: Path, manifest: RunManifest) -> Iterator[None]:
    """The main process holds the run folder, and removes its checkpoints on success."""
    device = accelerator()
    if not device.is_main_process:
        device.wait_for_everyone()
        yield
        device.wait_for_everyone()
        return
    _refuse_other_work(out, manifest)
    manifest.write(out)
    checkpoints = out / "checkpoints"
    checkpoints.mkdir(exist_ok=True)
    try:
        with FileLock(checkpoints / "lock", timeout=0):
            device.wait_for_everyone()
            yield
    except KeyboardInterrupt:
        log_rank0("Stopped. Repeat the command to resume from the last checkpoint.")
        raise
    except Timeout as error:
        raise AtagError(f"Another process is training into {out}.") from error
    shutil.rmtree(checkpoints)
    device.wait_for_everyone()
