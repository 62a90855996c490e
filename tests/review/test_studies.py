"""Reviews of single studies and added terms, through the Python calls."""

import pytest
from msgspec.structs import replace

from atag.demo.datasets import write_dataset
from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.cohort import find_cohort
from atag.etl.curation import decide
from atag.etl.explanation import explain
from atag.etl.graphs import load_graph
from atag.etl.removal import remove_dataset, remove_patient
from atag.etl.snapshots import export_snapshot
from atag.model.generate import ReportWriter
from atag.model.presets import configure
from atag.review.accuracy import Share, extractor_accuracy
from atag.review.history import history
from atag.review.queues import queue
from atag.review.reports import Query, find_reports
from atag.review.session import Session
from atag.review.studies import Correction, read_study, review_study, undo_review
from atag.review.terms import add_term, added_terms, remove_term, unknown_phrases
from atag.snapshot import Snapshot
from atag.training import train
from tests.etl.conftest import postgresql  # noqa: F401 (a fixture)
from tests.graph.corpus import build_corpus, counts
from tests.review.corpus import EFFUSION, NODULE, PNEUMOTHORAX, TESTING, TRAINING, UNREAD


def said(study):
    return [(f.abnormality, f.status) for f in read_study(study).findings]


def cohort(*having):
    return find_cohort(having=having).studies["id"].to_list()


def labels_of(study):
    snapshot = Snapshot.load(export_snapshot("ward"))
    row = snapshot.abnormalities[snapshot.studies["id"].index_of(study)]
    return {name for name, present in zip(snapshot.graph.names, row, strict=True) if present}


def extract_everything_again(tmp_path):
    (tmp_path / "more.csv").write_text("term,concept,kind\nzorblax,,abnormality\n")
    assert build("ward", lexicon=tmp_path / "more.csv").extracted == 60


def test_a_correction_reaches_cohorts_graphs_and_snapshots_and_outlives_extraction(ward, tmp_path):
    review_study(NODULE, remove="nodules", add="spiculated right lung mass", why="It is 4 cm")
    for again in (True, False):
        assert cohort("right mass") == [NODULE] and NODULE not in cohort("nodule")
        found = counts(load_graph("ward"))
        assert (found["nodule"], found["mass"]) == (4, 5)
        assert labels_of(NODULE) == {"mass", "emphysema"}
        if again:
            extract_everything_again(tmp_path)
    [present, *_] = explain("ward", "mass").evidence
    assert [example.sentences for example in present.examples] == [("There is a lung mass.",)]


def test_a_review_overrules_annotations_too(tmp_path):
    (tmp_path / "indiana_reports.csv").write_text(
        "uid,MeSH,Problems,findings,impression\n"
        "1,Cardiomegaly/mild,Cardiomegaly,Left effusion.,\n2,normal,normal,Clear lungs.,\n"
    )
    build("iu", tmp_path / "indiana_reports.csv", min_count=1, all_splits=True)
    assert load_graph("iu").names == ["cardiomegaly"]
    review_study(find_reports().studies[0].id, why="The heart is normal")
    assert load_graph("iu").names == ["pleural effusion"]


def test_undo_goes_back_one_review_at_a_time(ward):
    extracted = said(PNEUMOTHORAX)
    first = review_study(PNEUMOTHORAX, add="possible pneumonia", why="a", who="Ann")
    review_study(PNEUMOTHORAX, remove="pneumothorax", why="b", who="Ben")
    with pytest.raises(AtagError, match="Ben has reviewed this study since"):
        undo_review(PNEUMOTHORAX, review=first.id, why="c")
    undo_review(PNEUMOTHORAX, why="c")
    assert said(PNEUMOTHORAX) == [*extracted, ("pneumonia", "uncertain")]
    undo_review(PNEUMOTHORAX, why="d")
    assert said(PNEUMOTHORAX) == extracted and not read_study(PNEUMOTHORAX).review
    assert [(e.record.why, e.undone) for e in history()] == [
        ("d", False), ("c", False), ("b", True), ("a", True),
    ]  # fmt: skip


def test_two_reviewers_changes_add_up_unless_they_change_the_same_finding(ward):
    effusion, atelectasis, _ = map(Correction.of, read_study(EFFUSION).findings)
    doubted = replace(effusion, status="uncertain")
    review_study(EFFUSION, remove=[effusion], add=[doubted], why="a", who="Ann")
    review_study(EFFUSION, remove=[atelectasis], why="b", who="Ben")
    assert said(EFFUSION) == [("pleural effusion", "uncertain"), ("pneumothorax", "absent")]
    with pytest.raises(AtagError, match=r"nothing was saved\. Ben has reviewed it"):
        review_study(EFFUSION, remove=[effusion], add="cardiomegaly", why="c")
    assert len(said(EFFUSION)) == 2


