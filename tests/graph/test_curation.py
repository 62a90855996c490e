import io
import json
from datetime import UTC, datetime

import pytest

from atag.errors import AtagError
from atag.etl.curation import curation_log, decide, review_queue
from atag.etl.decision_file import apply_decisions, export_decisions
from atag.etl.graphs import load_graph
from atag.etl.snapshots import export_snapshot
from atag.kg.graph import Node
from atag.snapshot import Snapshot
from atag.workspace import Workspace
from tests.graph.corpus import OTHER, TESTING, TRAINING, build_corpus, counts, edges

EFFUSION = "pleural effusion"


def curate(verb, *names, graph="ward"):
    return decide(verb, graph, *names, why="seen in review")


def undo(decision):
    return decide("undo", other=decision.id, why="a mistake")


@pytest.mark.parametrize(
    ("decision", "gone", "changed"),
    [
        (("reject", "atelectasis"), ["atelectasis", "atelectasis/base"], {}),
        (("reject", EFFUSION, "small"), [f"{EFFUSION}/small"], {}),
        (("pin", "pneumothorax"), [], {"pneumothorax": 1}),
        (("pin", "pneumoperitoneum"), [], {"pneumoperitoneum": 0}),
        (("pin", EFFUSION, "loculated"), [], {f"{EFFUSION}/loculated": 0}),
        (("merge", "nodule", "", "mass"), ["nodule"], {"mass": 5}),
        (("merge", "mass", "", "pneumothorax"), [], {"pneumothorax": 3}),  # two rare ones
        (("merge", EFFUSION, "large", "small"), [f"{EFFUSION}/large"], {f"{EFFUSION}/small": 10}),
        (
            ("merge", "atelectasis", "", EFFUSION),  # a study with both counts once
            ["atelectasis", "atelectasis/base"],
            {f"{EFFUSION}/base": 6},
        ),
    ],
)
def test_a_decision_changes_the_graph_and_the_labels_until_undone(ward, decision, gone, changed):
    original, before = export_snapshot("ward"), counts(load_graph("ward"))
    made = curate(*decision)
    expected = {name: count for name, count in before.items() if name not in gone} | changed
    snapshot = Snapshot.load(export_snapshot("ward"))
    training = (snapshot.studies["split"] == "train").to_numpy()
    assert counts(snapshot.graph) == expected
    assert {str(node): c[training].sum() for node, c in snapshot.labels().items()} == expected
    undo(made)
    assert export_snapshot("ward") == original


def test_edges_are_rejected_and_added_either_way_round(ward):
    before = edges(load_graph("ward"))
    curate("reject", EFFUSION, "", "atelectasis")
    curate("reject", EFFUSION, "right", "left")
    curate("link", EFFUSION, "", "cardiomegaly")
    del before[f"atelectasis -- {EFFUSION}"], before[f"{EFFUSION}/left -- {EFFUSION}/right"]
    assert edges(load_graph("ward")) == before | {f"cardiomegaly -- {EFFUSION}": (("curator",), 4)}


def test_remap_changes_the_concept(ward):
    curate("remap", "cardiomegaly", "", "rid3775")
    assert load_graph("ward").nodes[Node("cardiomegaly")].concept == "RID3775"


def test_merges_chain_and_an_undo_can_be_undone(ward):
    curate("merge", "pneumothorax", "", "mass")
    second = curate("merge", "mass", "", "nodule")
    undo(undo(second))
    nodule = load_graph("ward").nodes[Node("nodule")]
    assert (nodule.count, nodule.includes) == (6, ("mass", "pneumothorax"))


def test_decisions_survive_a_new_source(ward, tmp_path):
    curate("reject", "cardiomegaly")
    curate("pin", "pneumothorax")
    build_corpus(tmp_path, "ward", OTHER, replace=True)
    assert set(load_graph("ward").names) == {EFFUSION, "emphysema", "nodule", "pneumothorax"}


