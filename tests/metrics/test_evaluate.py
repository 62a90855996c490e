"""`evaluate` on a toy run: splits, sections, wordings, and a hospital that it has not seen."""

import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from atag.demo.datasets import write_dataset
from atag.errors import AtagError
from atag.etl.build import build
from atag.evaluation import evaluate
from atag.model.generate import ReportWriter
from atag.model.run import RunManifest
from atag.snapshot import Snapshot
from atag.training import calibrate, train

QUICK = {"metrics": "bleu,ce", "resamples": 0}


@pytest.fixture(scope="module")
def toy(tmp_path_factory, quick_settings):
    folder = tmp_path_factory.mktemp("evaluate")
    options = {"workspace": folder / "workspace"}
    build("home", write_dataset(folder / "home", 60, seed=0), min_count=2, **options)
    run = train("home", out=folder / "run", settings=quick_settings, max_steps=2, **options)
    studies = Snapshot.load(RunManifest.read(run).snapshot).studies
    return SimpleNamespace(folder=folder, run=run, studies=studies, options=options | QUICK)


def test_validation_is_scored_on_its_own_studies_with_no_constant_chosen_on_them(toy):
    card = evaluate(toy.run, split="validation", **toy.options)
    assert card.ids == toy.studies.filter(split="validation")["id"].to_list()
    assert "|split:validation|" in card.signature and "constant:halves" in card.signature
    with pytest.raises(AtagError, match="learnt from some"):
        evaluate(toy.run, split="all", **toy.options)


def test_a_section_is_what_generate_gives_against_the_references_own(toy):
    card = evaluate(toy.run, section="findings", wording="calibrated", **toy.options)
    tests = toy.studies.filter(split="test")
    assert card.references.texts == tests["findings"].to_list()
    writer = ReportWriter(toy.run)
    studies = ([toy.folder / "home" / image["path"] for image in own] for own in tests["images"])
    drafts = [writer.write(*images).findings_text for images in studies]
    assert card.systems[0].reports.texts == drafts
    assert "|section:findings|" in card.signature and "|wording:calibrated|" in card.signature


def test_another_hospital_with_labels_and_boxes_but_no_reports(toy):
    table = pl.read_csv(write_dataset(toy.folder / "away", 40, seed=5))
    effusion = table["impression"].str.contains("(?i)effusion")
    labels = table.select("id", image="frontal").with_columns(effusion.cast(int).alias("Effusion"))
    labels.write_csv(source := toy.folder / "away" / "labels.csv")
    boxes = labels.filter(effusion).select(
        "image", label=pl.lit("Effusion"), x=0, y=0, w=0.1, h=0.1
    )
    boxes.write_csv(drawn := toy.folder / "away" / "boxes.csv")
    build("away", source, boxes=drawn, min_count=2, workspace=toy.options["workspace"])

    card = evaluate(toy.run, dataset="away", split="all", **toy.options)
    labelled = card["classification.abnormalities.labels"]
    assert {name: row["support"] for name, row in labelled.items()} == {
        "pleural effusion": len(boxes)
    }
    assert (card["pointing.boxes"], card["pointing.fixed.inside"]) == (len(boxes), 1)
    assert card["wording.studies"] == 40
    assert "bleu_4" not in json.loads(card.render("json"))

    options = {"workspace": toy.options["workspace"]}
    copy = calibrate(toy.run, "away", out=toy.folder / "calibrated", **options)
    with pytest.raises(AtagError, match="was calibrated on some"):
        evaluate(copy, dataset="away", split="all", **toy.options)

    labels.rename({"Effusion": "Hernia"}).write_csv(source := source.with_name("other.csv"))
    build("other", source, min_count=2, **options)
    with pytest.raises(AtagError, match="labels none of the run's abnormalities"):
        evaluate(toy.run, dataset="other", **toy.options)
    with pytest.raises(AtagError, match="labels none of the run's abnormalities"):
        calibrate(toy.run, "other", out=toy.folder / "never", **options)


def test_the_training_images_under_another_name_are_refused(toy):
    copy = shutil.copytree(toy.folder / "home", toy.folder / "copy")
    build("copy", next(copy.glob("*.csv")), min_count=2, workspace=toy.options["workspace"])
    with pytest.raises(AtagError, match="was trained on"):
        evaluate(toy.run, dataset="copy", split="all", **toy.options)
