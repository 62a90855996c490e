import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from atag import evaluation
from atag.errors import AtagError
from atag.extract.chexpert import LABELS
from atag.metrics.pairs import Pairs
from atag.metrics.scoring import score
from atag.metrics.settings import Settings

REFERENCES = ["Small effusion, left.", "No pneumothorax.", "Cardiomegaly."]
GENERATED = ["Small effusion, right.", "", "No pneumothorax."]
PAIRS = """id,reference,generated
1,"Small effusion, left.","Small effusion, right."
2,No pneumothorax.,
3,Cardiomegaly.,No pneumothorax.
"""
GTS = '"Small effusion, left."\nNo pneumothorax.\nCardiomegaly.\n'
RES = '"Small effusion, right."\n""\nNo pneumothorax.\n'
SIDES = {"references": "reference", "generated": "generated"}
QUICK = Settings(metrics=["bleu", "ce"], resamples=0)


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


def flat(card):
    sides = card.references, card.systems[0].reports
    return tuple([" ".join(body.split()) for body in side.bodies] for side in sides)


def json_lines(column, texts):
    return "\n".join(json.dumps({"id": at, column: text}) for at, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    ("name", "generated", "references"),
    [
        ("csv", PAIRS, None),
        ("csv", PAIRS, PAIRS),
        ("csv", RES, GTS),
        ("csv", RES.replace('""', ""), GTS + "\n\n"),
        ("csv", RES.replace("\n", "\r\r\n"), GTS.replace("\n", "\r\r\n")),
        ("csv", RES.replace('"', ""), GTS.replace('"', "")),
        ("csv", "0\n" + RES, "Report\n" + GTS),
        ("txt", "\n".join(GENERATED), "\n".join(REFERENCES)),
        ("jsonl", json_lines("report", GENERATED), json_lines("text", REFERENCES)),
        (
            "csv",
            "ID;Prediction\n3;No pneumothorax.\n2;\n1;Small effusion, right.\n",
            'id,findings,impression\n1,"Small effusion,",left.\n'
            "2,,No pneumothorax.\n3,Cardiomegaly.,",
        ),
    ],
)
def test_every_form_of_input_gives_the_same_pairs(file, name, generated, references):
    references = references and file(f"references.{name}", references)
    card = evaluation.score(file(f"generated.{name}", generated), QUICK, references=references)
    assert card.ids == ["1", "2", "3"]
    assert flat(card) == (REFERENCES, GENERATED)


@pytest.mark.parametrize(
    ("generated", "references", "message"),
    [
        (RES + "Extra.\n", GTS, "has 3 rows and .* has 4"),
        (RES, GTS + "Extra.\n", "has 4 rows and .* has 3"),
        ("id,text\n1,A.\n2,B.\n", PAIRS, "lacks 1 of the ids .* '3'"),
        (PAIRS + "4,A.,B.\n", PAIRS, "references.csv lacks 1 of the ids .* '4'"),
        (PAIRS + "3,A.,B.\n", None, "id '3' in .*row 4 and .*row 5"),
        (PAIRS + ",A.,B.\n", None, "row 5 has no id"),
        (RES, PAIRS, "generated.csv has no id column"),
        ("a,One.\nb,\nc,Three.\n", GTS, "several columns, and none is named report"),
        ("study;report\na;One.\nb;Two.\n", GTS, "several columns, and none is named id"),
        (RES, None, "--references"),
        ("id,reference\n1,A.\n", None, "no column 'generated'"),
        ("id,reference,generated\n", None, "no reference report"),
        pytest.param(PAIRS + f"4,{'a ' * 60_000},b\n", None, "over the limit", id="long"),
    ],
)
def test_bad_input_is_refused_without_quoting_it(file, generated, references, message):
    references = references and file("references.csv", references)
    with pytest.raises(AtagError, match=message) as refusal:
        evaluation.score(file("generated.csv", generated), QUICK, references=references)
    assert "effusion" not in str(refusal.value)


def label_table(key, rows):
    """In CheXbert's manner: the columns are not in our order."""
    lines = [
        [f'"{name}"', *(values.get(label, "") for label in sorted(LABELS))]
        for name, values in rows.items()
    ]
    return "\n".join(map(",".join, [[key, *sorted(LABELS)], *lines]))


