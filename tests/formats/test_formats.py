"""Every version opens what the earlier ones stored, and refuses what later ones did."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import ladybug
import pytest

from atag.errors import NewerFormatError
from atag.etl.curation import curation_log
from atag.etl.removal import remove_patient
from atag.etl.snapshot_index import list_snapshots
from atag.etl.viewing import show
from atag.extract.extractor import Extractor
from atag.kg.store import open_store
from atag.kg.store.rows import FORMAT
from atag.model.run import Run
from atag.snapshot import Snapshot
from tests.formats.contents import (
    catalogue_contents,
    findings_contents,
    graph_contents,
    run_contents,
    snapshot_contents,
)

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda archive: archive.name)
def expected(request, tmp_path):
    """Unpack an archive, whose `workspace` is then the default one."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


def test_the_catalogue_opens(workspace, expected):
    assert catalogue_contents(workspace) == expected["catalogue"]
    assert "findings" not in expected or findings_contents(workspace) == expected["findings"]
    removed_earlier = remove_patient("toy", "patient-0")
    assert (removed_earlier.studies, removed_earlier.snapshots) == (0, [])


def test_the_embedded_graph_opens_or_is_rebuilt(workspace, expected):
    if workspace.find(f"graph/*-format-{FORMAT}-ladybug-{ladybug.version}.lbdb"):
        with open_store() as store:
            assert graph_contents(store.read_graph("toy")) == expected["catalogue"]["graph"]
    assert graph_contents(show("toy").graph) == expected["catalogue"]["graph"]


def test_the_snapshot_opens(expected):
    [entry] = list_snapshots()
    assert entry.runs == ["/atag-fixture/stored/run"]
    assert snapshot_contents(Path(entry.path)) == expected["snapshot"]


def test_the_run_opens(tmp_path, expected):
    found = run_contents(tmp_path / "run", tmp_path / "frontal.png")

    def reported(run):  # the wording may change, but not what is found
        findings = Extractor().findings(run["report"])
        return {(f.abnormality, f.attributes) for f in findings if f.status != "absent"}

    assert reported(found) == reported(expected["run"]) != set()
    assert "no pneumothorax" not in found["report"].lower()
    assert found["probabilities"] == pytest.approx(expected["run"]["probabilities"], abs=2e-3)


def test_a_newer_catalogue_is_refused(workspace):
    with closing(sqlite3.connect(workspace.home / "catalogue.sqlite")) as catalogue, catalogue:
        catalogue.execute("UPDATE atag_format SET version_num = '99'")
    with pytest.raises(NewerFormatError, match="catalogue has format 99"):
        curation_log()


def test_a_newer_embedded_graph_is_refused_and_kept(workspace):
    [file] = workspace.find("graph/*.lbdb")
    newer = file.rename(file.with_name("0123-format-99-ladybug-9.9.lbdb"))
    with pytest.raises(NewerFormatError, match=r"embedded graph .* has format 99"):
        show("toy")
    assert newer.exists()


@pytest.mark.parametrize(("kind", "load"), [("snapshot", Snapshot.load), ("run", Run.load)])
def test_a_newer_folder_is_refused(tmp_path, kind, load):
    [manifest] = tmp_path.rglob(f"{kind}.json")
    manifest.write_text('{"format": 99}')
    with pytest.raises(NewerFormatError, match=f"The {kind} .* has format 99"):
        load(manifest.parent)
