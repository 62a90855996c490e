"""Whatever stops a build, the earlier state is whole or the new one is."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.bulk import BATCH
from atag.etl.catalogue.database import writer_lock
from tests.etl.corpora import write_hospital

LARGE = 3 * BATCH
SIZES = "SELECT (SELECT count(*) FROM studies), (SELECT count(*) FROM findings)"


def start_build(dataset, source, **options):
    program = Path(sys.executable).with_name("atag-kg")
    command = [program, "build", "--dataset", dataset, "--source", source, "--replace"]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture
def large(tmp_path):
    """A source that replaces the three studies already built. It has as many findings as rows."""
    build("h", write_hospital(tmp_path / "small.csv", range(3)))
    return write_hospital(tmp_path / "large.csv", range(3, 3 + LARGE))


def test_a_late_fault_in_the_source_changes_nothing(each_catalogue, large, dump):
    before = dump()
    with large.open("a") as stream:
        stream.write("0003,P,Again.\n")
    with pytest.raises(AtagError, match="Duplicate id"):
        build("h", large, min_count=1)
    assert dump() == before


def test_a_limit_on_the_size_of_files(large, dump):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    before = dump()
    with start_build("h", large, preexec_fn=fill) as process:
        message = process.stderr.read()
    assert process.returncode == 1
    assert "disk" in message and "Traceback" not in message
    assert dump() == before
    assert build("h", large, replace=True).contents.studies == LARGE


def test_two_builds_take_turns(each_catalogue, tmp_path, workspace, select):
    table = write_hospital(tmp_path / "t.csv", range(30))
    with writer_lock(workspace):
        processes = [start_build(name, table) for name in "ab"]
        assert all("Waiting for another" in process.stderr.readline() for process in processes)
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    assert select(SIZES) == [(60, 60)]