def test_a_review_outlives_new_spacing_and_lapses_when_the_report_is_amended(tmp_path):
    build_corpus(tmp_path, "ward", {"Clear apices. Left pleural effusion.": 1})
    review_study(EFFUSION, add="cardiomegaly", why="Seen")
    build_corpus(
        tmp_path, "ward", {"Clear  apices.\r\n\r\nLeft pleural effusion.": 1}, replace=True
    )
    study = read_study(EFFUSION)
    assert [study.text[f.start : f.end] for f in study.findings] == ["pleural effusion", ""]

    summary = build_corpus(tmp_path, "ward", {"Right pneumothorax.": 1}, replace=True)
    assert "Reviews that lapsed, as the report was amended: 1." in str(summary)
    assert said(EFFUSION) == [("pneumothorax", "present")] and not read_study(EFFUSION).review
    assert "lapsed" in history()[0].what
    review_study(EFFUSION, why="Read again")
    assert "lapsed" not in str(build("ward"))


def test_a_correction_may_be_worded_as_in_a_report(ward):
    review = review_study(NODULE, add=[Correction("lt effusion", attributes=("small",))], why="-")
    assert str(Correction.of(review.findings[-1])) == "pleural effusion (present, left, small)"
    for unclear in ("left or right effusion", "nodule or mass", "8 mm nodule", "no effusion"):
        with pytest.raises(AtagError, match="No abnormality is named"):
            review_study(NODULE, add=[Correction(unclear)], why="-")


def test_a_model_learns_from_reviewed_studies(tmp_path, quick_settings):
    """Their findings may have no words in the report, and so no sentence to learn."""
    build("toy", write_dataset(tmp_path / "toy", 40, seed=0), min_count=3)
    for study in find_reports(query=Query(split="train"), limit=4).studies:
        wrong = [Correction.of(finding) for finding in study.findings]
        review_study(study.id, add="large hiatal hernia", remove=wrong, why="Seen")
    writer = ReportWriter(
        train("toy", out=tmp_path / "run", config=configure(settings=quick_settings))
    )
    draft = next(iter(writer.write_all(tmp_path / "toy")))
    assert draft.report and "hiatal hernia" in {finding.abnormality for finding in draft.findings}


@pytest.mark.parametrize("case", ["as reviewed", "renumbered", "dropped", "whole dataset"])
def test_a_review_goes_with_its_patient(workspace, tmp_path, case):
    def build_from(*rows):
        table = "\n".join(["id,patient,text", "s2,p2,Cardiomegaly.", *rows])
        (tmp_path / "ward.csv").write_text(table)
        build("ward", tmp_path / "ward.csv", replace=True)

    build_from("s1,p1,Left effusion.")
    review_study("s1", add="pulmonary edema", why="Mrs Quibble's drowning")
    if case == "renumbered":
        build_from("s1,p9,Left effusion.")
    elif case == "dropped":
        build_from("s3,p1,Right effusion.")
    if case == "whole dataset":
        remove_dataset("ward")
    else:
        remove_patient("ward", "p9" if case == "renumbered" else "p1")
    assert all(b"Quibble" not in file.read_bytes() for file in workspace.find("catalogue.sqlite*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"study": "nobody"}, "no study 'nobody'"),
        ({"remove": "cardiomegaly"}, "does not have that finding"),
        ({"add": "left zorblax"}, "not understood"),
        ({"add": [Correction("efusion")]}, "No abnormality is named 'efusion'"),
        ({"add": [Correction("mass", "likely")]}, "present, absent or uncertain"),
        ({"add": [Correction("mass", end=999)]}, "must lie in the report"),
        ({"add": [Correction("mass", size_mm=-1)]}, "A size is above 0"),
        ({"why": " "}, "Fill in 'why'"),
    ],
)
def test_a_senseless_review_is_refused(ward, arguments, message):
    with pytest.raises(AtagError, match=message):
        review_study(**{"study": EFFUSION, "why": "Seen"} | arguments)
    assert not history()


