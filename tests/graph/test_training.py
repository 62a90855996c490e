"""Each kind of graph reaches a trained model."""

import pytest

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.comparison import diff_graphs
from atag.etl.curation import decide
from atag.etl.exports import export_graph
from atag.etl.snapshot_index import list_snapshots
from atag.model.presets import configure
from atag.snapshot import read_graph
from atag.training import train
from atag.workspace import Workspace


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    """Two synthetic datasets, with a pinned abnormality that no study has."""
    folder = tmp_path_factory.mktemp("toys")
    workspace = Workspace(folder / "workspace")
    for seed, name in enumerate(("north", "south")):
        build(name, write_dataset(folder / name, 40, seed=seed), min_count=2, workspace=workspace)
        decide("pin", name, "pneumoperitoneum", why="critical", workspace=workspace)
    return workspace


@pytest.mark.parametrize("kind", ["shared", "zhang", "dgl"])
def test_a_run_holds_the_graph_that_it_was_given(request, toys, kind, tmp_path, quick_settings):
    graph = kind
    if kind == "dgl":
        request.getfixturevalue("dgl")
        graph = str(tmp_path / "graph.bin")
        export_graph("south", "dgl", graph, workspace=toys)
    config = configure(settings=quick_settings)
    run = train(graph, datasets=["north"], out=tmp_path / "run", config=config, workspace=toys)

    assert ("pneumoperitoneum" in read_graph(run).names) == (kind != "zhang")
    assert diff_graphs(graph, str(run), toys).changes == []
    assert list_snapshots(toys)[-1].runs == [str(run)]
