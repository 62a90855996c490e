import zipfile

import pytest

from atag.etl.curation import curation_log, decide
from atag.etl.graphs import current_store, load_graph, refresh_graphs
from atag.etl.removal import remove_patient
from atag.etl.serving import export_browser_files, load_store
from atag.etl.viewing import query
from atag.kg.cypher.saved import saved_queries
from atag.kg.graph import Link, Node
from atag.kg.store.identity import workspace_id

SAVED = saved_queries()
EFFUSION = "pleural effusion"


def read(title, column, **parameters):
    parameters = {"graph": "clinic", "abnormality": EFFUSION} | parameters
    return [row[column] for row in query(SAVED[title].cypher, parameters)]


@pytest.fixture
def curate(clinic, on_neo4j, bolt):
    """Run a saved query as Browser does, and give its answer."""

    def curate(title, abnormality=EFFUSION, **parameters):
        with current_store():
            pass
        session = {"workspace": workspace_id(clinic), "graph": "clinic", "who": "Dr A", "why": "so"}
        values = session | {"abnormality": abnormality} | parameters
        return bolt.run(SAVED[title].cypher, values).single()["outcome"]

    return curate


def test_reading_queries_on_both_stores(clinic, each_store):
    assert read("Attributes by type and count", "attribute") == ["left", "right", "large", "small"]
    assert read("An abnormality's edges", "other") == ["atelectasis"]
    assert read("RadLex parents and definition", "id")[:2] == ["RID34539", "RID4872"]
    assert len(read("An abnormality and its attributes", "b")) == 4
    assert read("The graph at a glance", "edge")[0]["count"] == 16
    shared = read("What two datasets share", "attributes", other_graph="clinic")
    assert sorted(shared[1]) == ["large", "left", "right", "small"]

    queues = [f"{kind} that await review" for kind in ("Abnormalities", "Attributes", "Edges")]
    before = [read(queue, "abnormality") for queue in queues]
    assert before[0][0] == EFFUSION
    decide("accept", graph="clinic", abnormality=EFFUSION, why="seen")
    decide("accept", graph="clinic", abnormality=EFFUSION, attribute="left", why="seen")
    decide("accept", graph="clinic", abnormality=EFFUSION, other="atelectasis", why="seen")
    assert [len(read(queue, "abnormality")) for queue in queues] == [len(b) - 1 for b in before]
    assert read("Decisions so far", "state") == ["in force"] * 3


def test_every_verb_reaches_the_graph_and_survives_a_rebuild(curate, monkeypatch):
    curate("Pin an abnormality", "pneumothorax")
    curate("Add an abnormality edge", other="cardiomegaly")
    curate("Reject an abnormality edge", other="atelectasis")
    curate("Reject an attribute", attribute="large")
    curate("Merge an attribute into another", attribute="right", other_attribute="left")
    curate("Remap an abnormality", concept="RID4872")
    curate("Accept an abnormality", "cardiomegaly")
    curate("Reject an abnormality", "scar")
    mistake = curate("Reject an abnormality", "atelectasis").split()[-1].rstrip(".")
    curate("Undo a decision", decision=mistake)
    graph = refresh_graphs()["clinic"]

    assert set(graph.names) == {EFFUSION, "pneumothorax", "cardiomegaly", "atelectasis"}
    assert Link.between(Node(EFFUSION), Node("cardiomegaly")) in graph.links
    assert Link.between(Node(EFFUSION), Node("atelectasis")) not in graph.links
    effusion = graph.nodes[Node(EFFUSION)]
    assert {b.name: b.count for b in effusion.attributes} == {"left": 16, "small": 8}
    assert effusion.concept == "RID4872"
    assert [(d.who, d.why) for d in curation_log()] == [("Dr A", "so")] * 10
    monkeypatch.delenv("NEO4J_URI")
    assert load_graph("clinic") == graph


def test_a_slip_records_nothing_and_says_so(curate):
    assert "has no abnormality efusion" in curate("Reject an abnormality", "efusion")
    assert "has no attribute mild" in curate("Reject an attribute", attribute="mild")
    assert "say why" in curate("Reject an abnormality", why="...")
    assert curation_log() == []


def test_studies_are_loaded_only_on_request_and_go_with_their_patient(clinic, on_neo4j, bolt):
    def cohort():
        return read("Studies with a finding", "patient", attribute="left")

    load_store()
    everything = str(query("MATCH (n {workspace: $workspace}) RETURN n"))
    assert "adjacent atelectasis" not in everything
    assert "P10" not in everything

    load_store(with_studies=True)
    assert set(cohort()) == {f"P{number}" for number in range(0, 40, 5)}
    statuses = read("Example sentences", "status")
    assert list(dict.fromkeys(statuses)) == ["present", "uncertain", "absent"]
    assert "Possible pleural effusion." in read("Example sentences", "sentence")

    note = "MATCH (s:Study {workspace: $id, patient: 'P0'}) CREATE (:Note {by: $id})-[:ON]->(s)"
    bolt.run(note, id=workspace_id(clinic)).consume()
    remove_patient("clinic", "P0")
    assert query("MATCH (:Note {by: $workspace})-[:ON]->(s) RETURN s") == [{"s": {}}]
    assert query("MATCH (n:Study|Example {workspace: $workspace}) RETURN n") == []
    load_store(with_studies=True)
    assert len(cohort()) == 7
    load_store()
    assert cohort() == []


def test_files_for_another_browser(clinic, tmp_path):
    command = export_browser_files(tmp_path / "browser")
    assert command.startswith(f':params {{workspace: "{workspace_id(clinic)}", graph: "clinic"')
    assert len(zipfile.ZipFile(tmp_path / "browser/saved-queries.zip").namelist()) == len(SAVED)
    assert "node.Abnormality {\n  color:" in (tmp_path / "browser/style.grass").read_text()