def test_precision_and_recall_count_the_reviewed_studies(ward):
    review_study(EFFUSION, why="Right")
    review_study(NODULE, remove="nodule", why="A nipple")
    review_study(UNREAD, add=["pulmonary edema", "cardiomegaly"], why="Waterlogged")
    accuracy = extractor_accuracy()
    present = accuracy.overall["present"]
    assert (accuracy.studies, present.right, present.false, present.missed) == (3, 3, 1, 2)
    assert (present.precision.value, present.recall.value) == (3 / 4, 3 / 5)
    assert accuracy.abnormalities["nodule"].recall is None
    # Newcombe 1998, Statistics in Medicine 17:857, table II
    assert Share.of(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_a_term_takes_effect_at_once_outlives_a_rebuild_and_can_be_removed(ward, tmp_path):
    [phrase] = unknown_phrases()
    assert (phrase.phrase, phrase.reports) == ("waterlogged", 3)
    assert phrase.sentence == "The lungs are waterlogged." and read_study(UNREAD).unread

    with pytest.raises(AtagError, match="Did you mean 'pulmonary edema'"):
        add_term("waterlogged", "pulmonry edema", why="A slip")
    add_term("Waterlogged", "pulmonary oedema", why="Our word")
    for again in (True, False):
        assert len(cohort("pulmonary edema")) == 8 and not unknown_phrases()
        assert not read_study(UNREAD).unread
        if again:
            extract_everything_again(tmp_path)
    with pytest.raises(AtagError, match="has added that term already"):
        add_term("waterlogged", kind="ignore", why="Twice")

    remove_term("waterlogged", why="Too vague")
    assert len(cohort("pulmonary edema")) == 5 and not added_terms()


def test_a_reviewed_finding_outlives_its_term(ward):
    add_term("waterlogged", why="New")
    review_study(UNREAD, why="Right")
    remove_term("waterlogged", why="Too vague")
    assert ("waterlogged", "present") in said(UNREAD)
    snapshot = Snapshot.load(export_snapshot("ward"))
    assert not snapshot.studies.filter(id=UNREAD)["normal"].item()
    assert "waterlogged" not in [item.title for item in queue("rare")]


def test_a_term_finds_other_spellings_and_plurals(tmp_path):
    texts = ("Left tumourlet.", "Two tumorlets.", "THERE IS A TUMORLET.", "Clear lungs.")
    build_corpus(tmp_path, "ward", dict.fromkeys(texts, 1))
    add_term("tumorlet", why="New")
    assert counts(load_graph("ward"))["tumorlet"] == 3


@pytest.mark.parametrize(
    ("query", "total"),
    [
        (Query(), 60),
        (Query(finding="effusions"), 44),
        (Query(finding="effusion", status="present", attribute="left"), 12),
        (Query(finding="atelectasis", attribute="small"), 0),
        (Query(status="uncertain"), 5),
        (Query(having="moderate or large effusion", lacking="cardiomegaly"), 3),
        (Query(having="effusion; atelectasis", split="train"), 9),
        (Query(words="WATERLOGGED"), 3),
        (Query(words="%"), 0),
        (Query(words=NODULE), 1),
        (Query(words="Study2"), 10),
        (Query(finding="rib fracture"), 3),
        (Query(finding="hernia"), 3),
        (Query(finding="hernia", exact=True), 0),
        (Query(attribute="left"), 13),
    ],
)
def test_reports_are_filtered(ward, query, total):
    assert find_reports(query=query).total == total


def test_unread_reports_come_first_until_they_are_reviewed(ward):
    query = Query(order="unread")
    assert find_reports(query=query).studies[0].id == UNREAD
    review_study(UNREAD, why="Nothing more")
    assert find_reports(query=query).studies[0].id == "ward-study35"
    assert find_reports(query=Query(reviewed="no")).total == 59
    assert "lungs" not in repr([find_reports(), history(), unknown_phrases()])
    assert "Small left" not in repr(explain("ward", "effusion"))


def test_a_session_agrees_with_a_fresh_reading_whoever_made_the_change(ward, tmp_path):
    session = Session()
    for change in (
        lambda: None,
        lambda: review_study(UNREAD, add="large left pneumothorax", why="a", workspace=session),
        lambda: add_term("waterlogged", why="b", workspace=session),
        lambda: decide("merge", "ward", "mass", other="nodule", why="c"),
        lambda: review_study(NODULE, remove="emphysema", why="d"),
        lambda: remove_patient("ward", "ward-patient01"),
        lambda: build_corpus(tmp_path, "ward", TRAINING | TESTING, replace=True),
    ):
        change()
        with session.derive() as derivation:
            assert derivation.graph("ward") == load_graph("ward")
        assert queue("rare", workspace=session) == queue("rare")
        assert find_reports(workspace=session) == find_reports()


def test_postgresql_gives_the_answers_of_sqlite(request, ward, tmp_path, monkeypatch):
    def answers():
        session = Session()
        queue(workspace=session)
        review_study(NODULE, remove="nodule", add="left mass", why="a", workspace=session)
        add_term("waterlogged", "pulmonary edema", why="b", workspace=session)
        query = Query(having="mass", words="PULMONARY", reviewed="yes", order="unread")
        return (
            queue(workspace=session),
            [study.findings for study in find_reports(query=query, workspace=session).studies],
            extractor_accuracy(),
            sorted(entry.what for entry in history()),
        )

    server = request.getfixturevalue("postgresql")
    expected = answers()
    monkeypatch.setenv("ATAG_CATALOGUE_URL", f"{server}/postgres")
    build_corpus(tmp_path, "ward", TRAINING, TESTING)
    assert answers() == expected and len(expected[1]) == 1
