"""Controls, stages, intervals and paired tests."""

from dataclasses import replace

import numpy as np
import pytest

from atag import evaluation
from atag.errors import AtagError
from atag.metrics.bootstrap import difference, estimate
from atag.metrics.measure import averaged
from atag.metrics.pairs import Pairs
from atag.metrics.scoring import compare, score
from atag.metrics.settings import Settings
from tests.metrics.made_up import report, run_outputs


@pytest.fixture(scope="module")
def card():
    return score(Pairs.of_run(run_outputs()))


def test_the_stages_tell_seeing_from_writing(card):
    stages = card.as_dict()["stages"]
    assert stages["errors"] == {
        "missed_unseen": 1,
        "missed_seen": 1,
        "false_seen": 0,
        "false_unseen": 1,
    }
    true = run_outputs().abnormalities.truth.sum()
    assert stages["classifier_vs_truth"]["micro"]["recall"] == (true - 1) / true
    assert stages["text_vs_truth"]["micro"]["recall"] == (true - 2) / true
    assert stages["text_vs_classifier"]["micro"]["recall"] == (true - 2) / (true - 1)
    assert stages["reference_vs_truth"]["micro"]["f1"] == 1


def test_constants_are_chosen_on_validation_and_not_on_test(card):
    answers = {system.name: set(system.reports.texts) for system in card.systems}
    assert list(answers)[1:] == [
        "constant_bleu",
        "constant_ce_13",
        "constant_ce_14",
        "nearest",
        "shuffled",
    ]
    assert answers["constant_bleu"] == answers["constant_ce_14"] == {report([0, 0, 0])}
    assert answers["constant_ce_13"] == {report([0, 1, 0])}


def test_the_model_beats_itself_on_shuffled_images(card):
    answer = card.as_dict()
    blind = answer["controls"]["shuffled"]
    assert answer["classification"]["abnormalities"]["roc_auc"]["macro"] > 0.95
    assert blind["classification"]["abnormalities"]["roc_auc"]["macro"] < 0.65
    assert blind["differences"]["ce"]["13"]["micro"]["f1"]["p"] < 0.01
    assert answer["signature"].endswith("|seed:0|weights:abc123")


def test_repetition(card):
    outputs = run_outputs()
    assert card["distinct"] == len(set(outputs.generated))
    assert card["copied"] == np.isin(outputs.generated, outputs.training_references).mean()
    assert card["comparisons"] == 0


def test_without_validation_no_study_is_answered_by_its_own_reference():
    texts = [f"Nodule number {number}." for number in range(9)]
    for control in score(Pairs.of(texts, texts)).systems[1:]:
        assert all(map(str.__ne__, control.reports.texts, texts))


def test_studies_without_text_or_labels_are_left_out_of_those_scores_only():
    outputs = run_outputs()
    outputs.references[5:9] = [""] * 4
    outputs.labelled[:7] = False
    card = score(Pairs.of_run(outputs))
    assert (len(card.ids), card["classification.abnormalities.studies"]) == (56, 53)
    assert card["stages.text_vs_truth.micro.f1"] == 1
    outputs.labelled[:] = False
    assert "classification" not in score(Pairs.of_run(outputs)).as_dict()


def test_intervals_are_seeded_and_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(size=400)
    first, again, other = (
        estimate([[averaged({"mean": values})]], 2000, seed)[0]["mean"] for seed in (1, 1, 2)
    )
    assert first.interval == again.interval != other.interval
    expected = values.mean() + np.array([-1.96, 1.96]) * values.std() / 20
    assert first.interval == pytest.approx(expected, abs=0.01)


def p_value(first, other):
    systems = estimate([[averaged({"mean": values})] for values in (first, other)], 200, 0)
    return difference(*(system["mean"] for system in systems)).p


def test_the_paired_test_keeps_its_level_and_uses_the_pairing():
    generator = np.random.default_rng(0)
    alarms = [p_value(*generator.normal(size=(2, 100))) < 0.05 for _ in range(1000)]
    assert 0.03 < np.mean(alarms) < 0.075
    hard = generator.normal(size=100)
    assert p_value(hard, hard + 0.01) < 0.01
    assert p_value(hard, hard) == 1
    assert p_value(hard[:3], hard[:3] + 1) == 0.25


