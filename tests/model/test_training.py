import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

from atag.caches import list_caches, prune_caches
from atag.errors import AtagError
from atag.evaluation import evaluate
from atag.model.generate import ReportWriter
from atag.model.predict import run_outputs
from atag.model.presets import configure
from atag.model.run import RunManifest
from atag.model.training.checkpoint import Checkpoint
from atag.snapshot import Snapshot
from atag.training import train
from atag.workspace import Workspace

AREA = "classification.abnormalities.roc_auc.macro"


@pytest.fixture(scope="module")
def config(quick_settings):
    return configure(settings=quick_settings)


@pytest.fixture(scope="module")
def run(home, snapshot, config):
    return train(snapshot=snapshot, out=home / "run", config=config, workspace=Workspace(home))


@pytest.fixture
def images(home, snapshot, tmp_path):
    """A copy of the images' folder, to spoil."""
    return shutil.copytree(Snapshot.load(snapshot).image_roots["toy"], tmp_path / "moved")


@pytest.fixture(scope="module")
def study(home, snapshot):
    lateral = min((home / "toy" / "images").glob("*-lateral.png"))
    return lateral.with_name(lateral.name.replace("lateral", "frontal")), lateral


def first_image(snapshot, split):
    return Snapshot.load(snapshot).studies.filter(split=split)["images"][0][0]["path"]


def assert_same_weights(run, other):
    weights = (load_file(folder / "weights.safetensors") for folder in (run, other))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums are not repeatable")
@pytest.mark.parametrize("epochs_done", [1, 2, 3])
def test_an_interrupted_run_ends_as_a_whole_one(snapshot, config, run, tmp_path, epochs_done):
    save, calls = Checkpoint.save, iter(range(epochs_done))

    def save_until_interrupted(self):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        save(self)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_until_interrupted)
        train(snapshot=snapshot, out=tmp_path / "run", config=config)
    with pytest.raises(AtagError, match="unfinished"):
        ReportWriter(tmp_path / "run")
    with pytest.raises(AtagError, match="other data or settings"):
        train(snapshot=snapshot, out=tmp_path / "run")

    assert_same_weights(train(snapshot=snapshot, out=tmp_path / "run", config=config), run)


