"""Nothing is overwritten unasked, and what fails leaves nothing behind."""

import os
from contextlib import contextmanager
from functools import partial

import pytest

from atag.errors import AtagError
from atag.etl.build import build, building_lock
from atag.etl.catalogue.datasets import built_datasets
from atag.etl.curation import curation_log
from atag.etl.graphs import load_graph
from atag.etl.viewing import show
from atag.io.atomic import atomic_path, discard_drafts
from atag.workspace import Workspace
from tests.etl.corpora import write_file, write_hospital
from tests.faults.processes import Command, run, small_disk


@pytest.mark.parametrize(
    "command",
    [
        "export",
        "export --format snapshot",
        "show",
        "cohort --with effusion",
        "curate export",
        "saved-queries",
    ],
)
def test_an_output_is_not_overwritten_unasked(curated, tmp_path, command):
    mine = write_file(tmp_path / "folder" / "mine", "mine")
    for out in (mine, mine.parent):
        assert "already exists" in run("atag-kg", *command.split(), "--out", out, status=1).errors
    assert [file.read_text() for file in mine.parent.iterdir()] == ["mine"]


def test_of_two_writers_the_slower_is_refused(disk):
    with pytest.raises(AtagError, match="already exists"), atomic_path(disk / "out") as slower:
        slower.write_text("slower")
        with atomic_path(disk / "out") as quicker:
            quicker.write_text("quicker")
        discard_drafts(disk)
        assert slower.exists()
    assert [file.read_text() for file in disk.iterdir()] == ["quicker"]


def test_a_link_is_written_through_and_a_pipe_is_not_replaced(disk):
    (disk / "link").symlink_to(write_file(disk / "file"))
    with atomic_path(disk / "link", overwrite=True) as draft:
        draft.write_text("new")
    assert (disk / "file").read_text() == "new"
    os.mkfifo(disk / "pipe")
    with (
        pytest.raises(AtagError, match="pipe or a device"),
        atomic_path(disk / "pipe", overwrite=True),
    ):
        pass


@contextmanager
def redirected_to_a_full_disk(disk):
    with small_disk(disk, free=0):
        os.dup2(os.open(disk / "labels.csv", os.O_WRONLY | os.O_CREAT), 1)
        yield


def test_results_that_do_not_fit_on_their_disk(own_mounts, disk):
    table = write_hospital(disk / "t.csv", range(3))
    outcome = run(
        "atag-kg", "label", table, fault=partial(redirected_to_a_full_disk, disk), status=1
    )
    assert outcome.errors == "Error: The output is cut short: No space left on device.\n"


@pytest.mark.parametrize("dataset", ["h", "iu", "not/a name"])
def test_a_failed_first_build_leaves_no_workspace(tmp_path, disk, dataset):
    source = None if dataset == "iu" else write_hospital(tmp_path / "t.csv", [1, 1])
    with pytest.raises(AtagError):
        build(dataset, source, workspace=Workspace(disk / "deep" / "workspace"))
    assert list(disk.iterdir()) == []

    mine = [write_file(disk / "notes.txt"), disk / "empty"]
    mine[1].mkdir()
    with pytest.raises(AtagError):
        build(dataset, source, workspace=Workspace(disk))
    assert set(disk.iterdir()) == set(mine)


def test_a_build_that_waited_for_a_failed_first_one(tmp_path, workspace):
    table = write_hospital(tmp_path / "t.csv", range(3))
    with pytest.raises(KeyboardInterrupt), building_lock(workspace):
        waiting = Command("atag-kg", "build", "--dataset", "h", "--source", table)
        waiting.await_message("Waiting for another")
        raise KeyboardInterrupt
    assert waiting.finish().status == 0
    assert [dataset.name for dataset in built_datasets(workspace)] == ["h"]
    assert workspace.home.stat().st_mode & 0o077 == 0


def test_builds_and_decisions_that_start_together_all_count(curated, tmp_path):
    lines = [
        f"build --dataset h --add --source {write_hospital(tmp_path / 'a.csv', range(30, 60))}",
        f"build --dataset h --add --source {write_hospital(tmp_path / 'b.csv', range(60, 90))}",
        "curate pin --abnormality pneumothorax --why Critical",
        "curate pin --abnormality fracture --why Critical",
    ]
    commands = [Command("atag-kg", *line.split()) for line in lines]
    assert [command.finish().status for command in commands] == [0] * len(lines)
    assert build("h").contents.studies == 90
    assert len(curation_log()) == 3
    assert show("h").graph == load_graph("h")
