"""Several datasets, unknown labels, pointing, and the default wording's grades and denials."""

from dataclasses import replace

import numpy as np
import pytest

from atag.errors import AtagError
from atag.metrics.outputs import BoxedFinding
from atag.metrics.pairs import Pairs
from atag.metrics.scoring import score
from atag.metrics.settings import Settings
from tests.metrics.made_up import NAMES, run_outputs

KEY = "classification.abnormalities"


def scored(run, **settings):
    return score(Pairs.of_run(run), Settings(**{"metrics": "bleu", "resamples": 200} | settings))


def test_unknown_labels_count_for_nothing():
    sklearn = pytest.importorskip("sklearn.metrics")
    run, chance = run_outputs(), np.random.default_rng(1)
    known, guesses = chance.random((60, 3)) < 0.7, chance.random((60, 3)).astype(np.float32)
    known[:, 2] = False
    truth = run.abnormalities.truth
    cards = [
        scored(replace(run, abnormalities=replace(run.abnormalities, **changed)))
        for changed in (
            {"known": known, "probabilities": guesses},
            {"known": known, "probabilities": guesses * known, "truth": truth ^ ~known},
        )
    ]
    assert cards[0][KEY] == cards[1][KEY]
    assert cards[0]["stages"] == cards[1]["stages"]
    areas = [sklearn.roc_auc_score(truth[known[:, c], c], guesses[known[:, c], c]) for c in (0, 1)]
    assert cards[0][f"{KEY}.roc_auc.labels"] == pytest.approx(
        dict(zip(NAMES[:2], areas, strict=True))
    )
    assert cards[0][f"{KEY}.brier"] == pytest.approx(np.mean((guesses - truth)[known] ** 2))


def test_each_dataset_gets_its_own_results_with_or_without_reports():
    run = replace(run_outputs(), datasets=["iu"] * 40 + ["nih"] * 20)
    run.references[40:] = [""] * 20
    card = scored(run)
    for name, rows in {"iu": np.arange(40), "nih": np.arange(40, 60)}.items():
        alone = scored(run.take(rows)).as_dict()
        assert card.as_dict()["datasets"][name] | {"signature": ""} == alone | {"signature": ""}
    assert card[f"datasets.nih.{KEY}.studies"] == 20
    assert "bleu_4" not in card["datasets.nih"] and card["datasets.iu.bleu_4"] == card["bleu_4"]
    assert "== Dataset nih ==" in card.render()
    assert "ROC-AUC macro (nih)" in card.render("markdown", [f"datasets.nih.{KEY}.roc_auc.macro"])


def test_the_classifier_can_be_scored_on_some_abnormalities():
    card = scored(run_outputs(), abnormalities="cardiomegaly, catheter")
    assert list(card[f"{KEY}.labels"]) == NAMES[1:] and card[f"{KEY}.roc_auc.macro"] == 1
    with pytest.raises(AtagError, match="no abnormality 'mass'"):
        scored(run_outputs(), abnormalities="mass")


def test_pointing_is_scored_beside_the_fixed_point():
    left, right, fixed = (0.1, 0.6, 0.4, 0.9), (0.6, 0.6, 0.9, 0.9), (0.2, 0.7)
    boxes = [
        BoxedFinding("CXR0", NAMES[0], [left], (0.3, 0.8), fixed),
        BoxedFinding("CXR1", NAMES[0], [right], (0.7, 0.1), fixed),
        BoxedFinding("CXR2", NAMES[0], [left, right], (0.7, 0.7), fixed),
        BoxedFinding("CXR3", NAMES[0], [right], (0.3, 0.8), fixed),
        BoxedFinding("CXR3", "cardiomegaly", [(0.3, 0.4, 0.8, 0.8)], (0.6, 0.6), None),
    ]
    card = scored(replace(run_outputs(), boxes=boxes))
    pointing = card.as_dict()["pointing"]
    assert (pointing["boxes"], pointing["inside"], pointing["side"]) == (4, 0.5, 0.75)
    assert pointing["fixed"] == {"inside": 0.5, "side": 0.5}
    assert pointing["gain"] == {"inside": 0, "side": 0.25}
    assert pointing["labels"]["cardiomegaly"]["inside"] == 1
    assert "Pointing by abnormality" in card.render()


def test_grades_and_denials_are_set_against_the_labels():
    run = run_outputs()
    effusion, heart, _ = run.abnormalities.truth.T
    hidden = np.flatnonzero(effusion)[:2]
    certainties = [
        {
            NAMES[0]: "stated" if effusion[row] and row not in hidden else "denied",
            NAMES[1]: "possible",
        }
        for row in range(60)
    ]
    card = scored(replace(run, drafts=["Possible cardiomegaly."] * 60, certainties=certainties))
    grades, denial = card["wording.grades"], card["wording.denials.pleural effusion"]
    assert (grades["stated"]["true"], grades["stated"]["findings"]) == (1, effusion.sum() - 2)
    assert grades["possible"]["true"] == heart.mean()
    assert (denial["cases"], denial["cases_denied"]) == (effusion.sum(), 2)
    assert (denial["hidden"], denial["in_normal"]) == (2 / effusion.sum(), 1)
    assert card["wording.groups.micro.precision"] == heart.mean()
    # Every resample is all true too, so the bootstrap alone would claim certainty.
    stated = effusion.sum() - 2
    wilson = stated / (stated + 1.96**2)
    assert card["intervals.wording.grades.stated.true"] == pytest.approx((wilson, 1), abs=1e-4)
    assert "Default wording: denials" in card.render()