def test_the_test_split_does_not_shape_the_model(snapshot, config, run, tmp_path):
    data = Snapshot.load(snapshot)
    in_test = (data.studies["split"] == "test").to_numpy()
    text = pl.when(split="test").then(pl.lit("Zebra.")).otherwise("findings").alias("findings")
    replace(
        data,
        studies=data.studies.with_columns(text),
        abnormalities=data.abnormalities ^ in_test[:, None],
        attributes=data.attributes ^ in_test[:, None],
    ).save(tmp_path / "other")
    assert_same_weights(
        train(snapshot=tmp_path / "other", out=tmp_path / "run", config=config), run
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU draws other random numbers")
def test_the_encoder_follows_its_stored_loss_curve(run):
    """A change that is meant to alter what the encoder learns must renew these."""
    losses = [epoch.loss for epoch in RunManifest.read(run).history["encoder"]]
    assert losses == pytest.approx([1.149, 1.111], rel=0.01)


def test_a_warm_start_opens_no_image(home, snapshot, config, run, tmp_path, monkeypatch):
    monkeypatch.setattr("atag.caches.file_digests", None)
    monkeypatch.setattr("atag.model.data.feature_cache.read_radiograph", None)
    again = train(snapshot=snapshot, out=tmp_path / "run", config=config, workspace=home)
    assert_same_weights(again, run)


def test_a_trial_reads_only_the_studies_that_it_needs(
    snapshot, quick_settings, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("atag.model.training.train.MIN_TRIAL_STUDIES", 1)
    settings = [*quick_settings, {"decoder.kind": "none", "encoder.folds": 0}]
    run = train(snapshot=snapshot, out=tmp_path / "run", max_steps=1, settings=settings)
    assert RunManifest.read(run).datasets["toy"] <= 32
    assert int(capsys.readouterr().err.split("features of ")[1].split()[0]) <= 2 * (32 + 32)


def test_inference_leaves_the_users_own_state_alone(run, study):
    script = (
        "import logging, sys, warnings, accelerate, torch\n"
        "from atag.model.generate import ReportWriter\n"
        "own = accelerate.Accelerator(mixed_precision='bf16', cpu=True)\n"
        "state = lambda: (warnings.filters[:], logging.root.handlers[:], torch.get_num_threads())\n"
        "before, drawn = state(), torch.get_rng_state()\n"
        "writer = ReportWriter(sys.argv[1], device='cpu')\n"
        "assert writer.write(sys.argv[2]).report and writer.model.device.type == 'cpu'\n"
        "assert state() == before and own.mixed_precision == 'bf16'\n"
        "assert torch.get_rng_state().equal(drawn)"
    )
    subprocess.run([sys.executable, "-c", script, run, study[0]], check=True)
    with pytest.raises(AtagError, match="cannot be used"):
        ReportWriter(run, device="abacus")


def test_caches_are_listed_private_and_pruned(snapshot, config, tmp_path):
    train(snapshot=snapshot, out=tmp_path / "run", config=config, workspace=tmp_path)
    (cache,) = list_caches(workspace=tmp_path)
    assert cache.description == "filters, 32 pixels, grid 4" and cache.size > 100_000
    assert not any(file.stat().st_mode & 0o077 for file in (tmp_path / "features").rglob("*.*"))
    assert prune_caches(unused_for=1, workspace=tmp_path) == []
    with pytest.raises(AtagError, match="no cache"):
        prune_caches([".."], workspace=tmp_path)
    assert prune_caches(workspace=tmp_path) == [cache] and not list_caches(workspace=tmp_path)


def test_a_finished_run_is_not_written_over(snapshot, config, run):
    with pytest.raises(AtagError, match="already exists"):
        train(snapshot=snapshot, out=run, config=config)


def test_one_image_on_both_sides_of_a_split_is_refused(snapshot, config, images, tmp_path):
    shutil.copy(images / first_image(snapshot, "train"), images / first_image(snapshot, "test"))
    with pytest.raises(AtagError, match="are the same image"):
        train(snapshot=snapshot, out=tmp_path / "run", config=config, images=images)


def test_a_few_bad_images_are_named_and_many_stop_it(snapshot, config, images, tmp_path, capsys):
    spoiled = images / first_image(snapshot, "train")
    spoiled.write_bytes(spoiled.read_bytes()[:200])
    train(snapshot=snapshot, out=tmp_path / "run", config=config, images=images)
    assert f"Left out: {spoiled}" in capsys.readouterr().err
    with pytest.raises(AtagError, match="--images"):
        train(snapshot=snapshot, out=tmp_path / "next", config=config, images=tmp_path / "none")


def test_features_are_reused_only_for_the_same_image_and_backbone(
    snapshot, quick_settings, images, tmp_path, capsys
):
    def computed(name, *settings):
        config = configure(settings=[*quick_settings, *settings])
        train(snapshot=snapshot, out=tmp_path / name, config=config, images=images)
        return [line.split()[3] for line in capsys.readouterr().err.splitlines() if "MB in" in line]

    every_image = computed("first")
    assert computed("again", "seed=1") == []
    with (images / first_image(snapshot, "train")).open("ab") as stream:
        stream.write(b"changed")
    assert computed("changed") == ["1"]
    assert computed("larger", "backbone.image_size=48") == every_image != []


def test_a_snapshot_trains_and_is_scored_with_no_database(snapshot, quick_settings, tmp_path):
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['sqlalchemy', 'alembic', 'neo4j', 'ladybug', 'dgl']))\n"
        "from atag.cli.programs import atag\n"
        "atag()"
    )
    options = [f"--set={setting}" for setting in quick_settings]
    for arguments in (["train", "--snapshot", snapshot, *options], ["evaluate", "run"]):
        subprocess.run(
            [sys.executable, "-c", script, *arguments],
            cwd=tmp_path,
            check=True,
        )
    assert ReportWriter(tmp_path / "run").model.graph == Snapshot.load(snapshot).graph


def test_a_copied_run_writes_by_itself_from_images_in_any_order(run, study, tmp_path):
    writer = ReportWriter(shutil.copytree(run, tmp_path / "copy"))
    frontal, lateral = study
    draft = writer.write(lateral, frontal)
    assert draft.images == {"frontal": str(frontal), "lateral": str(lateral)}
    assert draft.findings == ReportWriter(run).write(frontal, lateral).findings
    assert list(writer.write(lateral).images) == ["lateral"]


