"""`atag write` and `atag check`, on another classifier's probabilities."""

import json

import numpy as np
import polars as pl
import pytest

from atag.errors import AtagError
from atag.writing import check_reports, plan_reports, write

NEW = pl.DataFrame(
    {
        "id": ["sure", "clear", "blank"],
        "Pleural_Effusion": [0.99, 0.001, None],
        "pleural effusion/left": [0.9, 0.0, None],
        "Pneumothorax": [0.001, 0.001, 0.001],
        "No Finding": [0.0, 0.9, 0.9],
    }
)


@pytest.fixture(scope="module")
def measured():
    """A good classifier's held-out answers, with many effusions and few pneumothoraces."""
    rng, ids = np.random.default_rng(0), [f"s{number}" for number in range(1000)]
    truth = {"Effusion": rng.random(1000) < 0.3, "Pneumothorax": rng.random(1000) < 0.01}
    logits = {name: rng.normal(4 * true - 2.5) for name, true in truth.items()}
    return {
        "held_out": pl.DataFrame(
            {"id": ids, **{n: 1 / (1 + np.exp(-x)) for n, x in logits.items()}}
        ),
        "labels": pl.DataFrame(
            {"id": ids, **{n: t.astype(int) for n, t in truth.items()}}
        ).reverse(),
    }


def test_labels_earn_flat_statements_and_denials(measured):
    reports = write(NEW, **measured)
    assert reports["findings_text"].to_list() == [
        "There is a left pleural effusion.",
        "There is no pleural effusion.",
        "The model reports nothing, and rules nothing out.",
    ]
    assert reports["impression_text"].str.contains("Not assessed: pneumothorax").all()
    assert check_reports(reports, plan_reports(NEW, **measured)).is_empty()


def test_without_labels_nothing_is_denied_or_stated_flatly():
    assert write(NEW)["findings_text"].to_list()[:2] == [
        "There is probably a left pleural effusion.",
        "The model reports nothing, and rules nothing out.",
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": ["a"], "Edema": [73.0]}, "row 1: Edema is not a probability from 0 to 1"),
        ({"id": ["a"], "Edema": ["high"]}, "not a probability"),
        ({"id": ["a", "a"], "Edema": [0.1, 0.2]}, "Duplicate id"),
        ({"id": ["a"], "score": [0.1]}, "names a finding"),
        ({"id": ["a"], "Effusion": [0.1], "Pleural Effusion": [0.2]}, "both mean"),
        ({"id": ["a"], "Effusion/left": [0.1]}, "but no 'pleural effusion'"),
        ({"Edema": [0.1]}, "'id'"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises(AtagError, match=message):
        write(pl.DataFrame(table))


def test_labels_must_match_the_probabilities(measured):
    with pytest.raises(AtagError, match="No labelled study"):
        write(NEW, labels=measured["labels"])
    with pytest.raises(AtagError, match="no finding in common"):
        write(NEW, labels=pl.DataFrame({"id": ["sure"], "Edema": [1]}))


def test_a_plan_goes_to_another_writer_and_its_text_is_checked(tmp_path, run_command):
    NEW.write_csv(table := tmp_path / "probabilities.csv")
    plans = tmp_path / "plans.jsonl"
    plans.write_text(run_command("atag", "write", table, "--plan").stdout)
    (reports := tmp_path / "reports.csv").write_text("id,text\nsure,Left pleural effusion.\n")

    checked = run_command("atag", "check", reports, "--plans", plans, "--json", status=3)

    assert json.loads(checked.stdout)[0] == {
        "id": "sure",
        "kind": "overstated",
        "abnormality": "pleural effusion",
        "sentence": "Left pleural effusion.",
    }


def test_ids_may_be_numbers():
    table = pl.DataFrame({"study_id": [50414267], "Edema": [0.9]})
    assert check_reports({50414267: write(table)["report"][0]}, plan_reports(table)).is_empty()
