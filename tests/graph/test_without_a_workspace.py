"""A command that is run in the wrong folder must leave nothing there."""

from functools import partial

import pytest

from atag.errors import AtagError
from atag.etl.cohort import find_cohort
from atag.etl.comparison import diff_graphs, graph_stats
from atag.etl.curation import curation_log, decide
from atag.etl.exports import export_graph
from atag.etl.removal import remove_patient
from atag.etl.serving import load_store
from atag.etl.snapshot_index import list_snapshots
from atag.etl.snapshots import export_snapshot
from atag.etl.viewing import query, show


@pytest.mark.parametrize(
    "call",
    [
        graph_stats,
        show,
        load_store,
        partial(export_graph, "iu"),
        partial(export_snapshot, "iu"),
        partial(find_cohort, having=["nodule"]),
        partial(decide, "reject", "iu", "nodule", why="Vague"),
        partial(remove_patient, "iu", "7"),
    ],
)
def test_what_needs_a_dataset_says_how_to_build_one(call, workspace):
    with pytest.raises(AtagError, match="atag-kg build"):
        call()
    assert not workspace.home.exists()


def test_what_needs_none_works(each_store, workspace, tmp_path):
    export_graph("zhang", out=tmp_path / "zhang.json")
    assert diff_graphs("zhang", str(tmp_path / "zhang.json")).changes == []
    assert "pneumothorax" in str(show("zhang"))
    assert query("MATCH (c:Concept {workspace: $workspace}) RETURN count(c) AS n") == [{"n": 0}]
    assert curation_log() == list_snapshots() == []
    assert not workspace.home.exists()
