"""The commands and their output formats."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.metrics.pairs import Pairs
from atag.metrics.scoring import compare, score
from atag.metrics.settings import Settings
from tests.metrics.made_up import run_outputs


@pytest.fixture
def tables(tmp_path):
    outputs = run_outputs()
    for name, generated in {"seeing": outputs.generated, "blind": outputs.shuffled}.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as stream:
            rows = zip(outputs.ids, outputs.references, generated, strict=True)
            csv.writer(stream).writerows([("id", "reference", "generated"), *rows])
    return tmp_path / "seeing.csv", tmp_path / "blind.csv"


def test_score_prints_the_contracts_keys_and_no_report_text(run_command, tables, tmp_path):
    files = {option: tmp_path / option for option in ("html", "per-report", "save-pairs")}
    options = [part for option, path in files.items() for part in (f"--{option}", path)]
    printed = run_command("atag", "score", tables[0], "--json", *options).stdout
    answer = json.loads(printed)
    for key in ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider"):
        assert answer["intervals"][key][0] < answer[key] <= answer["intervals"][key][1]
    assert answer.keys() >= {"ce", "radrqi", "mirqi", "signature", "controls"}
    assert {path.stat().st_mode & 0o777 for path in files.values()} == {0o600}
    assert "bones" not in printed + files["per-report"].read_text()
    with files["per-report"].open() as stream:
        each = [float(row["rouge_l"]) for row in csv.DictReader(stream)]
    assert sum(each) / 60 == pytest.approx(answer["rouge_l"])
    assert files["save-pairs"].read_text() == tables[0].read_text()
    again = run_command("atag", "score", tables[1], "--html", files["html"], status=1)
    assert "already exists" in again.stderr


def test_score_never_imports_torch(tables):
    program = Path(sys.executable).with_name("atag")
    command = [sys.executable, "-X", "importtime", program, "score", tables[0]]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "numpy" in imported
    assert "torch" not in imported


def test_compare(run_command, tables):
    printed = run_command("atag", "compare", *tables, "--json", "--metrics", "bleu, ce").stdout
    answer = json.loads(printed)
    seeing, blind = answer["systems"][answer["baseline"]], answer["systems"]["blind"]
    assert blind["differences"]["bleu_4"]["difference"] == blind["bleu_4"] - seeing["bleu_4"] < 0
    assert blind["differences"]["bleu_4"]["p"] < 0.01
    assert "cider" not in blind


@pytest.mark.parametrize(
    "wrong",
    [
        {"section": "history"},
        {"metrics": []},
        {"tokenizer": "ptb"},
        {"uncertain": "maybe"},
        {"top_k": 0},
        {"resamples": 5},
        {"seed": -1},
    ],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(AtagError):
        Settings(**wrong)


def test_a_star_means_a_significant_win_and_needs_resamples():
    outputs = run_outputs()

    def table(generated, **settings):
        text = score(Pairs.of(outputs.references, generated), Settings(**settings)).render()
        return text, next(line for line in text.splitlines() if line.startswith("CE-13 F1 micro"))

    assert table(outputs.generated)[1].count("*") == 4
    _, line = table(["No pneumothorax."] * 60)
    assert "†" in line and "*" not in line
    untested, _ = table(outputs.generated, resamples=0)
    assert "*" not in untested and "no difference is tested" in untested


def test_users_text_stays_text_in_every_format(tmp_path):
    name, text = r"a_b|\input{x}<i>&%", "<script>alert(1)</script> Small effusion."
    pairs = Pairs.of([text, "Nodule."], [text, "Mass."], ["=1+1", "<b>"])
    card = compare({name: pairs, "other": pairs})
    assert r"a\_b\textbar{}\textbackslash{}input\{x\}\textless{}i\textgreater{}\&\%" in card.render(
        "latex"
    )
    assert r"| a\_b\|\\input{x}\<i\>\&% |" in card.render("markdown")
    card.save(html=tmp_path / "page.html", per_report=tmp_path / "each.csv")
    page = (tmp_path / "page.html").read_text()
    assert not any(markup in page for markup in ("<script>alert", "<i>", "<b>", "src="))
    assert '<mark class="false" title="mass: false">Mass</mark>' in page
    assert "\n'=1+1," in (tmp_path / "each.csv").read_text()


def test_a_runs_page_has_its_curves(tmp_path):
    score(Pairs.of_run(run_outputs())).save(html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 7
    assert "nan" not in page
