"""Whole experiments, on toy models."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev
from types import SimpleNamespace

import pytest
from filelock import FileLock
from PIL import Image, ImageOps

from atag.demo.datasets import write_dataset
from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.catalogue.datasets import built_datasets
from atag.etl.curation import decide
from atag.etl.snapshots import export_snapshot
from atag.evaluation import evaluate
from atag.experiment import code_version
from atag.experiment.results import rewrite_tables
from atag.experiment.rows import Data
from atag.experiment.running import export_snapshots, run_experiment
from atag.experiment.sources import workspace_snapshot
from atag.metrics.results import lookup
from atag.metrics.settings import Settings
from atag.snapshot import Snapshot
from atag.workspace import Workspace
from tests.metrics.latex import compile_table

AUC = "classification.abnormalities.roc_auc.micro"
ODD = r"=a_b|\x"
DESIGN = f"""
dataset = "ward"
size = "small"
folds = [0, 1]
columns = ["bleu_4", "{AUC}"]
scoring = {{ metrics = ["bleu", "repetition"], resamples = 100 }}

[[row]]
preset = "planned"

[[row]]
name = "classifier"
preset = "sentsat-ag"
set.decoder.kind = "none"
against = "planned"

[[row]]
name = '{ODD}'
preset = "wordsat"

