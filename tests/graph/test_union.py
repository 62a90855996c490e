"""Datasets with labels in place of reports, and the graphs that pool them with others."""

import pytest

from atag.etl.build import build
from atag.etl.cohort import find_cohort
from atag.etl.curation import decide
from atag.etl.graphs import load_graph
from atag.etl.snapshots import export_snapshot
from atag.snapshot import Snapshot
from tests.etl.corpora import write_csv, write_file


@pytest.fixture
def two_hospitals(tmp_path):
    labels = {"a": (1, 0), "b": (1, -1), "c": (0, 1), "d": (-1, 0), "e": (0, 0)}
    rows = [
        (study, f"L{study}", "train", write_file(tmp_path / f"{study}.png").name, *values)
        for study, values in labels.items()
    ]
    table = write_csv(tmp_path / "l.csv", "id,patient,split,image,Pneumothorax,Nodule", rows)
    box = [("a.png", "Pneumothorax", 0.1, 0.1, 0.2, 0.2)]
    boxes = write_csv(tmp_path / "b.csv", "image,label,x,y,width,height", box)
    build("films", table, boxes=boxes, min_count=1)
    texts = ["Small left pneumothorax.", "Mass.", "The lungs are clear."]
    rows = [(n, f"R{n}", "train", text) for n, text in enumerate(texts)]
    build("ward", write_csv(tmp_path / "r.csv", "id,patient,split,text", rows), min_count=1)


def test_union_has_every_node_and_shared_the_common_ones(two_hospitals):
    assert set(load_graph("shared").pairs) == {("pneumothorax", "left")}
    union = load_graph("union")
    assert [(a.name, a.count) for a in union.abnormalities] == [
        ("pneumothorax", 3),
        ("mass", 1),
        ("nodule", 1),
    ]
    assert {b for _, b in union.pairs} == {"left", "right", "small", "upper"}
    [edge] = union.edges  # which neither dataset's graph could have
    assert (edge.source, edge.target, "shared anatomy" in edge.reasons) == ("mass", "nodule", True)
    assert union.edge_index.tolist() == [[1, 2], [2, 1]]
    assert union.to_networkx().edges["pneumothorax", "pneumothorax/left"]["count"] == 1
    decide("reject", "union", "mass", why="Too rare.", who="tester")
    assert "mass" not in load_graph("union").names


def test_what_a_dataset_does_not_label_is_unknown(two_hospitals):
    snapshot = Snapshot.load(export_snapshot("union", ["films", "ward"]))
    ids = snapshot.studies["id"].to_list()

    def where(flags):
        return "".join(study for study, flag in zip(ids, flags, strict=True) if flag)

    known = dict(zip(snapshot.graph.names, map(where, snapshot.known.T), strict=True))
    assert known == {"pneumothorax": "abce012", "nodule": "acde012", "mass": "012"}
    pairs = zip(snapshot.graph.pairs, map(where, snapshot.known_attributes.T), strict=True)
    assert {b: studies for (_, b), studies in pairs} == {
        "left": "a012",
        "right": "a012",
        "upper": "a012",
        "small": "012",
    }
    assert where(snapshot.labels()["pneumothorax", "right"]) == "a"
    assert (where(snapshot.studies["normal"]), where(snapshot.known_normal)) == ("2", "abc012")
    [box] = snapshot.boxes.rows()
    assert box == (0, 0, "pneumothorax", "a.png", 0.1, 0.1, pytest.approx(0.3), pytest.approx(0.3))


def test_only_a_label_of_absence_meets_without(two_hospitals):
    def lacking(criterion):
        return "".join(find_cohort("films", lacking=criterion).studies["id"])

    assert [lacking(each) for each in ("nodule", "pneumothorax", "mass")] == ["ade", "ce", ""]
    assert lacking("left pneumothorax") == "ace"


def test_the_real_iu_and_nih(real_data):
    build("iu", real_data / "iu")
    assert build("nih", real_data / "nih").abnormalities == 14
    assert {"pneumothorax", "nodule", "pleural effusion"} <= set(load_graph("shared").names)
    snapshot = Snapshot.load(export_snapshot("union"))
    nih = (snapshot.studies["dataset"] == "nih").to_numpy()
    assert (snapshot.known[nih].any(0).sum(), len(snapshot.boxes)) == (14, 766)
    assert len(snapshot.studies.select("dataset", "patient", "split").filter(nih).unique()) == 1744
