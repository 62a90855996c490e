"""Other people's per-report scores get intervals, paired tests, tables and controls."""

import os

import numpy as np
import polars as pl
import pytest

from atag.errors import AtagError
from atag.evaluation import compare, score
from atag.metrics.nlg.bertscore import BertScore
from atag.metrics.settings import Settings
from tests.metrics.made_up import run_outputs

RUN = run_outputs()
SIDES = {"references": RUN.references, "generated": RUN.generated}
EXACT = np.equal(RUN.references, RUN.generated).mean()
SOURCE = (
    "def exact(references, generated):\n    return list(map(str.__eq__, references, generated))"
)


def table(**columns):
    return pl.DataFrame(
        {"id": RUN.ids, "reference": RUN.references, "generated": RUN.generated} | columns
    )


def test_a_plugin_is_called_once_and_scores_the_controls_too():
    calls = []

    def theirs(references, generated):
        calls.append(list(zip(references, generated, strict=True)))
        return {"exact": np.equal(references, generated), "corpus": 0.5}

    card = score(**SIDES, metrics="bleu", plugins={"theirs": theirs})
    (pairs,) = calls
    assert len(pairs) == len(set(pairs))
    answer = card.as_dict()
    assert answer["theirs"] == {"exact": pytest.approx(EXACT)}
    assert answer["intervals"]["theirs"]["exact"][0] < EXACT
    assert answer["controls"]["shuffled"]["differences"]["theirs"]["exact"]["p"] < 0.01
    assert "theirs exact" in card.render()


def test_a_plugin_is_found_in_a_file_a_module_or_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "our_metrics.py").write_text(SOURCE)
    (package := tmp_path / "ours-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: ours\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[atag.metrics]\nexact = our_metrics:exact\n")
    monkeypatch.syspath_prepend(tmp_path)
    for name in (f"{tmp_path}/our_metrics.py:exact", "our_metrics:exact", "exact"):
        assert score(**SIDES, metrics=[name], resamples=0)["exact"] == pytest.approx(EXACT)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": "blue"}, "'blue' is not a metric"),
        ({"metrics": "missing.py:exact"}, "did not load"),
        ({"plugins": {"mean": lambda references, generated: 0.5}}, "a number for each"),
        ({"plugins": {"cider": lambda references, generated: []}}, "cannot be named"),
        ({"metrics": "site"}, "column of numbers"),
    ],
)
def test_a_wrong_plugin_or_column_is_named(settings, message):
    with pytest.raises(AtagError, match=message):
        score(table(site=["north"] * 60), **settings)


def test_columns_of_fractions_are_scores_and_whole_numbers_only_when_named():
    green = [None, *np.linspace(0, 1, 59)]
    pairs = table(GREEN=green, errors=[2] * 60, subject_id=range(60), BLEU_4=green)
    card = score(pairs, controls=False)
    assert card["extra"] == {"GREEN": pytest.approx(0.5)}
    assert any("no extra.GREEN" in note for note in card.notes)
    assert score(pairs, metrics="errors")["extra"] == {"errors": 2}


def test_a_column_with_a_stray_word_is_named(capsys):
    assert "extra" not in score(table(green=["failed", *["0,5"] * 59]), resamples=0).as_dict()
    assert "'green' is not scored: id 'CXR0'" in capsys.readouterr().err


def test_columns_are_paired_by_id_and_may_be_better_low():
    hard = np.random.default_rng(0).normal(1, 1, 60)
    systems = {"theirs": table(radcliq=hard), "ours": table(radcliq=hard - 0.01).reverse()}
    card = compare(systems, Settings(metrics="radcliq", lower_is_better="radcliq"))
    gap = card.differences["ours"]["extra.radcliq"]
    assert gap.interval == pytest.approx((-0.01, -0.01)) and gap.p < 0.01
    assert f"| ours | **{hard.mean() - 0.01:.3f}**\\* (" in card.render(
        "markdown", ["extra.radcliq"]
    )


@pytest.mark.skipif(not os.environ.get("ATAG_TEST_NETWORK"), reason="downloads DistilBERT")
def test_bertscore_equals_the_authors_package():
    package = pytest.importorskip("bert_score")
    model = "distilbert/distilbert-base-uncased"
    references = [*RUN.references[:8], "Opacity. " * 300, "No acute disease."]
    generated = [*RUN.shuffled[:8], "A 1.5 cm nodule, naïvely measured.", ""]
    settings = Settings(metrics="bertscore", bertscore_model=model, controls=False)
    card = score(None, settings, references=references, generated=generated)
    ours = card.to_frame(per_report=True).drop("id", "system").to_numpy()
    theirs = package.score(generated[:-1], references[:-1], model_type=model, num_layers=5)
    assert ours[:-1] == pytest.approx(np.transpose(theirs), abs=1e-5)
    assert ours[-1].tolist() == [0, 0, 0]
    assert "bertscore:distilbert-base-uncased-L5" in card.signature
    with pytest.raises(AtagError, match="layers 1 to 6"):
        BertScore(model, 7)
