"""The Scores and Compare pages, in a browser."""

from dataclasses import replace

import pytest

from atag.evaluation import compare, score
from atag.metrics import scoring
from atag.metrics.pairs import Pairs
from tests.metrics.made_up import run_outputs

STUDIES = {
    "same": ("Small left effusion.", "Small left effusion."),
    "side": ("Left pneumothorax.", "Right pneumothorax."),
    "worst": ("Cardiomegaly. Edema.", "Rib fracture."),
    "hedged": ("No acute disease.", "Possible pneumonia."),
}
REFERENCES, GENERATED = ({s: pair[side] for s, pair in STUDIES.items()} for side in (0, 1))
LONG = "a_model_with_a_very_long_name_from_a_sweep_lr0.0001_seed42"


@pytest.fixture(params=[390, 1280])
def show(request, page, tmp_path):
    def show(card):
        card.save(html=(path := tmp_path / f"{len([*tmp_path.glob('*.html')])}.html"))
        page.set_viewport_size({"width": request.param, "height": 800})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param
        fit = "cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)"
        assert page.locator("th, td, h4").evaluate_all(fit)
        assert not page.errors

    return show


def listed(page):
    return page.locator("#studies h3").all_inner_texts()


def choose(page, field, typed):
    page.get_by_label(field).focus()
    page.keyboard.type(typed)


def test_the_worst_reports_come_first_and_a_wrong_side_is_an_error(show, page):
    show(score(references=REFERENCES, generated=GENERATED, resamples=100))
    assert listed(page) == ["worst", "side", "same", "hedged"]
    assert page.locator("#studies mark.side").count() == 2
    choose(page, "Sort by", "worst ROUGE")
    assert listed(page) == ["worst", "hedged", "side", "same"]
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("wrong")
    assert listed(page) == ["side"]


def test_the_filter_and_the_rows_agree_after_back(show, page):
    show(score(references=REFERENCES, generated=GENERATED, resamples=0))
    choose(page, "Verdict", "missed")
    page.goto("about:blank")
    page.go_back()
    assert (page.get_by_label("Verdict").input_value(), listed(page)) == ("missed", ["worst"])
    assert page.locator("#shown").inner_text() == "1 of 4 reports."


def test_marks_follow_the_policy_for_uncertain_findings_and_none_is_invisible(show, page, tmp_path):
    (path := tmp_path / "mine.csv").write_text(
        "id,reference,generated\n1,Normal.,Possible pneumonia.\n"
        "2,Enlarged heart.,The heart and mediastinum are enlarged.\n"
    )
    for uncertain, marks in {"negative": 0, "positive": 1}.items():
        show(score(path, uncertain=uncertain, resamples=0))
        assert page.locator("mark[title^='pneumonia: false']").count() == marks
    assert page.locator("h1").inner_text() == "Scores of mine.csv"
    assert page.locator("#studies mark.false:has-text('mediastinum')").count()
    assert all(page.locator("mark").all_inner_texts())


def test_a_comparison_says_who_missed_what(show, page):
    show(compare({LONG: GENERATED, "perfect": REFERENCES}, references=REFERENCES, resamples=100))
    title = page.locator("mark.missed:has-text('Cardiomegaly')").get_attribute("title")
    assert title == f"cardiomegaly: missed by {LONG}, agreed by perfect"
    choose(page, "Verdict", "missed")
    assert listed(page) == ["worst"]
    choose(page, "System", "perfect")
    assert listed(page) == []


def test_a_classifier_is_not_shown_as_missing_everything(show, page):
    silent = replace(run_outputs(), generated=[""] * 60, shuffled=[""] * 60)
    show(scoring.score(Pairs.of_run(silent)))
    assert (page.locator("mark").count(), page.locator("svg").count()) == (0, 6)


def test_a_long_list_is_shown_in_parts(show, page):
    show(score(references=["Edema."] * 150, generated=["Mass."] * 150, metrics="ce", resamples=0))
    assert len(listed(page)) == 100
    page.get_by_role("button", name="Show more").press("Enter")
    assert len(listed(page)) == 150
    assert page.locator("article:focus h3").inner_text() == "101"
