"""Stopping, logs, several processes, and backbones that learn."""

import os
import struct
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import timm
import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save_file

from atag.caches import list_caches
from atag.errors import AtagError
from atag.model import cpu
from atag.model.backbone import Backbone
from atag.model.config import BackboneConfig
from atag.model.history import best_epoch
from atag.model.predict import run_outputs
from atag.model.presets import configure
from atag.model.processes import own_accelerator_state
from atag.model.run import Run, RunManifest
from atag.model.training import loop as fit
from atag.model.training.checkpoint import Checkpoint
from atag.model.training.encoder_phase import EncoderPhase
from atag.snapshot import Snapshot
from atag.training import train

needs_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums are not repeatable")


@pytest.fixture
def trained(snapshot, quick_settings, tmp_path):
    def run(preset, *settings, out="run"):
        config = configure(preset, None, [*quick_settings, *settings], "small")
        return train(snapshot=snapshot, out=tmp_path / out, config=config)

    return run


@pytest.fixture
def own_weights(tmp_path):
    """A small ResNet for one channel, with a classifier of its own."""
    model = timm.create_model("test_resnet", in_chans=1, num_classes=14, zero_init_last=False)
    save_file(model.state_dict(), tmp_path / "own.safetensors")
    return tmp_path / "own.safetensors"


def weights(run):
    return load_file(run / "weights.safetensors")


def test_training_stops_early_and_keeps_its_best_epoch(trained, monkeypatch, capsys):
    scores, seen = iter([0.5, 0.7, 0.6, 0.7]), []

    def validate(phase):
        seen.append(phase.encoder.bias.clone())
        return next(scores)

    monkeypatch.setattr(EncoderPhase, "validate", validate)
    run = trained("wordsat", "decoder.kind=none", "encoder_schedule={epochs=9, patience=2}")
    assert len(RunManifest.read(run).history["encoder"]) == 4
    assert weights(run)["encoder.bias"].equal(seen[1].cpu())
    messages = capsys.readouterr().err
    assert messages.index("steps, about") < messages.index("Encoder 1/9")


def test_max_steps_ends_each_phase_and_the_curves_are_kept(trained):
    run = trained("wordsat", "max_steps=4", "encoder_schedule.epochs=9")
    history = RunManifest.read(run).history
    assert [len(epochs) for epochs in history.values()] == [2, 1]
    assert len(ElementTree.parse(run / "curves.svg").findall(".//{*}polyline")) == 4
    picture = (run / "curves.svg").read_text()
    assert "validation micro PR-AUC" in picture and "validation log-likelihood" in picture
    assert f"kept: epoch {best_epoch(history['encoder']) + 1}" in picture
    events = max((run / "tensorboard" / "encoder").iterdir())
    assert events.name == "events.out.tfevents.00002"
    assert struct.pack("<f", history["encoder"][1].loss) in events.read_bytes()


def test_the_papers_cohort_has_both_views(trained, snapshot):
    test = Snapshot.load(snapshot).studies.filter(split="test")
    whole = test.filter(test["images"].list.len() == 2)["id"].to_list()
    run = trained("wordsat", "cohort=paper", "decoder.kind=none")
    assert run_outputs(run).ids == whole != test["id"].to_list()


@needs_cpu
@pytest.mark.parametrize(("preset", "phase"), [("cnn-lstm", "decoder"), ("wordsat", "encoder")])
def test_a_fine_tuned_run_resumes_within_an_epoch(trained, own_weights, monkeypatch, preset, phase):
    settings = [
        f"backbone={{name='test_resnet', weights='{own_weights}', fine_tune='last', grid=1}}",
        "backbone.normalize=[0.5, 0.25]",
        "max_steps=3",
    ]
    whole = trained(preset, *settings, out="whole")
    save = Checkpoint.save

    def save_and_stop(self):
        save(self)
        if self.progress.step == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(Checkpoint, "save", save_and_stop)
        trained(preset, *settings)
    torch.testing.assert_close(weights(trained(preset, *settings)), weights(whole), atol=0, rtol=0)

    before = load_file(own_weights)
    own_weights.unlink()  # the run needs it no more
    after = Run.load(whole).model.backbone.network.model.state_dict()
    changed = {name.split(".")[0] for name in after if not after[name].equal(before[name])}
    assert "layer4" in changed and "conv1" not in changed
    assert next(iter(RunManifest.read(whole).history)) == phase


def test_weights_for_another_model_are_refused(own_weights):
    save_file(
        {f"module.{k}": v.clone() for k, v in load_file(own_weights).items()},
        other := own_weights.with_stem("other"),
    )
    with pytest.raises(AtagError, match="begin with module"):
        Backbone(BackboneConfig(name="test_resnet", weights=str(other)))


@needs_cpu
def test_onednn_changes_a_transformers_features_only_by_rounding():
    model, images = timm.create_model("test_vit").eval(), torch.rand(2, 3, 160, 160)
    with torch.inference_mode():
        expected = model.forward_features(images)
        with cpu.fast_operations(images.device):
            found = model.forward_features(images)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["ViT", "ResNet"])