def test_another_labelers_labels_replace_ours(file):
    edema, doubt = {"Edema": "1.0"}, {"Edema": "-1.0", "Fracture": "0.0"}
    by_id = file("a.csv", label_table("Id", {"9": edema, "3": edema, "2": edema, "1": doubt}))
    by_row = file(
        "b.csv", label_table("Reports", dict(zip(GENERATED, [edema, edema, doubt], strict=True)))
    )
    card = evaluation.score(file("pairs.csv", PAIRS), QUICK, labels=[by_id, by_row])
    assert card["ce.labels"]["Edema"] == {
        "support": 2,
        "missed": 1,
        "false": 1,
        "precision": 0.5,
        "recall": 0.5,
        "f1": 0.5,
    }
    assert card["ce.labels"]["Cardiomegaly"]["support"] == 0
    assert "labeler:supplied-" in card.signature


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (label_table("id", {"1": {}, "2": {}}), "no labels for 1 of the reports"),
        (label_table("Reports", {"Clear.": {}}), "1 rows of labels for 3"),
        (label_table("id", {"1": {}, "2": {"Edema": "3"}, "3": {}}), "row 3: Edema is not"),
        (label_table("Reports", {text: {} for text in REFERENCES}), "swapped"),
    ],
)
def test_labels_that_do_not_fit_are_refused(file, labels, message):
    with pytest.raises(AtagError, match=message):
        evaluation.score(file("pairs.csv", PAIRS), QUICK, labels=[file("labels.csv", labels)] * 2)


def test_a_corpus_as_a_table_or_as_r2gens_annotation(file):
    table = "split,text\ntrain,No pneumothorax.\nTrain,Cardiomegaly.\nval,Mild cardiomegaly.\n"
    parts = {"train": REFERENCES[1:], "val": ["Mild cardiomegaly."], "test": REFERENCES}
    entries = {
        split: [{"id": str(at), "report": text} for at, text in enumerate(texts, 1)]
        for split, texts in parts.items()
    }
    annotation, pairs = file("annotation.json", json.dumps(entries)), file("pairs.csv", PAIRS)
    card = evaluation.score(pairs, corpus=file("corpus.csv", table))
    assert card["copied"] == pytest.approx(1 / 3)
    assert card.systems[2].reports.texts == ["Cardiomegaly."] * 3
    again = evaluation.score(pairs, references=annotation, corpus=annotation)
    assert again.as_dict() == card.as_dict()


@pytest.mark.parametrize("kind", [list, tuple, iter, pl.Series, pd.Series, np.array])
def test_reports_in_memory(kind):
    card = evaluation.score(references=kind(REFERENCES), generated=kind(GENERATED), metrics="bleu")
    assert flat(card) == (REFERENCES, GENERATED)
    assert "cider" not in card.as_dict()


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames_and_parquet_with_a_missing_report(frame, tmp_path):
    columns = {
        "id": [7, 8, 9],
        "reference": REFERENCES,
        "generated": [t or None for t in GENERATED],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "pairs.parquet")
    pairs = frame(columns)
    for card in (
        evaluation.score(pairs, QUICK),
        evaluation.score(str(tmp_path / "pairs.parquet"), QUICK),
        evaluation.score(settings=QUICK, references=pairs, generated=pairs[::-1]),
        score(Pairs.of(pairs["reference"], pairs["generated"], pairs["id"]), QUICK),
    ):
        assert (card.ids, *flat(card)) == (["7", "8", "9"], REFERENCES, GENERATED)
    alone = {side: pairs[[name]] for side, name in SIDES.items()}
    assert flat(evaluation.score(**alone, settings=QUICK)) == (REFERENCES, GENERATED)


def test_a_string_is_one_report_unless_it_names_a_file():
    card = evaluation.score(references="Effusion and/or scar.", generated="Normal", resamples=0)
    assert flat(card) == (["Effusion and/or scar."], ["Normal"])
    for missing in ("gts.csv", "results/gts"):
        with pytest.raises((AtagError, OSError), match=missing):
            evaluation.score(references=missing, generated="Normal.")


def test_no_display_of_a_scorecard_holds_report_text():
    card = evaluation.score(references=REFERENCES, generated=GENERATED, resamples=100)
    shown = [card, card.systems, card.references, Pairs.of(REFERENCES, GENERATED)]
    for text in (*map(repr, shown), card._repr_html_()):
        assert "Small effusion" not in text
        assert len(text) < 20_000
    assert "BLEU-4" in card._repr_html_()
    row = card.to_frame().filter(system="model", score="rouge_l").row(0, named=True)
    assert row["low"] <= row["value"] == card["rouge_l"] <= row["high"]
    assert card.to_frame(per_report=True)["rouge_l"].mean() == pytest.approx(card["rouge_l"])
