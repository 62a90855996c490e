import shutil
import subprocess
import sys

import pytest

from atag.etl.build import build
from atag.etl.curation import decide
from atag.etl.graphs import refresh_graphs
from atag.workspace import Workspace
from tests.etl.corpora import write_hospital

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*"]  # fork, /proc and mounts


@pytest.fixture(scope="session")
def _curated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curated")
    workspace = Workspace(folder / "workspace")
    build("h", write_hospital(folder / "first.csv", range(30)), min_count=1, workspace=workspace)
    decide("reject", "h", "pleural effusion", "small", why="Vague", workspace=workspace)
    refresh_graphs(workspace)
    (workspace.home / "identity.json").unlink()
    return workspace.home


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The default workspace, in a folder that a test can put on a disk of its own."""
    (tmp_path / "disk").mkdir()
    monkeypatch.setenv("ATAG_HOME", str(tmp_path / "disk" / "workspace"))
    return Workspace()


@pytest.fixture(autouse=True)
def disk(workspace):
    return workspace.home.parent


@pytest.fixture
def curated(_curated, workspace):
    """The dataset `h`, with 30 studies and one decision."""
    shutil.copytree(_curated, workspace.home)


@pytest.fixture
def checkpoint(disk, tmp_path):
    """Copies the disk, and gives the function that brings it back to that state."""

    def save():
        copy = shutil.copytree(disk, tmp_path / "checkpoint")

        def restore():
            shutil.rmtree(disk)
            shutil.copytree(copy, disk)

        return restore

    return save


@pytest.fixture(scope="session")
def own_mounts(tmp_path_factory):
    trial = ["unshare", "-Urm", "mount", "-t", "tmpfs", "none", tmp_path_factory.mktemp("mount")]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs user namespaces, to make a small file system")
