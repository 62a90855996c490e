import pytest
import torch

from atag.certainty import CLAIMS
from atag.model.planned.thresholds import (
    MAX_HIDDEN,
    Answers,
    Thresholds,
    cases_that_may_be_hidden,
)


def answers(studies, prevalence=0.2, skill=2.0, shift=0.0, findings=1):
    """A classifier whose logits are normal, and `skill` higher for true cases."""
    truth = torch.rand(studies, findings) < prevalence
    logits = torch.randn(studies, findings) + skill * truth - 3 + shift
    return Answers(logits.sigmoid(), truth, torch.ones_like(truth))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_rank_is_that_of_the_binomial_tables():
    assert [cases_that_may_be_hidden(n, 0.9) for n in (0, 49, 50, 100, 1000)] == [0, 0, 2, 6, 88]


def test_a_denial_hides_over_a_tenth_of_the_cases_no_more_often_than_its_confidence_allows():
    thresholds = Thresholds(500, confidence=0.9)
    thresholds.fit_denials(answers(600, findings=500))
    hidden = torch.special.ndtr(thresholds.denied_below.logit() + 1)  # true cases lie around -1
    assert (hidden > MAX_HIDDEN).float().mean() <= 0.1
    assert hidden.mean() > 0.05


@pytest.mark.parametrize("held_out", [{"prevalence": 0.01}, {"skill": 0.2}])
def test_what_is_rare_or_unseen_is_never_denied(held_out):
    thresholds = Thresholds(1)
    thresholds.fit_denials(answers(2000, **held_out))
    assert thresholds.denied_below.item() == 0


def test_a_denial_must_be_safe_in_every_dataset_with_enough_cases():
    first, fainter, tiny = answers(2000), answers(2000, shift=-0.5), answers(50, shift=-5)
    alone, together = Thresholds(1), Thresholds(1)
    alone.fit_denials(first)
    together.fit_denials(first, [fainter, tiny])
    assert 0 < together.denied_below < alone.denied_below
    assert (fainter.probabilities[fainter.truth] < together.denied_below).float().mean() < 0.1


def test_unknown_labels_are_no_evidence():
    held_out, thresholds = answers(2000), Thresholds(1)
    unknown = held_out._replace(known=torch.zeros_like(held_out.known))
    thresholds.fit_denials(unknown)
    thresholds.fit_grades(unknown, with_margin=False)
    assert thresholds.denied_below.item() == 0
    assert thresholds.stated_from.isinf().all()


def test_each_grade_is_as_true_as_it_claims_even_for_an_overconfident_classifier():
    thresholds = Thresholds(1)
    thresholds.fit_grades(answers(20_000, shift=3), with_margin=False)
    probabilities, truth, _ = answers(20_000, shift=3)
    stated = probabilities >= thresholds.stated_from
    probable = (probabilities >= thresholds.probable_from) & ~stated
    assert truth[probabilities >= 0.65].float().mean() < 0.55
    assert truth[stated].float().mean() >= CLAIMS["stated"][0] - 0.02
    assert not probable.any() or truth[probable].float().mean() >= CLAIMS["probable"][0] - 0.05


def test_a_grade_that_is_false_at_one_hospital_is_given_up():
    thresholds = Thresholds(1)
    thresholds.fit_grades(answers(5000), with_margin=False)
    thresholds.withdraw_false_grades(answers(5000))
    assert thresholds.stated_from.isfinite().all()
    thresholds.withdraw_false_grades(answers(5000, shift=3))
    assert thresholds.stated_from.isinf().all() and thresholds.probable_from.isinf().all()


def test_a_margin_asks_for_more_evidence():
    truth = torch.tensor([True] * 9 + [False] * 3 + [False] * 30)[:, None]
    probabilities = torch.tensor([0.9] * 12 + [0.1] * 30)[:, None]
    probabilities[8] = 0.89
    held_out = Answers(probabilities, truth, torch.ones_like(truth))
    plain, strict = Thresholds(1), Thresholds(1)
    plain.fit_grades(held_out, with_margin=False)
    strict.fit_grades(held_out, with_margin=True)
    assert plain.stated_from < 0.9 and strict.stated_from.isinf()
