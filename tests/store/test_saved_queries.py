import zipfile

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.evidence import study_evidence
from atag.etl.cohort import find_cohort
from atag.etl.curation import curation_log, decide
from atag.etl.graphs import current_store, load_graph, refresh_graphs
from atag.etl.removal import remove_patient
from atag.etl.serving import export_browser_files, load_store
from atag.etl.viewing import query
from atag.extract.extractor import Extractor
from atag.kg.curation import in_force
from atag.kg.cypher import statement
from atag.kg.cypher.saved import FIELDS, saved_queries
from atag.kg.graph import Link, Node
from atag.kg.store.identity import workspace_id

SAVED = saved_queries()
EFFUSION = "pleural effusion"


def read(title, column, **parameters):
    parameters = (
        dict.fromkeys(FIELDS, "") | {"graph": "clinic", "abnormality": EFFUSION} | parameters
    )
    return [row[column] for row in query(SAVED[title].cypher, parameters)]


@pytest.fixture
def ask(clinic, on_neo4j, bolt):
    """Run a saved query as Browser does, and give its answer."""
    with current_store():
        pass

    def ask(title, abnormality=EFFUSION, *, typed=(), **parameters):
        cypher = SAVED[title].text
        for field, text in dict(typed).items():
            cypher = cypher.replace(f'{field}: ""', f'{field}: "{text}"', 1)
        session = {"workspace": workspace_id(clinic), "graph": "clinic", "who": "Dr A", "why": "so"}
        return bolt.run(cypher, session | {"abnormality": abnormality} | parameters).single()

    return ask


@pytest.fixture
def curate(ask):
    """Run it, let ATAG collect it, and run it again for the answer."""

    def curate(*arguments, **parameters):
        assert ask(*arguments, **parameters)["outcome"].startswith("Pending: ")
        with current_store():
            pass
        return ask(*arguments, **parameters)

    return curate


def test_reading_queries_on_both_stores(clinic, each_store):
    def rows(name, column, **parameters):
        cypher = statement(f"saved/{name}")
        values = {"graph": "clinic", "abnormality": EFFUSION} | parameters
        return [row[column] for row in query(cypher, values)]

    assert rows("attributes", "attribute") == ["left", "right", "large", "small"]
    assert rows("neighbours", "other") == ["atelectasis"]
    assert rows("radlex", "id")[:2] == ["RID34539", "RID4872"]
    assert len(rows("abnormality", "b")) == 4
    assert rows("overview", "edge")[0]["count"] == 16
    shared = rows("shared", "attributes", other_graph="clinic")
    assert sorted(shared[1]) == ["large", "left", "right", "small"]

    queues = ["review_abnormalities", "review_attributes", "review_edges"]
    before = [rows(queue, "abnormality") for queue in queues]
    assert before[0][0] == EFFUSION
    decide("accept", graph="clinic", abnormality=EFFUSION, why="seen")
    decide("accept", graph="clinic", abnormality=EFFUSION, attribute="left", why="seen")
    decide("accept", graph="clinic", abnormality=EFFUSION, other="atelectasis", why="seen")
    assert [len(rows(queue, "abnormality")) for queue in queues] == [len(b) - 1 for b in before]
    assert rows("decisions", "state") == ["in force"] * 3


def test_any_spelling_is_understood_and_an_empty_answer_has_a_reason(clinic, on_neo4j):
    title = "Attributes by type and count"
    for typed in ("Pleural Effusions ", "effusion", "rid34539"):
        assert read(title, "attribute", abnormality=typed) == ["left", "right", "large", "small"]
    assert read(title, "type", abnormality="efusion") == ['No abnormality is named "efusion".']
    assert "too rare, or was rejected" in read(title, "type", abnormality="Pneumothorax")[0]
    assert "no graph named" in read("The graph at a glance", "a", graph="iu")[0]
    assert "--with-studies" in read("Example sentences", "sentence")[0]
    assert read("Decisions so far", "id") == ["There are none."]
    assert read("RadLex parents and definition", "level")[:2] == [0, 1]
    for saved in SAVED.values():
        if saved.folder in ("Explore", "Review") and "Undo" not in saved.title:
            values = dict.fromkeys(FIELDS, "clinic") | {"graph": "clinic", "abnormality": "scar"}
            assert query(saved.cypher, values), saved.title


def test_every_verb_reaches_the_graph_and_survives_a_rebuild(curate, monkeypatch):
    curate("Pin an abnormality", "pneumothorax")
    curate("Add an abnormality edge", other="cardiomegaly")
    curate("Reject an abnormality edge", other="atelectasis")
    curate("Reject an attribute", attribute="large")
    curate("Merge an attribute into another", attribute="right", other_attribute="left")
    curate("Remap an abnormality", concept="RID4872")
    curate("Accept an abnormality", "cardiomegaly")
    curate("Reject an abnormality", "scar")
    mistake = curate("Reject an abnormality", "atelectasis")["id"]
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


