import shutil

import pytest

from atag.review.server import serving
from atag.workspace import Workspace
from tests.graph.corpus import build_corpus
from tests.review.corpus import TESTING, TRAINING


@pytest.fixture(scope="session")
def _catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    build_corpus(folder, "ward", TRAINING, TESTING, workspace=Workspace(folder / "workspace"))
    return folder / "workspace" / "catalogue.sqlite"


@pytest.fixture
def ward(_catalogue, workspace):
    shutil.copy(_catalogue, workspace.folder() / "catalogue.sqlite")


@pytest.fixture
def link(ward):
    with serving() as link:
        yield link
