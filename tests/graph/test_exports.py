import io
import json
import subprocess
import sys

import pytest
import rdflib

from atag.errors import AtagError
from atag.etl.comparison import diff_graphs
from atag.etl.curation import decide
from atag.etl.exports import export_graph
from atag.etl.graphs import load_graph
from atag.etl.snapshots import export_snapshot
from atag.snapshot import Snapshot
from tests.graph.corpus import build_corpus, edges


def test_json_has_the_documented_fields(ward, run_command):
    document = json.loads(run_command("atag-kg", "export", "--graph", "ward").stdout)
    effusion = document["abnormalities"][0]
    assert [effusion[key] for key in ("name", "concept", "count")] == [
        "pleural effusion",
        "RID34539",
        10,
    ]
    assert effusion["attributes"][0].items() >= {"name": "left", "count": 6}.items()
    assert document["edges"] == [["atelectasis", "nodule"], ["atelectasis", "pleural effusion"]]


@pytest.mark.parametrize("format", ["json", "turtle", "graphml"])
def test_exports_hold_no_ids_and_no_sentences(ward, format):
    content = export_graph("ward", format).decode()
    assert "pleural effusion" in content
    assert not any(private in content for private in ("ward-study", "ward-patient", "Small left"))


def test_rare_cells_are_suppressed_even_when_pinned(ward):
    decide("pin", "ward", "pneumothorax", why="critical")
    found = []
    json.loads(export_graph("ward", suppress_below=5), object_hook=lambda o: found.append(o))
    assert {part["count"] for part in found if "count" in part} == {6, 7, 10}
    assert "pneumothorax" not in {part.get("name") for part in found}


def test_an_export_is_not_overwritten_unasked(ward, tmp_path):
    path = tmp_path / "graph.json"
    path.write_text("mine")
    with pytest.raises(AtagError, match="already exists"):
        export_graph("ward", out=path)
    assert path.read_text() == "mine"
    assert export_graph("ward", out=path, overwrite=True) == path.read_bytes()


def test_turtle_reaches_radlex_by_its_iris(ward):
    triples = rdflib.Graph().parse(data=export_graph("ward", "turtle"), format="turtle")
    rows = triples.query(
        """SELECT ?name ?studies {
            ?node atag:means/rdfs:subClassOf <http://www.radlex.org/RID/RID3775> ;
                  rdfs:label ?name ; atag:studies ?studies }"""
    )
    assert [(str(name), int(studies)) for name, studies in rows] == [("cardiomegaly", 7)]
    assert len(triples.query("SELECT ?edge { ?edge a atag:Edge }")) == 6


def test_graphml_is_read_by_networkx(ward):
    networkx = pytest.importorskip("networkx")
    graph = networkx.read_graphml(io.BytesIO(export_graph("ward", "graphml")))
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (9, 5 + 6)
    assert graph.nodes["n0"].items() >= {"label": "pleural effusion", "count": 10}.items()


def test_a_users_names_stay_text(tmp_path):
    networkx = pytest.importorskip("networkx")
    name = 'the "<b>" & é/sign'
    quoted = name.replace('"', '""')
    (tmp_path / "terms.csv").write_text(f'term,concept,kind\nxyzzy,"{quoted}",abnormality\n')
    build_corpus(tmp_path, "ward", {"There is xyzzy.": 3}, lexicon=tmp_path / "terms.csv")
    assert load_graph("ward").names == [name]
    triples = rdflib.Graph().parse(data=export_graph("ward", "turtle"), format="turtle")
    assert rdflib.Literal(name) in triples.objects()
    graph = networkx.read_graphml(io.BytesIO(export_graph("ward", "graphml")))
    assert graph.nodes["n0"]["label"] == name


