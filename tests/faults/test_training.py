"""A training run, with its feature cache, that is killed, runs out of room or is damaged."""

import random
import shutil
import signal
from functools import partial

import pytest

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.removal import remove_patient
from atag.etl.snapshots import export_snapshot
from atag.io.atomic import sha256
from atag.workspace import Workspace
from tests.faults.damage import damaged, reshaped
from tests.faults.processes import Killer, capped, run, seeds, small_disk


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick_settings):
    """A folder with a dataset, its workspace and a run; and the command, less its --out."""
    folder = tmp_path_factory.mktemp("trained")
    workspace = Workspace(folder / "workspace")
    build("toy", write_dataset(folder / "toy", 24, seed=0), min_count=3, workspace=workspace)
    snapshot = export_snapshot("toy", workspace=workspace)
    command = ["atag", "train", "--snapshot", snapshot, *(f"--set={s}" for s in quick_settings)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATAG_HOME", str(workspace.home))
        run(*command, "--out", folder / "run")
    return folder, command


@pytest.fixture
def train(trained, disk):
    return [*trained[1], "--out", disk / "run"]


@pytest.fixture
def finish(trained, train, disk):
    """Repeating the command must give the weights of a run that nothing disturbed."""

    def finish(seed):
        again = run(*train, status=None)
        assert not again.status or "already exists" in again.errors, f"seed {seed}"
        weights = [folder / "run/weights.safetensors" for folder in (disk, trained[0])]
        assert sha256(weights[0]) == sha256(weights[1]), f"seed {seed}"

    return finish


def test_a_kill(train, finish, disk, checkpoint):
    restore = checkpoint()
    killer, killed = Killer(disk, *train), 0
    for seed in seeds(2):
        restore()
        killed += killer.kill(seed).status == -signal.SIGKILL
        finish(seed)
    assert killed


def test_a_kill_while_features_are_cached(train, finish, disk, workspace, checkpoint):
    restore = checkpoint()
    killer, killed = Killer(workspace.home / "features", *train), 0
    for seed in seeds(1):
        restore()
        killed += killer.kill(seed).status == -signal.SIGKILL
        finish(seed)
    assert killed


def test_a_full_disk(own_mounts, train, finish, disk, checkpoint):
    restore, stopped = checkpoint(), 0
    for seed in seeds(2):
        restore()
        free = int(2 ** random.Random(seed).uniform(13, 20))
        outcome = run(*train, fault=partial(small_disk, disk, free), status=None)
        stopped += outcome.status
        assert not outcome.status or "Make room" in outcome.errors, f"seed {seed}"
        finish(seed)
    assert stopped


def test_a_damaged_run_gives_its_report_or_a_message(trained, disk):
    folder, image = trained[0] / "run", min(trained[0].glob("toy/images/*-frontal.png"))
    sound = run("atag", "generate", folder, image, "--json").output
    for seed in seeds(6):
        copy = shutil.copytree(folder, disk / "run", dirs_exist_ok=True)
        files = sorted(path for path in copy.iterdir() if path.is_file())
        victim = copy / "run.json" if seed % 2 else random.Random(seed).choice(files)
        victim.write_bytes((reshaped if seed % 4 == 1 else damaged)(victim.read_bytes(), seed))
        outcome = run("atag", "generate", copy, image, "--json", fault=capped, status=None)
        assert str(copy) in outcome.errors if outcome.status else outcome.output == sound, seed


def test_a_removed_patient_leaves_the_real_cache(trained, workspace):
    shutil.copytree(trained[0] / "workspace", workspace.home)
    digest = sha256(min(trained[0].glob("toy/images/*-frontal.png"))).encode()

    def holders():
        return [f for f in workspace.find("**/*") if f.is_file() and digest in f.read_bytes()]

    assert holders()
    remove_patient("toy", "patient-0")
    assert holders() == []
