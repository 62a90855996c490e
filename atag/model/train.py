"""From a snapshot to a run folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import torch
from filelock import FileLock, Timeout

from atag.console import say
from atag.errors import AtagError
from atag.files import refuse_existing
from atag.model.backbone import Backbone
from atag.model.config import Config
from atag.model.device import accelerator
from atag.model.features import FeatureCache
from atag.model.phases import train_decoder, train_encoder
from atag.model.reporter import Reporter
from atag.model.run import FORMAT, MANIFEST, Manifest, Run
from atag.model.studies import SPLITS, Studies, report_texts
from atag.model.vocabulary import Vocabulary
from atag.run_notes import RunNote, write_run_note
from atag.snapshot import Snapshot, read_manifest
from atag.workspace import Workspace


def train_snapshot(
    folder: Path, out: Path, config: Config, images: Path | None, workspace: Workspace
) -> None:
    snapshot = Snapshot.load(folder)
    if not snapshot.graph.abnormalities:
        raise AtagError("The graph has no abnormalities. Build it with a lower --min-count.")
    manifest = Manifest(FORMAT, config, str(folder.absolute()), read_manifest(folder).content_hash)
    _refuse_other_work(out, manifest)

    backbone = Backbone(config.backbone, pretrained=True).to(accelerator().device)
    cache = FeatureCache(workspace.folder("features"), backbone)
    studies = Studies(snapshot, cache, SPLITS, images)
    texts = report_texts(snapshot).gather(studies.rows("train").numpy())
    vocabulary = Vocabulary.learn(texts, config.decoder.min_word_count)
    torch.manual_seed(config.seed)
    model = Reporter(config, snapshot.graph, snapshot.lexicon, vocabulary, backbone)
    say(
        f"Training on {len(texts):,} studies, on {accelerator().device}: "
        f"{len(snapshot.graph.names)} abnormalities, {len(snapshot.graph.pairs)} attribute nodes, "
        f"{len(vocabulary):,} words"
    )
    with _claimed(out, manifest) as checkpoints:
        patients = dict(snapshot.studies.group_by("dataset").agg("patient").rows())
        write_run_note(RunNote(str(out.resolve()), manifest.snapshot_hash, patients), workspace)
        validation = {
            "encoder": train_encoder(model, studies, checkpoints),
            "decoder": train_decoder(model, studies, checkpoints),
        }
        manifest = msgspec.structs.replace(manifest, validation=validation)
        Run(manifest, model).save(out)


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
def _claimed(out: Path, manifest: Manifest) -> Iterator[Path]:
    """Hold the run folder, and yield a folder for checkpoints that goes on success."""
    _refuse_other_work(out, manifest)
    manifest.write(out)
    checkpoints = out / "checkpoints"
    checkpoints.mkdir(exist_ok=True)
    try:
        with FileLock(checkpoints / "lock", timeout=0):
            yield checkpoints
    except Timeout as error:
        raise AtagError(f"Another process is training into {out}.") from error
    shutil.rmtree(checkpoints)
