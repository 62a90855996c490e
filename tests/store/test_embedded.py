import shutil

import ladybug
import pytest

from atag.errors import AtagError
from atag.etl.serving import load_store
from atag.etl.viewing import query
from atag.kg.store import open_store
from atag.kg.store.identity import workspace_id
from atag.workspace import Workspace
from tests.store.samples import GRAPH

COUNT = "MATCH (a:Abnormality {name: 'pleural effusion'}) RETURN a.count AS studies"


def test_another_ladybug_version_rebuilds_from_the_catalogue(clinic, monkeypatch):
    query(COUNT)
    monkeypatch.setattr(ladybug, "version", "99.0", raising=False)
    assert query(COUNT) == [{"studies": 16}]
    [file] = clinic.folder("graph").glob("*.lbdb")
    assert "99.0" in file.name


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:4] + b"\xff" + b[5:],
        lambda b: b[: len(b) // 2],
        lambda b: b"junk",
        lambda b: b"",
    ],
    ids=["storage version", "cut", "junk", "empty"],
)
def test_an_unreadable_file_is_rebuilt(clinic, damage):
    query(COUNT)
    [file] = clinic.folder("graph").glob("*.lbdb")
    file.write_bytes(damage(file.read_bytes()))
    assert query(COUNT) == [{"studies": 16}]


def test_an_interrupted_write_changes_nothing():
    with open_store() as store:
        store.write_graph(GRAPH)
    with pytest.raises(KeyboardInterrupt), open_store() as store:
        store.drop_graph("iu")
        raise KeyboardInterrupt
    with open_store() as store:
        assert store.read_graph("iu") == GRAPH


def test_studies_need_a_server(clinic):
    with pytest.raises(AtagError, match="serve --with-studies"):
        load_store(with_studies=True)


def test_a_copied_workspace_has_a_new_id_and_a_moved_one_keeps_it(workspace, tmp_path):
    original = workspace_id(workspace)
    copy = shutil.copytree(workspace.home, tmp_path / "copy")
    assert workspace_id(Workspace(copy)) != original
    moved = workspace.home.rename(tmp_path / "moved")
    assert workspace_id(Workspace(moved)) == original
