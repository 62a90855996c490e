"""Scoring from a notebook, with the objects and the files that pandas users have."""

import pandas as pd
import pytest

from atag.errors import AtagError
from atag.evaluation import compare, score

REPORTS = ["Small effusion, left.", "No pneumothorax.", "Cardiomegaly."]
QUICK = {"metrics": "rouge_l", "resamples": 0}


@pytest.mark.parametrize("name", ["study_id", None])
def test_series_in_another_order_are_never_paired_by_position(name):
    series = pd.Series(REPORTS, pd.Index([7, 8, 9], name=name), name="report")
    with pytest.raises(AtagError, match="different pandas indexes"):
        score(references=series, generated=series[::-1], **QUICK)
    assert score(references=series.to_dict(), generated=series[::-1].to_dict())["rouge_l"] == 1
    assert score(references=series, generated=pd.Series(REPORTS), **QUICK)["rouge_l"] == 1


@pytest.mark.parametrize("header", ["report", None])
def test_the_index_that_pandas_writes_is_no_part_of_a_report(tmp_path, header):
    series, first, second = pd.Series(REPORTS, name=header), tmp_path / "a.csv", tmp_path / "b.csv"
    series.to_csv(first)
    assert score(references=first, generated=REPORTS, **QUICK).references.texts == REPORTS

    series.index = ["x", "y", "z"]
    series.to_csv(first)
    series[::-1].to_csv(second)
    card = score(references=first, generated=second, **QUICK)
    assert (card.ids, card["rouge_l"]) == (["x", "y", "z"], 1)


def test_lists_keep_every_position_so_that_scores_can_be_joined_back():
    card = score(references=["", "Edema.", None], generated=["", "Edema.", "Mass."], **QUICK)
    assert card.to_frame(per_report=True)["id", "rouge_l"].rows()[1:] == [("2", 1), ("3", 0)]


def test_columns_may_be_series_or_tuples_under_longer_names():
    columns = {"gt_report": pd.Series(REPORTS), "Generated Report": tuple(REPORTS)}
    assert score(columns, **QUICK)["rouge_l"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score(REPORTS, REPORTS), "Name the two sides"),
        (lambda: score(references=set(REPORTS), generated=REPORTS), "no order"),
        (lambda: score("pairs.csv", metrics=[len]), "plugins="),
        (lambda: score("pairs.csv", plugins=[len]), "plugins="),
    ],
)
def test_a_natural_mistake_gets_its_fix(call, message):
    with pytest.raises(AtagError, match=message):
        call()


def test_systems_in_memory_need_no_names():
    card = compare([REPORTS[::-1], REPORTS], references=REPORTS, **QUICK)
    assert card["systems"]["system 2"]["rouge_l"] == 1


def test_a_scorecard_lists_its_keys_and_suggests_one():
    card = score(references=REPORTS, generated=REPORTS, **QUICK)
    assert list(card) == ["rouge_l"] and "signature" in card and "bleu_4" not in card
    with pytest.raises(KeyError, match="Did you mean rouge_l"):
        card["rougel"]


def test_the_number_of_the_next_header_is_no_part_of_the_findings():
    generated = "1. **Findings:** Clear lungs.\n2. **Impression:** Normal."
    card = score(references="Clear lungs.", generated=generated, section="findings", **QUICK)
    assert card["rouge_l"] == 1


def test_a_note_counts_the_reports_that_the_labeler_could_not_read():
    clear = "The lungs are clear."
    generated = [clear, f"{clear} Zorbic flanges are seen.", "", "No hay derrame ni neumotórax."]
    card = score(references=[clear] * 4, generated=generated, metrics="ce", resamples=0)
    assert card["ce.labels"]["No Finding"]["missed"] == 3
    assert any("never count as No Finding: model 2." in note for note in card.notes)
