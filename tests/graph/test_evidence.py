import csv
import io

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.evidence import study_evidence
from atag.etl.cohort import find_cohort
from atag.etl.curation import decide
from atag.etl.explanation import explain
from atag.kg.criteria import CriterionReader
from atag.kg.evidence import Mention
from atag.kg.ontology.lexicon import Lexicon
from tests.graph.corpus import build_corpus


def by_status(explanation):
    return {
        evidence.status: (evidence.studies, [" ".join(e.sentences) for e in evidence.examples])
        for evidence in explanation.evidence
    }


def test_a_node_is_explained_by_distinct_sentences_of_each_status(ward):
    explanation = explain("ward", "effusion")
    assert (explanation.count, explanation.meanings[0].concept) == (10, "RID34539")
    assert by_status(explanation) == {
        "present": (10, ["Small left pleural effusion.", "Large right pleural effusion."]),
        "uncertain": (3, ["Possible pleural effusion."]),
        "absent": (20, ["No pleural effusion."]),
    }
    assert by_status(explain("ward", "effusion", "right"))["present"][0] == 4


def test_an_edge_is_explained_by_both_its_sentences(ward):
    explanation = explain("ward", "pleural effusion", other="atelectasis")
    assert explanation.reasons == ("co-occurrence",)
    assert by_status(explanation)["present"] == (
        explanation.count,
        ["Small left pleural effusion. Basilar atelectasis."],
    )
    assert by_status(explain("ward", "effusion", other="cardiomegaly"))["uncertain"][0] == 3


def test_a_merged_node_shows_the_decision_and_the_merged_sentences(ward):
    decide("merge", "ward", "mass", other="nodule", why="one class")
    assert by_status(explain(None, "nodule"))["present"][0] == 5
    merged = str(explain(None, "mass"))
    assert "mass is not in the graph" in merged
    assert "one class" in merged


def test_annotations_are_counted_and_the_text_is_quoted(real_data):
    build("iu", real_data / "iu")
    explanation = explain("iu", "pleural effusion", "left")
    coded, written = explanation.evidence[:2]
    assert (coded.origin, coded.studies) == ("annotations", explanation.count)
    assert all("left" in example.sentences[0].lower() for example in written.examples)
    study = next(study for study in study_evidence("iu") if study.id == "CXR1230")
    assert "Right effusion." in [m.sentence for m in study.examples if m.status == "present"]


def test_evidence_gives_each_study_its_findings_and_sentences(ward):
    studies = {study.id: study for study in study_evidence("ward")}
    assert len(studies) == 45
    assert studies["ward-study18"].mentions == (
        Mention("pneumothorax", "RID5352", "present", ("left",), "Left pneumothorax."),
    )


CASES = [
    "Moderate left pleural effusion. No pneumothorax.",
    "Large bilateral effusions.",
    "Large left effusion with a small hydropneumothorax.",
    "Large left effusion. Possible pneumothorax.",
    "Small left effusion. Large right effusion.",
    "Possible large left effusion.",
    "No large left effusion.",
    "",
]


def test_a_cohort_minds_attributes_subtypes_sides_and_doubt(tmp_path, run_command):
    def cohort(having=("moderate or large left effusion",), **options):
        found = find_cohort(None, having, ["pneumothorax"], **options)
        return [int(study[-2:]) for study in found.studies["id"]]

    build_corpus(tmp_path, "ward", dict.fromkeys(CASES, 1))
    assert cohort() == [0, 1]
    assert cohort(exact=True) == [0, 2]
    assert cohort(uncertain="absent") == [0, 1, 3]
    assert cohort(uncertain="present") == [0, 1, 5]
    assert cohort(["small effusion", "right effusion"]) == [4]
    assert cohort([]) == [0, 1, 4, 5, 6]  # an empty report is not known to lack anything

    result = run_command("atag-kg", "cohort", "--with", "moderate effusion", "--sentences")
    assert list(csv.DictReader(io.StringIO(result.stdout))) == [
        {
            "id": "ward-study00",
            "patient": "ward-patient00",
            "split": "train",
            "findings": "pleural effusion (left, moderate)",
            "sentences": "Moderate left pleural effusion.",
        }
    ]
    assert find_cohort(None, ["emphysema"], sentences=True).studies.is_empty()


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("Small, moderate, or large effusions", "pleural effusion; large or moderate or small"),
        ("left, small or large effusion", "pleural effusion; left; large or small"),
        ("nodule, mass or granuloma in the right apex", "granuloma or mass or nodule; right; apex"),
        ("bibasilar atelectasis", "atelectasis; base; bilateral"),
        ("RID34539", "pleural effusion"),
    ],
)
def test_criteria_are_read_as_a_radiologist_means_them(text, reading):
    assert str(CriterionReader(Lexicon.builtin(), {}, exact=True).read(text)) == reading


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no pneumothorax", "--without"),
        ("left effuzion", "Did you mean 'effusion'"),
        ("left", "names no abnormalities"),
        ("effusion, pneumothorax", "names 2 abnormalities"),
        ("left effusion or right pneumothorax", "unclear what `or` joins"),
        ("effusion or", "unclear what `or` joins"),
    ],
)
def test_a_criterion_is_never_half_understood(text, message):
    with pytest.raises(AtagError, match=message):
        CriterionReader(Lexicon.builtin(), {}).read(text)