def test_runs_are_compared_by_id_on_the_labels_that_they_share():
    seeing = run_outputs()
    classifier = seeing.abnormalities
    fewer = replace(
        classifier,
        names=classifier.names[:2],
        truth=classifier.truth[:, :2],
        probabilities=classifier.shuffled[:, :2],
    )
    blind = Pairs.of_run(replace(seeing, generated=seeing.shuffled, abnormalities=fewer))
    systems = {"blind": blind.take(np.arange(60)[::-1]), "seeing": Pairs.of_run(seeing)}
    card = compare(systems, Settings(metrics=["bleu"]))
    assert list(card["classification.abnormalities.labels"]) == fewer.names
    for key in ("bleu_4", "classification.abnormalities.roc_auc.macro"):
        gap = card.differences["seeing"][key]
        assert 0 < gap.interval[0] < gap.value < gap.interval[1]
        assert gap.p < 0.01


def test_comparing_refuses_other_studies_and_other_references():
    first = Pairs.of(["One.", "Two."], ["", ""], ["a", "b"])
    with pytest.raises(AtagError, match="second lacks 1 of the ids in first, such as 'b'"):
        compare({"first": first, "second": Pairs.of(["One."], [""], ["a"])})
    with pytest.raises(AtagError, match="different references, first for id 'b'"):
        compare({"first": first, "second": Pairs.of(["One.", "Three."], ["", ""], ["a", "b"])})


def test_the_controls_expose_a_published_model_that_writes_four_reports(real_data):
    card = evaluation.score(
        real_data / "keys" / "cvt2distilgpt2_pairs_scored.jsonl",
        corpus=real_data / "iu-other-layouts" / "annotation.json",
    )
    assert (card["distinct"], card["copied"], card["ce.13.micro.f1"]) == (4, 1, 0)
    assert card.differences["constant_bleu"]["bleu_4"].p > 0.05
    assert card.differences["constant_ce_14"]["ce.14.micro.f1"].value == 0


def test_a_classifier_alone_gets_no_text_scores():
    outputs = run_outputs()
    silent = Pairs.of_run(replace(outputs, generated=[""] * 60, shuffled=[""] * 60))
    card = score(silent)
    assert {key.partition(".")[0] for key in card.systems[0].values} == {"classification"}
    assert [system.name for system in card.systems] == ["model", "shuffled"]
    assert card["classification.abnormalities.roc_auc.macro"] > 0.95
    assert "Empty reports" not in card.render()

    compared = compare({"writer": Pairs.of_run(outputs), "classifier": silent})
    assert {key.partition(".")[0] for key in compared.differences["classifier"]} == {
        "classification"
    }
    file = Pairs.of(outputs.references, outputs.generated, outputs.ids)
    with pytest.raises(AtagError, match="writes no reports"):
        compare({"file": file, "classifier": silent})


def test_the_groups_count_labels_that_are_no_nodes_of_the_graph():
    texts = ["Right basilar scarring.", "Rib fracture.", "A pacemaker.", "Possible nodule."]
    present = [["infiltrate", "opacity"], ["stent", "scar"], ["catheter"], ["fibrosis"]]
    card = score(Pairs.of_run(replace(run_outputs(4), generated=texts, present=present)))
    assert card["groups.micro.precision"] == 2 / 3
    assert card["groups.micro.recall"] == 2 / 4
    assert card["groups.blind.answer"] == ["Lung Opacity", "Support Devices"]
    assert card["groups.blind.f1"] == 2 * 4 / (4 + 8)
    assert card["groups.blind.ratio"] == pytest.approx((4 / 7) / (8 / 12))


def test_ius_groups_are_not_applied_to_other_datasets():
    outputs = replace(run_outputs(), ids=[f"s{number}" for number in range(60)])
    assert "groups" not in score(Pairs.of_run(outputs), Settings(resamples=0)).as_dict()


def test_no_constant_report_beats_the_image_free_baseline(card):
    assert card["groups.micro.f1"] == card["stages.text_vs_truth.micro.f1"]
    assert card.differences["shuffled"]["groups.micro.f1"].p < 0.01
    settings = Settings(metrics=["bleu"], controls=False, resamples=0)
    constants = (replace(run_outputs(), generated=[report(f)] * 60) for f in np.ndindex(2, 2, 2))
    best = max(score(Pairs.of_run(each), settings)["groups.micro.f1"] for each in constants)
    assert card["groups.blind.f1"] == pytest.approx(best)


def test_the_text_is_checked_against_the_plan(card):
    assert "plan" not in card.as_dict()
    outputs = run_outputs()
    planned = outputs.abnormalities.probabilities > 0.5
    findings = planned.sum()
    assert score(Pairs.of_run(replace(outputs, planned=planned))).as_dict()["plan"] == {
        "agreement": (findings - 1) / (findings + 1),
        "findings": findings,
        "omitted": 1,
        "unplanned": 1,
    }