def test_the_answer_names_the_decision_or_why_it_was_refused(ask, curate):
    assert ask("Reject an abnormality", why="")["outcome"] == "Nothing was recorded: say why."
    assert curate("Reject an abnormality", "Scars")["outcome"] == "In force: reject scar."
    assert curate("Pin an abnormality", "PTX")["outcome"] == "In force: pin pneumothorax."
    slips = {
        "Did you mean 'pneumothorax'": curate("Pin an abnormality", "pneumotorax"),
        "is already in force": curate("Pin an abnormality", "pneumothorax", why="again"),
        "is not in the graph": curate("Reject an abnormality edge", other="cardiomegaly"),
        "no concept with the id": curate("Remap an abnormality", concept="RID999999"),
    }
    for cause, answer in slips.items():
        assert answer["outcome"].startswith("Refused: ") and cause in answer["outcome"]
    assert read("Decisions so far", "state").count("refused") == 4

    automatic = curation_log()[-1]
    assert "which was refused" in curate("Undo a decision", decision=automatic.id)["outcome"]
    with pytest.raises(AtagError, match="which was refused"):
        decide("undo", other=automatic.id, why="bring it back")
    assert list(map(str, in_force(curation_log()))) == ["reject scar", "pin pneumothorax"]


def test_what_is_typed_is_never_mixed_with_old_parameters(ask, curate):
    assert not any(":param" in saved.text.split("WITH")[0] for saved in SAVED.values())
    reject = "Reject an abnormality"
    assert "say why" in ask(reject, typed={"abnormality": "scar"})["outcome"]
    answer = curate(reject, typed={"abnormality": "scar", "why": "vague"})
    assert (answer["outcome"], answer["why"]) == ("In force: reject scar.", "vague")


def test_browser_finds_the_studies_that_a_cohort_does(on_neo4j, tmp_path):
    texts = ["Left effusion.", "Bilateral effusions.", "Left hemothorax.", "Left lung mass."]
    texts += ["Right effusion.", "Possible left effusion.", "Left nodule.", "No effusion."]
    rows = [f"S{number},train,{text}" for number, text in enumerate(texts)]
    (tmp_path / "reports.csv").write_text("\n".join(["id,split,text", *rows]))
    build("clinic", tmp_path / "reports.csv", min_count=1)
    load_store(with_studies=True)
    decide("merge", "clinic", "mass", other="nodule", why="one class")
    for attribute, abnormality in [("left", "Effusion"), ("", "effusion"), ("LEFT", "nodule")]:
        found = read(
            "Studies with a finding", "study", abnormality=abnormality, attribute=attribute
        )
        assert len(found) > 1
        assert (
            found == find_cohort("clinic", [f"{attribute} {abnormality}"]).studies["id"].to_list()
        )


def test_an_example_sentence_says_what_its_row_says(real_data):
    build("iu", real_data / "iu")
    extractor = Extractor()
    for study in study_evidence("iu"):
        if study.id in ("CXR124", "CXR1117", "CXR1422"):
            assert study.examples
            for example in study.examples:
                said = [
                    (f.abnormality, f.status, tuple(sorted(a.name for a in f.attributes)))
                    for f in extractor.findings(example.sentence)
                ]
                assert (example.abnormality, example.status, example.attributes) in said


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
    doubts = read("Example sentences", "sentence", status="Uncertain")
    assert set(doubts) == {"Possible pleural effusion."}

    note = "MATCH (s:Study {workspace: $id, patient: 'P0'}) CREATE (:Note {by: $id})-[:ON]->(s)"
    bolt.run(note, id=workspace_id(clinic)).consume()
    remove_patient("clinic", "P0")
    assert query("MATCH (:Note {by: $workspace})-[:ON]->(s) RETURN s") == [{"s": {}}]
    assert query("MATCH (n:Study|Example {workspace: $workspace}) RETURN n") == []
    load_store(with_studies=True)
    assert len(cohort()) == 7
    load_store()
    assert cohort() == [None]


def test_files_for_another_browser(clinic, tmp_path):
    command = export_browser_files(tmp_path / "browser")
    assert command.startswith(f':params {{workspace: "{workspace_id(clinic)}", graph: "clinic"')
    assert len(zipfile.ZipFile(tmp_path / "browser/saved-queries.zip").namelist()) == len(SAVED)
    assert "node.Abnormality {\n  color:" in (tmp_path / "browser/style.grass").read_text()