[[published]]
source = "Someone"
figures.planned = [0.123, nan]
"""


@pytest.fixture(scope="module")
def ward(tmp_path_factory, quick_settings):
    """An experiment whose first two rows have been run."""
    folder = tmp_path_factory.mktemp("ward")
    workspace = Workspace(folder / "workspace")
    build("ward", write_dataset(folder / "ward", 60, seed=1), min_count=2, workspace=workspace)
    decide("pin", "ward", "pneumoperitoneum", why="critical", workspace=workspace)
    (file := folder / "toy.toml").write_text(DESIGN)
    options = {"settings": quick_settings, "max_steps": 2, "workspace": workspace}
    results = run_experiment(file, folder / "out", rows=["1", "2"], **options)
    return SimpleNamespace(folder=folder, file=file, options=options, results=results, **options)


@pytest.fixture
def out(ward, tmp_path):
    return shutil.copytree(ward.folder / "out", tmp_path / "out")


def written(out, pattern):
    return {path: path.stat().st_mtime_ns for path in out.glob(f"cells/*/{pattern}")}


def states(results):
    return [row.state for row in results.rows.values()]


def test_a_row_is_the_mean_of_what_evaluate_gives_its_folds(ward):
    assert (states(ward.results), ward.results.failures) == (["done", "done", "not run"], [])
    row, settings = ward.results["planned"], Settings(metrics=["bleu"], resamples=0)
    runs = [ward.folder / "out" / entry.folder / "run" for entry in row.cells]
    first, second = (evaluate(run, settings, workspace=ward.workspace) for run in runs)
    assert set(first.ids).isdisjoint(second.ids)
    for key in ("bleu_4", AUC):
        value, (low, high) = row.scores[key]
        assert 0 <= low <= value == pytest.approx((first[key] + second[key]) / 2)
        assert value <= high <= 1
    classifier = ward.results["classifier"]
    assert list(classifier.scores) == [AUC]
    gap = ward.results.differences(classifier)[AUC]
    assert gap.value == pytest.approx(classifier.scores[AUC].value - row.scores[AUC].value)


def test_classifiers_of_other_labels_are_not_subtracted(ward, out, tmp_path):
    design = DESIGN.replace('"sentsat-ag"', '"sentsat-kg"')
    (file := tmp_path / "toy.toml").write_text(design)
    results = run_experiment(file, out, rows=["classifier"], folds=[0], **ward.options)
    assert AUC in results["classifier"].scores.keys() & results["planned"].scores
    assert results.differences(results["classifier"]) == {}


def test_every_table_has_the_figures_and_keeps_names_as_text(ward):
    md, tex, text, document = (
        (ward.folder / "out" / f"toy.{suffix}").read_text()
        for suffix in ("md", "tex", "csv", "json")
    )
    planned = json.loads(document)["rows"]["planned"]
    assert planned["published"] == {"bleu_4": 0.123, AUC: None}
    assert planned["seconds"] > 0
    assert planned["controls"].keys() >= {"constant_bleu", "nearest", "shuffled"}
    assert f"| planned | {planned['scores']['bleu_4']['value']:.3f} (" in md
    for expected in ("| 0.123 |", "| shuffled (planned) |", r"| =a\_b\|\\x | not run |"):
        assert expected in md
    assert r"=a\_b\textbar{}\textbackslash{}x & not run" in tex
    lines = {(r["row"], r["system"], r["score"]): r for r in csv.DictReader(text.splitlines())}
    assert float(lines["planned", "model", "distinct"]["value"]) >= 1
    assert lines[f"'{ODD}", "model", "bleu_4"]["state"] == "not run"


def test_latex_is_one_table_of_any_keys_with_mean_deviation_and_the_best_in_bold(
    ward, out, tmp_path
):
    keys = [AUC, "classification.abnormalities.micro.precision", "plan.findings", "ce.14.mikro.f1"]
    design = DESIGN.replace(f'["bleu_4", "{AUC}"]', json.dumps(keys)).replace("nan]", "nan, 1, 1]")
    (file := tmp_path / "toy.toml").write_text(design)
    results = rewrite_tables(file, out)
    table = results.render("latex")
    runs = {
        name: [json.loads(cell.scores(out).read_text()) for cell in results[name].cells]
        for name in ("planned", "classifier")
    }
    areas = [[lookup(run, AUC) for run in row] for row in runs.values()]
    best = max(areas, key=mean)
    assert rf"\textbf{{{mean(best):.3f}}} $\pm$ {stdev(best):.3f}" in table
    for key in keys[1:3]:
        expected = mean(lookup(run, key) for run in runs["planned"])
        assert results["planned"].scores[key].value == pytest.approx(expected)
    assert table.count(r"\begin{tabular}") == 1
    assert "No run has the score ce.14.mikro.f1" in table
    compile_table(table, tmp_path)


def test_changed_code_reuses_no_cell(ward, out, tmp_path, monkeypatch):
    package = shutil.copytree(code_version._PACKAGE / "model", tmp_path / "atag" / "model").parent
    for folder in ("images", "extract"):
        shutil.copytree(code_version._PACKAGE / folder, package / folder)
    monkeypatch.setattr(code_version, "_PACKAGE", package)
    measure = code_version.code_version.__wrapped__
    assert measure(code_version.TRAINING) == code_version.code_version(code_version.TRAINING)
    (package / "model" / "blocks.py").write_text("# Edited.")
    monkeypatch.setattr("atag.experiment.sources.code_version", measure)
    results = run_experiment(ward.file, out, rows=["classifier"], folds=[0], **ward.options)
    assert results["planned"].state == "not run"


def test_a_fold_is_what_a_build_would_give_and_changes_nothing(ward, tmp_path):
    before = built_datasets(ward.workspace), export_snapshot("ward", workspace=ward.workspace)
    fold = workspace_snapshot(Data("ward", fold=3), ward.workspace)
    after = built_datasets(ward.workspace), export_snapshot("ward", workspace=ward.workspace)
    assert before == after
    assert fold.name != after[1].name
    assert "pneumoperitoneum" in Snapshot.load(fold).graph.names

    copy = Workspace(shutil.copytree(ward.workspace.home, tmp_path / "copy"))
    build("ward", fold=3, workspace=copy)
    assert export_snapshot("ward", workspace=copy).name == fold.name
    with pytest.raises(AtagError, match="other folds test on"):
        workspace_snapshot(Data("ward", str(fold), fold=1), copy)


def test_only_what_is_due_is_done_again(ward, out, tmp_path):
    weights, draws = written(out, "run/weights*"), written(out, "draws*")
    again = run_experiment(ward.file, out, rows=["1", "2"], **ward.options)
    assert again.render("json") == ward.results.render("json")
    assert (written(out, "run/weights*"), written(out, "draws*")) == (weights, draws)

    (file := tmp_path / "toy.toml").write_text(DESIGN.replace("= 100", "= 200"))
    assert states(rewrite_tables(file, out)) == ["not run"] * 3
    assert states(run_experiment(file, out, rows=["2"], **ward.options))[:2] == ["not run", "done"]
    assert written(out, "run/weights*") == weights
    assert len(written(out, "draws*")) == len(draws) + 2


def test_a_changed_setting_graph_or_image_never_reuses_a_cell(ward, out, tmp_path):
    def planned_state(**changes):
        options = ward.options | {"folds": [0]} | changes
        return run_experiment(ward.file, out, rows=["classifier"], **options)["planned"].state

    images = shutil.copytree(ward.folder / "ward", tmp_path / "moved")
    assert planned_state(images=images) == "done"
    image = next(images.glob("images/*"))
    ImageOps.posterize(Image.open(image).convert("L"), 6).save(image)
    assert planned_state(images=images) == "not run"
    assert planned_state(max_steps=1) == "not run"
    curated = Workspace(shutil.copytree(ward.workspace.home, tmp_path / "curated"))
    decide("reject", "ward", "cardiomegaly", why="a trial", workspace=curated)
    assert planned_state(workspace=curated) == "not run"


def test_a_cell_that_another_process_holds_is_left_and_a_stopped_one_goes_on(ward, out):
    held, stopped = (out / entry.folder for entry in ward.results["classifier"].cells)
    for cell in (held, stopped):
        next(cell.glob("draws*")).unlink()
    manifest = json.loads((stopped / "run" / "run.json").read_text())
    (stopped / "run" / "run.json").write_text(json.dumps(manifest | {"files": {}}))
    (stopped / "run" / "weights.safetensors").unlink()
    with FileLock(held / "lock"):
        results = run_experiment(ward.file, out, rows=["classifier"], **ward.options)
    assert (results["classifier"].state, results.failures) == ("1 of 2 runs", [])
    assert "classifier (1 of 2 runs)" in results.render()
    results = run_experiment(ward.file, out, rows=["classifier"], **ward.options)
    assert results["classifier"].scores == ward.results["classifier"].scores


def test_missing_data_and_other_peoples_files_stop_it_before_any_training(ward, tmp_path):
    with pytest.raises(AtagError, match=r"Row 'planned'.*elsewhere"):
        run_experiment(ward.file, tmp_path, dataset="elsewhere", **ward.options)
    (tmp_path / "toy.md").write_text("My notes")
    with pytest.raises(AtagError, match=r"toy\.md already exists"):
        run_experiment(ward.file, tmp_path, **ward.options)
    assert not list(tmp_path.glob("cells/*/run"))


def test_one_snapshot_serves_only_rows_that_want_the_same_data(ward, out, tmp_path):
    snapshot = workspace_snapshot(Data("ward", fold=1), ward.workspace)
    results = run_experiment(ward.file, out, rows=["1"], snapshot=snapshot, **ward.options)
    assert [(e.fold, state) for e, state in results["classifier"].cells.items()] == [(None, "done")]
    (file := tmp_path / "sizes.toml").write_text("min_count = [2, 4]")
    with pytest.raises(AtagError, match="one snapshot cannot serve"):
        run_experiment(file, out, snapshot=snapshot, **ward.options)


def traced(*arguments):
    """The command's result, and the modules that it imported."""
    command = [Path(sys.executable).with_name("atag"), "experiment", *map(str, arguments)]
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=traced)
    return result, set(result.stderr.split())