def test_dgl_reads_the_graphs_that_the_model_uses(ward, dgl, tmp_path):
    from atag.model.encoders.graph_index import GraphIndex

    export_graph("ward", "dgl", tmp_path / "graph.bin")
    graphs, labels = dgl.load_graphs(str(tmp_path / "graph.bin"))
    names = json.loads(labels["names"].numpy().tobytes())
    graph = load_graph("ward")
    assert [abnormality["name"] for abnormality in names["abnormalities"]] == graph.names
    assert graphs[0].ndata["count"].tolist() == [0, 10, 7, 6, 3]
    layout = GraphIndex(graph)
    for exported, mask in zip(
        graphs, (layout.abnormality_graph, *layout.attribute_graphs), strict=True
    ):
        ends = zip(*(end.tolist() for end in exported.edges()), strict=True)
        assert [list(pair) for pair in ends] == mask.nonzero().tolist()


def test_a_dgl_file_gives_the_same_labels_and_its_own_edges(ward, dgl, tmp_path):
    path = str(tmp_path / "graph.bin")
    decide("merge", "ward", "mass", other="nodule", why="one class")
    export_graph("ward", "dgl", path)
    assert diff_graphs("ward", path).changes == []

    graphs, labels = dgl.load_graphs(path)
    graphs[0] = dgl.add_edges(graphs[0], [2], [4])
    dgl.save_graphs(path, graphs, labels)
    own, edited = (Snapshot.load(export_snapshot(name, ["ward"])) for name in ("ward", path))
    assert set(edges(edited.graph)) - set(edges(own.graph)) == {"cardiomegaly -- nodule"}
    assert (edited.abnormalities == own.abnormalities).all()
    assert (edited.attributes == own.attributes).all()


def test_a_dgl_file_holds_no_stray_memory(ward, dgl):
    assert set(export_graph("ward", "dgl")[32:4096]) == {0}


def test_a_truncated_dgl_file_is_refused(ward, dgl, tmp_path):
    content = export_graph("ward", "dgl")
    for length in (8, 40, len(content) // 2):
        (tmp_path / "graph.bin").write_bytes(content[:length])
        with pytest.raises(AtagError, match="not a graph that can be read"):
            export_snapshot(str(tmp_path / "graph.bin"))


@pytest.fixture
def saved_by_dgl(ward, dgl, tmp_path):
    """A file without our checksum."""
    path = tmp_path / "graph.bin"
    export_graph("ward", "dgl", path)
    dgl.save_graphs(str(path), *dgl.load_graphs(str(path)))
    return path


def test_damage_that_aborts_dgl_is_refused(saved_by_dgl):
    content = bytearray(saved_by_dgl.read_bytes())
    content[24:32] = (2**54).to_bytes(8, "little")  # the number of graphs
    saved_by_dgl.write_bytes(content)
    with pytest.raises(AtagError, match="DGL finds it damaged"):
        export_snapshot(str(saved_by_dgl), ["ward"])


@pytest.mark.parametrize("node", [-1, 1000])
def test_a_dgl_edge_to_no_node_is_refused(saved_by_dgl, dgl, node):
    sources = dgl.load_graphs(str(saved_by_dgl))[0][0].edges()[0].numpy().copy()
    whole, sources[-1] = sources.tobytes(), node
    saved_by_dgl.write_bytes(saved_by_dgl.read_bytes().replace(whole, sources.tobytes(), 1))
    with pytest.raises(AtagError, match="an edge ends outside its graph"):
        export_snapshot(str(saved_by_dgl), ["ward"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda graph: graph["edges"].append(["nodule", "mass"]), "lacks one of those nodes"),
        (lambda graph: graph["abnormalities"].append(graph["abnormalities"][0]), "repeated"),
        (lambda graph: graph.pop("abnormalities"), "missing required field"),
        (lambda graph: graph.update(format=2), "Upgrade ATAG"),
    ],
)
def test_a_faulty_json_file_is_refused(ward, tmp_path, edit, message):
    document = json.loads(export_graph("ward"))
    edit(document)
    (tmp_path / "graph.json").write_text(json.dumps(document))
    with pytest.raises(AtagError, match=message):
        export_snapshot(str(tmp_path / "graph.json"))


def test_only_dgl_needs_torch(ward):
    script = (
        "import sys; from atag.etl import exports, snapshots; exports.export_graph('ward'); "
        "snapshots.export_snapshot('ward'); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
