"""From a snapshot to a run folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import msgspec
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from atag.errors import AtagError
from atag.io.atomic import refuse_existing
from atag.model.backbone import Backbone
from atag.model.blocks import check_blocks
from atag.model.config import Config
from atag.model.data.dataset import CachedStudies
from atag.model.data.label_sets import relabelled
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.decoders.writer import FreeWriter
from atag.model.device import accelerator, format_duration, log_rank0
from atag.model.planned.style import learn_style
from atag.model.planned.targets import Target, TargetReader
from atag.model.planned.writer import PlannedWriter
from atag.model.reporter import Reporter, TextStatistics
from atag.model.run import FORMAT, MANIFEST, Run, RunManifest
from atag.model.training.decoder_phases import ReportPhase, SentencePhase
from atag.model.training.encoder_phase import EncoderPhase
from atag.model.training.loop import fit
from atag.model.training.phase import Phase, subsample
from atag.run_notes import RunNote, write_run_note
from atag.snapshot import Snapshot, read_manifest
from atag.types import SPLITS
from atag.workspace import Workspace


def train_snapshot(
    folder: Path, out: Path, config: Config, images: Path | None, workspace: Workspace
) -> None:
    check_blocks(config)
    snapshot = Snapshot.load(folder)
    if not snapshot.graph.abnormalities:
        raise AtagError("The graph has no abnormalities. Build it with a lower --min-count.")
    manifest = RunManifest(
        FORMAT, config, str(folder.absolute()), read_manifest(folder).content_hash
    )
    _refuse_other_work(out, manifest)

    device = accelerator()
    with device.local_main_process_first():  # one download for each machine
        backbone = Backbone(config.backbone).to(device.device)
    studies = CachedStudies(
        relabelled(snapshot, config),
        backbone,
        workspace.folder("features"),
        SPLITS,
        cohort=config.cohort,
        image_root=images,
        tuning=config.tuning_phase is not None,
    )
    model, phases = build_model(config, studies, backbone)
    log_rank0(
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
        duration = format_duration(steps * phase.time_a_step())
        log_rank0(f"The {phase.name}: up to {steps:,} steps, {duration}")


def _refuse_other_work(out: Path, manifest: RunManifest) -> None:
    """Only an unfinished run of the same snapshot and settings may be gone on with."""
    if not (out / MANIFEST).exists() or (begun := RunManifest.read(out)).files:
        refuse_existing(out)
    elif (begun.config, begun.snapshot_hash) != (manifest.config, manifest.snapshot_hash):
        raise AtagError(
            f"{out} holds an unfinished run with other data or settings. Repeat its command to "
            "go on with it, or name another folder with --out."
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
    except Timeout as error:
        raise AtagError(f"Another process is training into {out}.") from error
    shutil.rmtree(checkpoints)
    device.wait_for_everyone()


SAMPLE_CELLS = 32_768
"""At most this many positions of each view are held at once, to take statistics from."""
MAX_STYLE_REPORTS = 50_000


def build_model(
    config: Config, studies: CachedStudies, backbone: Backbone
) -> tuple[Reporter, list[Phase]]:
    torch.manual_seed(config.seed)
    snapshot, rows = studies.snapshot, studies.rows("train")
    language, min_count = TextStatistics(), config.decoder.min_word_count
    if config.decoder.kind == "planned":
        reader = TargetReader(snapshot.lexicon)
        reports = _targets(reader, studies, "train")
        texts = (" ".join(target.text for target in report) for report in reports)
        taught = _with_plainer(reader, reports)
        language = TextStatistics(
            Tokenizer.learn(texts, min_count).tokens, learn_style(reports, taught, min_count)
        )
    elif config.decoder.kind != "none":
        language = TextStatistics(
            Tokenizer.learn(snapshot.reports.gather(rows.numpy()), min_count).tokens
        )

    model = Reporter(config, snapshot.graph, snapshot.lexicon, language, backbone)
    model.visual.fit(sample_features(studies, backbone))

    phases: list[Phase] = [EncoderPhase(model, studies)]
    if isinstance(model.writer, PlannedWriter):
        asked = _with_plainer(reader, _targets(reader, studies, "validation"))
        phases.append(SentencePhase(model, model.writer, chain(*taught), chain(*asked)))
    elif isinstance(model.writer, FreeWriter):
        phases.append(ReportPhase(model, model.writer, studies))
    # The phase that changes the backbone goes first, as the other rests on what it leaves.
    return model, sorted(phases, key=lambda phase: not phase.backbone)


@torch.no_grad()
def sample_features(studies: CachedStudies, backbone: Backbone) -> Tensor:
    """Those of evenly spaced training studies."""
    return studies.features(
        subsample(studies.rows("train"), SAMPLE_CELLS // backbone.shape[0])
    ).cpu()


def _with_plainer(reader: TargetReader, reports: list[list[Target]]) -> list[list[Target]]:
    return [[t for one in report for t in (one, *reader.plainer(one))] for report in reports]


def _targets(reader: TargetReader, studies: CachedStudies, split: str) -> list[list[Target]]:
    rows = subsample(studies.rows(split), MAX_STYLE_REPORTS).numpy()
    sections = studies.snapshot.studies.select("findings", "impression")[rows]
    return [targets for row in sections.iter_rows() if (targets := list(reader.targets(*row)))]
