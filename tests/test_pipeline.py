"""The README's four commands, and the demo."""

import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from atag.demo import drawing
from atag.demo.cases import SIDES, Effusion, Nodule, random_case
from atag.demo.datasets import write_dataset
from atag.demo.tour import tour
from atag.extract.extractor import Extractor
from atag.model.generate import ReportWriter
from atag.model.study_files import StudyFiles


def test_build_train_generate_evaluate(each_store, tmp_path, run_command, quick_settings):
    table, run = write_dataset(tmp_path / "toy", 100, seed=0), tmp_path / "run"
    options = [f"--set={setting}" for setting in quick_settings]

    run_command("atag-kg", "build", "--dataset", "toy", "--source", table, "--min-count", 3)
    run_command("atag", "train", "--graph", "toy", "--out", run, *options)
    image = table.parent / "images" / "toy-0000-frontal.png"
    draft = json.loads(run_command("atag", "generate", run, image, "--json").stdout)
    scores = json.loads(run_command("atag", "evaluate", run, "--json").stdout)

    effusion = next(f for f in draft["findings"] if f["abnormality"] == "pleural effusion")
    assert 0 <= effusion["attributes"]["left"] <= effusion["probability"] <= 1
    areas = scores["classification"]["abnormalities"]["roc_auc"]["labels"]
    assert min(areas[large] for large in ("pleural effusion", "cardiomegaly", "pacemaker")) > 0.9


@pytest.fixture(scope="module")
def demo_writer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_URI", "the demo must not use this")
        return ReportWriter(tour(tmp_path_factory.mktemp("demo")))


@pytest.mark.parametrize(
    ("abnormality", "field", "on"),
    [
        ("pleural effusion", "effusion", lambda side: Effusion((side,), "small")),
        ("nodule", "nodule", lambda side: Nodule(side, "upper")),
        ("pacemaker", "pacemaker", lambda side: side),
    ],
)
def test_the_demo_model_writes_presence_and_side(demo_writer, tmp_path, abnormality, field, on):
    """Each new case is drawn without the finding, and with it on either side.

    A decoder that ignored the image could get only one in three right.
    """
    rng, noise, extractor = Random(9), np.random.default_rng(9), Extractor()
    cases = [random_case(rng, with_scoliosis=False) for _ in range(25)]
    truths = [(case, side) for case in cases for side in (None, *SIDES)]
    paths = [tmp_path / f"{number}.png" for number in range(len(truths))]
    for (case, side), path in zip(truths, paths, strict=True):
        drawing.frontal(replace(case, **{field: side and on(side)}), noise).save(path)

    def sides_written(report):
        return {
            " ".join(a.name for a in finding.attributes if a.type == "side")
            for finding in extractor.findings(report)
            if finding.abnormality == abnormality and finding.status != "absent"
        }

    drafts = list(demo_writer.write_all(StudyFiles.of([path]) for path in paths))
    right = [
        sides_written(draft.report) == ({side} if side else set())
        for draft, (_, side) in zip(drafts, truths, strict=True)
    ]
    assert np.mean(right) >= 0.85
    denied = [
        finding.certainty == "denied"
        for draft, (_, side) in zip(drafts, truths, strict=True)
        for finding in draft.findings
        if side and finding.abnormality == abnormality
    ]
    assert np.mean(denied) <= 0.1
    assert all("Not assessed: pneumothorax" in draft.impression_text for draft in drafts)