def test_the_command_needs_no_database_and_goes_on_past_a_failure(ward, out, tmp_path):
    export_snapshots(ward.file, tmp_path / "snapshots", workspace=ward.workspace)
    damaged = out / next(iter(ward.results["planned"].cells)).folder
    next(damaged.glob("draws*")).unlink()
    (damaged / "run" / "weights.safetensors").write_bytes(b"")
    settings = [part for setting in ward.settings for part in ("--set", setting)]
    options = ["--out", out, "--snapshot", tmp_path / "snapshots", "--fold", 0, "--max-steps", 2]
    result, imported = traced(ward.file, *options, *settings, "--format", "json")
    assert result.returncode == 3, result.stderr[-2000:]
    assert "Failed: planned, fold 0, seed 0: " in result.stderr
    rows = json.loads(result.stdout)["rows"]
    assert [row["state"] for row in rows.values()] == ["failed", "done", "done"]
    assert imported & {"torch", "sqlalchemy", "ladybug", "neo4j"} == {"torch"}

    (out / "toy.md").unlink()
    again, imported = traced(ward.file, "--out", out, "--table-only", "--format", "json")
    assert again.stdout == result.stdout
    assert "| planned | failed |" in (out / "toy.md").read_text()
    assert imported & {"numpy", "torch", "sqlalchemy"} == {"numpy"}
