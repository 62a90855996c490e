import shutil

import pytest

from atag.workspace import Workspace
from tests.graph.corpus import OTHER, TESTING, TRAINING, build_corpus


@pytest.fixture(scope="session")
def _catalogues(tmp_path_factory):
    """The catalogue with one dataset, and with two."""
    folder = tmp_path_factory.mktemp("graphs")
    workspace = Workspace(folder / "workspace")
    for name, *texts in (("ward", TRAINING, TESTING), ("clinic", OTHER)):
        build_corpus(folder, name, *texts, workspace=workspace)
        shutil.copy(workspace.home / "catalogue.sqlite", folder / f"{name}.sqlite")
    return folder


@pytest.fixture
def ward(_catalogues, workspace):
    shutil.copy(_catalogues / "ward.sqlite", workspace.folder() / "catalogue.sqlite")


@pytest.fixture
def ward_and_clinic(_catalogues, workspace):
    shutil.copy(_catalogues / "clinic.sqlite", workspace.folder() / "catalogue.sqlite")


@pytest.fixture
def dgl(monkeypatch):
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    return pytest.importorskip("dgl", reason="needs DGL, which has no build past Python 3.11")
