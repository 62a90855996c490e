"""From a snapshot to a run folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from atag.errors import AtagError
from atag.files import refuse_existing
from atag.model.backbone import Backbone
from atag.model.blocks import check_blocks
from atag.model.config import Config
from atag.model.course import make_course, sample_features
from atag.model.device import about, accelerator, tell
from atag.model.fit import fit
from atag.model.labels import relabelled
from atag.model.phase import Phase
from atag.model.run import FORMAT, MANIFEST, Manifest, Run
from atag.model.studies import SPLITS, Studies
from atag.run_notes import RunNote, write_run_note
from atag.snapshot import Snapshot, read_manifest
from atag.workspace import Workspace


def train_snapshot(
    folder: Path, out: Path, config: Config, images: Path | None, workspace: Workspace
) -> None:
    check_blocks(config)
    snapshot = Snapshot.load(folder)
    if not snapshot.graph.abnormalities:
        raise AtagError("The graph has no abnormalities. Build it with a lower --min-count.")
    manifest = Manifest(FORMAT, config, str(folder.absolute()), read_manifest(folder).content_hash)
    _refuse_other_work(out, manifest)

    device = accelerator()
    with device.local_main_process_first():  # one download for each machine
        backbone = Backbone(config.backbone).to(device.device)
    studies = Studies(
        relabelled(snapshot, config),
        backbone,
        workspace.folder("features"),
        SPLITS,
        cohort=config.cohort,
        image_root=images,
        tuning=config.tuning_phase is not None,
    )
    model, phases = make_course(config, studies, backbone)
    tell(
        f"Training on {len(studies.rows('train')):,} studies, on {device.num_processes} × "
        f"{device.device.type}: {len(model.graph.names)} abnormalities, "
        f"{len(model.graph.pairs)} attribute nodes, {len(model.language.words):,} words"
    )
    _estimate(phases, config.max_steps)

    with _claimed(out, manifest):
        if device.is_main_process:
            patients = dict(snapshot.studies.group_by("dataset").agg("patient").rows())
            write_run_note(RunNote(str(out.resolve()), manifest.snapshot_hash, patients), workspace)
        history = {}
        for phase in phases:
            history[phase.name] = fit(phase, config.seed, config.max_steps, out)
            if phase.backbone:
                studies.freeze()
        if config.backbone.name != "filters":
            model.familiarity.fit(sample_features(studies, backbone))
        if device.is_main_process:
            Run(msgspec.structs.replace(manifest, history=history), model).save(out)


def _estimate(phases: list[Phase], max_steps: int | None) -> None:
    for phase in phases:
        steps = phase.steps(max_steps)
        tell(f"The {phase.name}: up to {steps:,} steps, {about(steps * phase.time_a_step())}")


def _refuse_other_work(out: Path, manifest: Manifest) -> None:
    """Only an unfinished run of the same snapshot and settings may be gone on with."""
    if not (out / MANIFEST).exists() or (begun := Manifest.read(out)).files:
        refuse_existing(out)
    elif (begun.config, begun.snapshot_hash) != (manifest.config, manifest.snapshot_hash):
        raise AtagError(
            f"{out} holds an unfinished run with other data or settings. Repeat its command to "
            "go on with it, or name another folder with --out."
        )


@contextmanager
def _claimed(out: Path, manifest: Manifest) -> Iterator[None]:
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
    except Timeout as error:
        raise AtagError(f"Another process is training into {out}.") from error
    shutil.rmtree(checkpoints)
    device.wait_for_everyone()