def test_shared_inherits_decisions_and_takes_its_own(ward_and_clinic):
    curate("reject", "cardiomegaly", graph="clinic")
    curate("merge", "mass", "", "nodule")
    curate("link", "nodule", "", EFFUSION)
    curate("reject", EFFUSION, "left", graph="shared")
    shared = load_graph("shared")
    assert counts(shared) == {EFFUSION: 14, "nodule": 8}
    assert edges(shared) == {f"nodule -- {EFFUSION}": (("curator",), 0)}
    assert (EFFUSION, "left") in load_graph("ward").pairs


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (("reject", "kardiomegaly"), "Did you mean 'cardiomegaly'"),
        (("reject", "emphysema"), "not in the graph ward"),
        (("reject", "cardiomegaly", "", "nodule"), "'cardiomegaly -- nodule' is not in the graph"),
        (("reject", "atelectasis"), "already rejected"),
        (("pin", "emphysema", "mild"), "'emphysema' is not in the graph"),
        (("pin", "mass"), "merged into 'nodule'"),
        (("merge", "nodule", "", "mass"), "merged into 'nodule'"),
        (("merge", "nodule", "", "atelectasis"), "is rejected"),
        (("merge", "nodule", "", "Nodules"), "two different nodes"),
        (("link", "nodule"), "needs the node to link to"),
        (("remap", "nodule", "", "RID99999999"), "no concept with the id"),
        (("merge", "mass", "", "nodule"), "merged into 'nodule'"),
        (("undo", "", "", "zzz"), "No decisions have an id"),
    ],
)
def test_a_senseless_decision_is_refused_and_not_logged(ward, decision, message):
    earlier = [curate("reject", "atelectasis"), curate("merge", "mass", "", "nodule")]
    with pytest.raises(AtagError, match=message):
        curate(*decision)
    assert curation_log() == earlier


def test_a_decision_is_not_made_twice(ward):
    first = curate("pin", "pneumothorax")
    with pytest.raises(AtagError, match=f"already in force, as {first.id}"):
        curate("pin", "PTX")
    undo(first)
    assert curate("pin", "pneumothorax") != first


def test_a_file_with_an_unknown_column_is_refused(ward, tmp_path):
    (path := tmp_path / "edits.csv").write_text(
        f"graph,verb,abnormality,attr,why\nward,reject,{EFFUSION},left,unreliable\n"
    )
    with pytest.raises(AtagError, match="attr"):
        apply_decisions(path)
    assert curation_log() == []


def test_a_decision_needs_a_reason(ward):
    with pytest.raises(AtagError, match="why it was made"):
        decide("reject", "ward", "nodule", why=" ")


def test_the_queue_puts_the_frequent_and_doubtful_first(ward):
    assert [(item.abnormality, item.uncertain) for item in review_queue()[:2]] == [
        (EFFUSION, 3),
        ("cardiomegaly", 0),
    ]
    before = load_graph("ward")
    curate("accept", EFFUSION)
    assert review_queue()[0].abnormality == "cardiomegaly"
    assert load_graph("ward") == before


def test_the_commands_record_who_when_and_why(ward, run_command, monkeypatch):
    monkeypatch.setenv("ATAG_USER", "curator-1")
    reject = ("atag-kg", "curate", "reject", "--graph", "ward", "--abnormality", "Effusions")
    run_command(*reject, "--attribute", "LEFT", "--why", "unreliable")
    [entry] = json.loads(run_command("atag-kg", "curate", "log", "--json").stdout)
    assert (entry["abnormality"], entry["attribute"]) == (EFFUSION, "left")
    assert (entry["who"], entry["why"]) == ("curator-1", "unreliable")
    assert abs((datetime.now(UTC) - datetime.fromisoformat(entry["made_at"])).days) <= 1
    run_command("atag-kg", "curate", "undo", entry["id"][:6], "--why", "it is reliable")
    assert "(undone)" in run_command("atag-kg", "curate", "log").stdout


def test_the_text_file_carries_the_log_to_another_workspace(ward, tmp_path):
    decide("pin", "ward", "pneumothorax", why='=1+1, "quoted"\nand a second line')
    undo(curate("reject", "nodule"))
    curate("merge", "mass", "", "nodule")
    stream = io.StringIO()
    export_decisions(stream)
    assert "'=1+1" in stream.getvalue()
    (tmp_path / "log.csv").write_text(stream.getvalue())

    other = Workspace(tmp_path / "other")
    build_corpus(tmp_path, "ward", TRAINING, TESTING, workspace=other)
    assert apply_decisions(tmp_path / "log.csv", workspace=other) == curation_log()
    assert apply_decisions(tmp_path / "log.csv", workspace=other) == []
    assert load_graph("ward", other) == load_graph("ward")


def test_a_file_written_by_hand_is_applied_once_and_whole_or_not_at_all(ward, tmp_path):
    path = tmp_path / "decisions.csv"
    good = "Graph;Verb;Abnormality;Why\nward;Reject;Nodules;too few\n"
    path.write_text(good + "ward;pin;pneumotorax;critical\n")
    with pytest.raises(AtagError, match=r"row 3.*Did you mean 'pneumothorax'"):
        apply_decisions(path)
    assert curation_log() == []
    path.write_text(good)
    [decision] = apply_decisions(path)
    assert (str(decision), apply_decisions(path)) == ("reject nodule", [])
    path.write_text(f"id,graph,verb,abnormality,why\n{decision.id},ward,pin,nodule,too few\n")
    with pytest.raises(AtagError, match="a record cannot change"):
        apply_decisions(path)