def test_a_view_that_training_never_saw_is_not_read(snapshot, config, study, tmp_path):
    data, is_frontal = Snapshot.load(snapshot), pl.element().struct.field("view") == "frontal"
    studies = data.studies.with_columns(pl.col("images").list.filter(is_frontal))
    replace(data, studies=studies).save(tmp_path / "frontal")
    writer = ReportWriter(train(snapshot=tmp_path / "frontal", out=tmp_path / "run", config=config))
    assert writer.write(*study).findings == writer.write(study[0]).findings
    with pytest.raises(AtagError, match="has seen no lateral view"):
        writer.write(study[1])


def test_generate_and_evaluate_see_the_same(home, snapshot, run):
    outputs = run_outputs(run)
    images = sorted((home / "toy" / "images").glob(f"{outputs.ids[0]}-*"))
    draft = ReportWriter(run).write(*images, wording="plain")
    assert draft.report == outputs.generated[0]
    probabilities = [finding.probability for finding in draft.findings]
    assert probabilities == pytest.approx(outputs.abnormalities.probabilities[0], abs=1e-3)


def test_a_run_holds_no_report_or_id(run):
    stored = b"".join(path.read_bytes() for path in run.rglob("*.*") if path.name != "lexicon.json")
    assert b"toy-0" not in stored and b"There is" not in stored and b"patient-" not in stored


def test_evaluate_follows_a_moved_snapshot(snapshot, config, tmp_path):
    copy = shutil.copytree(snapshot, tmp_path / "here")
    run = train(snapshot=copy, out=tmp_path / "run", config=config)
    quickly = {"metrics": ["ce"], "controls": False, "resamples": 0}
    before = evaluate(run, **quickly)[AREA]
    assert before > 0.6
    moved = copy.rename(tmp_path / "there")
    with pytest.raises(AtagError, match="--snapshot"):
        evaluate(run)
    assert evaluate(run, snapshot=moved, **quickly)[AREA] == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("weights.safetensors", "cut", "missing or changed"),
        ("run.json", "{", "damaged"),
        ("run.json", '{"format": 99}', "format 99"),
    ],
)
def test_a_spoiled_run_is_refused(run, tmp_path, name, content, cause):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / name).write_text(content)
    with pytest.raises(AtagError, match=cause):
        ReportWriter(copy)


def test_a_batch_goes_on_past_a_bad_study(run, study, tmp_path, run_command):
    shutil.copy(study[0], tmp_path / "front.png")
    table = tmp_path / "studies.csv"
    table.write_text(f"ID;Frontal;Lateral\n007;front.png;{study[1]}\n8;gone.png;\n9;front.png;\n")
    result = run_command("atag", "generate", run, "--studies", table, status=3)
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == ["007", "9"]
    assert "Study 8 failed" in result.stderr and "gone.png" in result.stderr


@pytest.mark.skipif(
    not os.environ.get("ATAG_TEST_NETWORK"), reason="downloads weights: set ATAG_TEST_NETWORK"
)
def test_the_default_backbone_travels_with_its_run(
    snapshot, quick_settings, study, tmp_path, monkeypatch, run_command
):
    settings = [s for s in quick_settings if "backbone" not in s] + ["backbone.image_size=56"]
    run = train(snapshot=snapshot, out=tmp_path / "run", config=configure(settings=settings))
    expected = ReportWriter(run).write(*study).report
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    written = run_command("atag", "generate", run, *study, "--json").stdout
    assert json.loads(written)["report"] == expected


def test_settings_come_from_a_file_and_then_from_options(tmp_path):
    file = Path(tmp_path, "settings.toml")
    file.write_text("seed = 4\n[encoder]\nwidth = 32\n", encoding="utf-8-sig")
    config = configure(file=file, settings=["seed=5", "backbone.name=resnet18.a1_in1k"])
    assert (config.seed, config.encoder.width, config.backbone.name) == (5, 32, "resnet18.a1_in1k")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("encoder.widht=3", "widht"), ("decoder.heads=5", "do not divide"), ("seed", "KEY=VALUE")],
)
def test_a_wrong_setting_is_named(setting, cause):
    with pytest.raises(AtagError, match=cause):
        configure(settings=[setting])