def test_a_hugging_face_folder_is_a_backbone_that_travels(trained, tmp_path, family):
    library = pytest.importorskip("transformers")
    sizes = {
        "ViT": {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8, "patch_size": 8},
        "ResNet": {"embedding_size": 4, "hidden_sizes": [12], "depths": [1]},
    }
    config = getattr(library, f"{family}Config")(**sizes[family])
    library.AutoModel.from_config(config).save_pretrained(tmp_path / "model")
    library.ViTImageProcessor().save_pretrained(tmp_path / "model")
    run = trained("wordsat", "decoder.kind=none", f"backbone.name={tmp_path / 'model'}")
    pixels = torch.rand(2, 32, 32)
    expected = Backbone(BackboneConfig(name=str(tmp_path / "model"), image_size=32, grid=4))(pixels)
    assert str(tmp_path) not in (run / "run.json").read_text() + (run / "model.json").read_text()
    (tmp_path / "model").rename(tmp_path / "gone")
    torch.testing.assert_close(Run.load(run).model.backbone(pixels).cpu(), expected)


def torchrun(folder, *arguments, script=("-m", "atag")):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*launch, *local, *script, "train", "--out=two", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=900,
    )


@needs_cpu
def test_two_processes_learn_what_one_does(trained, snapshot, quick_settings, tmp_path):
    # Dropout is drawn by each process. The last batch has one study, so one process has none.
    count = len(Snapshot.load(snapshot).studies.filter(split="train"))
    settings = [
        "encoder.view_dropout=0",
        "encoder.dropout=0",
        "decoder.dropout=0",
        "decoder.empty_rate=0",
        f"encoder_schedule.batch_size={count - 1}",
    ]
    options = (f"--set={setting}" for setting in quick_settings + settings)
    result = torchrun(tmp_path, "--snapshot", snapshot, "--preset=sentsat-atag-gate", *options)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Encoder 1/2") == 1 and "2 × cpu" in result.stderr
    one = trained("sentsat-atag-gate", *settings)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(one), atol=2e-3, rtol=0)


STOPS_AFTER_A_CHECKPOINT = """
from atag.cli.programs import atag
from atag.model.training.checkpoint import Checkpoint

save = Checkpoint.save
Checkpoint.save = lambda self: (save(self), exit(9))
atag()
"""


@needs_cpu
def test_two_processes_fine_tune_and_resume_the_default_model_of_a_graph(
    home, snapshot, quick_settings, own_weights, tmp_path, monkeypatch
):
    monkeypatch.setenv("ATAG_HOME", str(home / "workspace"))
    settings = [
        *quick_settings,
        f"backbone={{name='test_resnet', weights='{own_weights}', fine_tune='last', grid=2}}",
        "encoder={view_dropout=0, dropout=0}",
        "decoder_schedule.epochs=1",
    ]
    arguments = ["--graph=toy", *(f"--set={setting}" for setting in settings)]
    (tmp_path / "stops.py").write_text(STOPS_AFTER_A_CHECKPOINT)
    assert torchrun(tmp_path, *arguments, script=["stops.py"]).returncode
    result = torchrun(tmp_path, *arguments)
    assert result.returncode == 0, result.stderr
    assert "resumes from step" in result.stderr and "Encoder 1/2" not in result.stderr
    assert not [cache for cache in list_caches() if "fine-tuned" in cache.description]

    one = train("toy", out=tmp_path / "one", settings=settings)
    curves = (RunManifest.read(run).history["encoder"] for run in (tmp_path / "two", one))
    two_losses, one_losses = ([epoch.loss for epoch in curve] for curve in curves)
    assert two_losses == pytest.approx(one_losses, rel=5e-3)


@needs_cpu
@pytest.mark.parametrize("preset", ["planned", "sentsat-atag-gate", "r2gen"])
def test_mixed_precision_follows_the_float32_loss(trained, monkeypatch, preset):
    def losses(out):
        run = trained(preset, "max_steps=2", "encoder.folds=0", "decoder.dropout=0", out=out)
        return [epochs[-1].loss for epochs in RunManifest.read(run).history.values()]

    exact = losses("float32")
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    reduced = losses("bf16")
    assert reduced != exact and reduced == pytest.approx(exact, rel=0.03)


def test_running_out_of_memory_is_not_called_damage(trained, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError

    save = Checkpoint.save
    with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError):
        patch.setattr(Checkpoint, "save", lambda self: fail(save(self)))
        trained("wordsat")
    monkeypatch.setattr(EncoderPhase, "load_state_dict", fail)
    with pytest.raises(torch.OutOfMemoryError):
        trained("wordsat")


def test_training_leaves_a_users_own_accelerator_alone(trained):
    with own_accelerator_state():
        own = Accelerator(mixed_precision="bf16", cpu=True)
        trained("wordsat", "decoder.kind=none", "max_steps=1")
        assert own.mixed_precision == "bf16" == Accelerator().mixed_precision


def test_the_hardware_does_not_choose_the_model(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert configure("trans-atag") == configure("trans-atag", size="small")
