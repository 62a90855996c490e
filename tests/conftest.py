import os
import subprocess
import sys
from pathlib import Path

import pytest

from atag.console import show_messages
from atag.workspace import Workspace

pytest_plugins = ["tests.stores", "tests.browser"]
show_messages()


@pytest.fixture(scope="session")
def real_data():
    """The folder with `iu`, `radlex`, `keys`, `cases` and `dicom`."""
    if not os.environ.get("ATAG_TEST_DATA"):
        pytest.skip("needs the real data: set ATAG_TEST_DATA")
    folder = Path(os.environ["ATAG_TEST_DATA"]).resolve()
    return folder / "data" if (folder / "data").is_dir() else folder


@pytest.fixture(scope="session", autouse=True)
def _no_users_servers():
    """Keep tests away from the databases that the developer's shell points at."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD", "ATAG_CATALOGUE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty workspace, which is also the default one."""
    monkeypatch.setenv("ATAG_HOME", str(tmp_path / "workspace"))
    return Workspace()


@pytest.fixture(scope="session")
def run_command():
    """Run `atag` or `atag-kg` as a user would, and check its exit status."""

    def run(program, *arguments, status=0):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def quick_settings():
    """A model that trains in a second or two, and learns little."""
    return [
        "backbone.name=filters",
        "backbone.image_size=32",
        "backbone.grid=4",
        "encoder.width=16",
        "decoder.width=16",
        "decoder.max_tokens=30",
        "encoder_schedule.epochs=2",
        "decoder_schedule.epochs=2",
    ]
