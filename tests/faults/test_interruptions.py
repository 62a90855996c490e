"""Whatever stops a command, the earlier state is whole or the new one is, and it can run again."""

import random
import signal
from functools import partial

import pytest

from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import built_datasets
from atag.etl.catalogue.schema import attributes, findings, removed_patients, studies
from atag.etl.curation import curation_log
from atag.etl.graphs import load_graph
from atag.etl.snapshot_index import list_snapshots
from atag.etl.viewing import show
from atag.snapshot import Snapshot
from tests.etl.corpora import write_file, write_hospital
from tests.faults.processes import Killer, run, seeds, small_disk

DECISIONS = """graph,verb,abnormality,other,why
h,link,cardiomegaly,pleural effusion,Heart failure
h,pin,pneumothorax,,Critical
"""
COMMANDS = {
    "first build": "build --dataset h --source {inputs}/second.csv --min-count 1",
    "build": "build --dataset h --source {inputs}/second.csv --replace",
    "curation": "curate apply {inputs}/decisions.csv",
    "removal": "remove-patient --dataset h P0001",
    "export": "export --out {disk}/out.json --overwrite",
    "snapshot": "export --format snapshot --out {disk}/snapshot",
}


@pytest.fixture(params=COMMANDS)
def command(request, tmp_path, disk):
    if request.param != "first build":
        request.getfixturevalue("curated")
    write_hospital(tmp_path / "second.csv", range(20, 80))
    write_file(tmp_path / "decisions.csv", DECISIONS)
    write_file(disk / "out.json", "an earlier export")
    words = COMMANDS[request.param].split()
    return ["atag-kg", *(word.format(inputs=tmp_path, disk=disk) for word in words)]


@pytest.fixture
def state(disk, workspace):
    def state():
        with open_catalogue() as catalogue:
            tables = (studies, findings, attributes, removed_patients)
            rows = [set(catalogue.execute(table.select())) for table in tables]
        snapshots = [Snapshot.load(each.path).content_hash for each in list_snapshots(workspace)]
        assert len(snapshots) == (disk / "snapshot").exists()
        graphs = [load_graph(dataset.name) for dataset in built_datasets(workspace)]
        return rows, graphs, [*map(str, curation_log())], snapshots, (disk / "out.json").read_text()

    return state


def finish(command, disk, state, after):
    """Run the command again, after which the store agrees and no draft holds anything."""
    if not (disk / "snapshot").exists():
        run(*command)
    assert state() == after
    if command[1] in ("build", "remove-patient"):
        assert show("h").graph == load_graph("h")
    assert [path for path in disk.glob("**/.atag-draft-*/*") if path.name != "draft.lock"] == []


def test_a_kill(command, disk, state, checkpoint):
    before, restore = state(), checkpoint()
    killer = Killer(disk, *command)
    after = state()
    assert after != before
    killed = 0
    for seed in seeds(2):
        restore()
        killed += killer.kill(seed).status == -signal.SIGKILL
        assert state() in (before, after), f"seed {seed}"
        finish(command, disk, state, after)
    assert killed


def test_a_full_disk(own_mounts, command, disk, state, checkpoint):
    before, restore = state(), checkpoint()
    run(*command)
    after = state()
    stopped = 0
    for seed in seeds(2):
        restore()
        free = seed and int(2 ** random.Random(seed).uniform(15, 23))
        outcome = run(*command, fault=partial(small_disk, disk, free), status=None)
        if outcome.status:
            stopped += 1
            assert outcome.status == 1 and "Make room" in outcome.errors, f"seed {seed}"
            assert str(disk) in outcome.errors
        assert state() in ([before, after] if outcome.status else [after]), f"seed {seed}"
        finish(command, disk, state, after)
    assert stopped
