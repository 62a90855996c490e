"""Several datasets, labels without reports, boxes, edges, recalibration and sharing a run."""

import csv
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from atag.demo.datasets import write_dataset
from atag.errors import AtagError
from atag.etl.build import build
from atag.evaluation import evaluate
from atag.model.config import EncoderConfig
from atag.model.data.labels import NodeTargets, Targets
from atag.model.encoders.detector import SIDES, ZONES, Detector, box_shares, peaks_of
from atag.model.encoders.heads import LabelCalibration, Propagation, RidgeHead
from atag.model.encoders.sides import MIN_SIDES, SideCalibration
from atag.model.generate import ReportWriter
from atag.model.predict import Selection, run_outputs
from atag.model.run import RunManifest
from atag.model.training.loss import ClassificationLoss
from atag.training import calibrate, train
from atag.workspace import Workspace

QUICKLY = {"metrics": ["ce"], "controls": False, "resamples": 0}
BORDER = 40


def write_labelled(folder, count):
    """Frontal views in a white border, most with a bright disc in one lung and a box around it."""
    write_dataset(folder, count, seed=1)
    chance, labels, boxes = np.random.default_rng(0), [], []
    for number, path in enumerate(sorted(folder.glob("images/*-frontal.png"))):
        pixels = np.array(Image.open(path).convert("L"))
        side = len(pixels)
        x, y = side * chance.choice([0.28, 0.72]), side * chance.uniform(0.25, 0.6)
        if has := number % 4 > 0:
            rows, columns = np.indices(pixels.shape)
            pixels[np.hypot(columns - x, rows - y) < 0.06 * side] = 250
            corner = (x - 0.09 * side + BORDER, y - 0.09 * side + BORDER)
            boxes.append((path.name, "Mass", *corner, 0.18 * side, 0.18 * side))
        Image.fromarray(np.pad(pixels, BORDER, constant_values=255)).save(path)
        labels.append((number, f"images/{path.name}", int(has)))
    tables = {
        "labels.csv": [("patient", "image", "Mass"), *labels],
        "boxes.csv": [("image", "label", "x", "y", "width", "height"), *boxes],
    }
    for name, rows in tables.items():
        with (folder / name).open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A workspace with a hospital that has reports, and one that has labels and boxes."""
    folder = tmp_path_factory.mktemp("hospitals")
    workspace = Workspace(folder / "workspace")
    build("toy", write_dataset(folder / "toy", 80, seed=0), min_count=3, workspace=workspace)
    write_labelled(folder / "ward", 120)
    source, boxes = folder / "ward/labels.csv", folder / "ward/boxes.csv"
    build("ward", source, boxes=boxes, min_count=3, workspace=workspace)
    return workspace


@pytest.fixture(scope="module")
def run(shared, quick_settings):
    settings = {
        "backbone": {"image_size": 64, "grid": 12},
        "encoder": {"detector": 16, "folds": 2},
        "encoder_schedule": {"epochs": 4, "batch_size": 8, "learning_rate": 0.01},
        "decoder_schedule.epochs": 1,
    }
    out = shared.home.with_name("run")
    return train("union", out=out, settings=[*quick_settings, settings], workspace=shared)


def test_a_union_run_learns_a_finding_and_its_place_from_labels_and_boxes(run, shared):
    card = evaluate(run, dataset="ward", workspace=shared, **QUICKLY)
    assert card["classification.abnormalities.roc_auc.labels.mass"] > 0.9
    assert card["pointing.inside"] > 0.8 > card["pointing.fixed.inside"]
    manifest = RunManifest.read(run)
    assert set(manifest.datasets) == {"toy", "ward"} and manifest.calibrated_on == ("toy",)


def test_sides_come_from_where_the_finding_is_and_only_tested_maps_count(run, shared):
    writer = ReportWriter(run, force=True)
    names = writer.model.graph.names
    assert writer.model.localises.nonzero().flatten().tolist() == [names.index("mass")]
    folder = shared.home.with_name("ward")
    for image, x in pl.read_csv(folder / "boxes.csv")["image", "x"].head(8).iter_rows():
        mass = writer.write(folder / "images" / image).findings[names.index("mass")]
        on_the_images_left = x < Image.open(folder / "images" / image).width / 2 - 20
        assert (mass.attributes["right"] > mass.attributes["left"]) == on_the_images_left


def test_recalibration_fits_another_hospital_and_trains_nothing(run, shared, tmp_path):
    def brier(folder):
        selection = Selection(datasets=["ward"], nearest=False)
        found = run_outputs(folder, workspace=shared, selection=selection).abnormalities
        return np.square(found.probabilities - found.truth)[found.known].mean()

    with pytest.raises(AtagError, match="new to the run"):  # only its validation split is
        calibrate(run, "ward", out=tmp_path / "few", workspace=shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("atag.model.training.recalibration.MIN_STUDIES", 5)
        copy = calibrate(run, "ward", out=tmp_path / "copy", workspace=shared)
    assert brier(copy) < brier(run)
    before, after = (load_file(folder / "weights.safetensors") for folder in (run, copy))
    changed = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert "label_calibration" in changed and not changed & {"encoder", "detector", "ridge"}
    assert "calibrated on ward" in (copy / "README.md").read_text()


def test_labels_alone_train_a_run_that_drafts(shared, quick_settings, tmp_path):
    options = {"settings": quick_settings, "workspace": shared}
    with pytest.raises(AtagError, match="only labels"):
        train("ward", preset="trans-ag", out=tmp_path / "never", **options)
    writer = ReportWriter(train("ward", out=tmp_path / "run", **options), force=True)
    image = min(shared.home.with_name("ward").glob("images/*-frontal.png"))
    assert "Not assessed: pneumothorax" in writer.write(image).report
    assert "no text in this wording" in str(writer.write(image, wording="plain"))


def test_a_run_can_be_shared(run, shared, hub, tmp_path, monkeypatch):
    (tmp_path / "usual").touch()
    files = [file for file in run.rglob("*") if file.is_file()]
    assert {file.stat().st_mode for file in files} == {(tmp_path / "usual").stat().st_mode}
    assert not any(str(run.parent).encode() in file.read_bytes() for file in files)
    card = (run / "README.md").read_text()
    assert "| mass |" in card and "| ward |" in card and "held-out boxes only for: mass" in card

    hub["lab/chest-run"] = shutil.copytree(run, tmp_path / "published")
    monkeypatch.chdir(tmp_path)
    image = min(shared.home.with_name("toy").glob("images/*-frontal.png"))
    assert ReportWriter("lab/chest-run").write(image) == ReportWriter(run).write(image)
    with pytest.raises(AtagError, match="not a run folder, and the Hugging Face Hub"):
        ReportWriter("lab/other")


def test_unknown_labels_teach_nothing(encoder, layout, graph, features):
    def loss(third):
        labels = torch.tensor([[1, 0, third, 0], [0, 1, 1, 0], [0, 0, 0, 1], [0] * 4, [0] * 4])
        known = torch.ones(5, 4, dtype=torch.bool)
        known[0, 2] = False
        pairs, normal = torch.zeros(5, len(graph.pairs), dtype=torch.bool), torch.zeros(5).bool()
        masks = NodeTargets.of(layout, ~normal, known, pairs)
        datasets = torch.zeros(5, dtype=torch.long)
        counted = Targets(NodeTargets.of(layout, normal, labels * known, pairs), masks, datasets)
        given = counted._replace(truth=NodeTargets.of(layout, normal, labels, pairs))
        return ClassificationLoss(layout, [counted], EncoderConfig())(encoder(features), given)

    assert loss(0) == loss(1)


def test_the_ridge_does_not_take_the_hospital_for_the_finding():
    torch.manual_seed(0)
    datasets = torch.arange(400) % 2
    labels = (torch.rand(400) < 0.1 + 0.6 * datasets).float()[:, None]
    flat = torch.stack(
        [labels[:, 0] + torch.randn(400), 5.0 * datasets + 0.1 * torch.randn(400)], 1
    )
    ridge = RidgeHead(grid=1, width=1, labels=1)
    ridge.fit(flat, labels, torch.ones(400, 1, dtype=torch.bool), datasets, gain=1)
    finding, hospital = ridge.weights[:, 0]
    assert 5 * abs(hospital) < 2 * finding  # without the guard, the hospital explains more


def test_a_side_and_a_zone_are_read_from_the_map():
    detector = Detector(abnormalities=2, grid=8, width=1, hidden=1)
    for weights in detector.parameters():
        torch.nn.init.constant_(weights, float(weights.shape[2:] == (1, 1)))
    upper_right = 20 * box_shares(torch.tensor([[0.125, 0.125, 0.25, 0.25]]), 8)  # the image's left
    found = detector(upper_right[..., None])
    assert {SIDES[side] for side in found.sides[0].argmax(-1)} == {"right"}
    assert {ZONES[zone] for zone in found.zones[0].argmax(-1)} == {"upper"}
    untaught = detector.eval()(upper_right[..., None])
    assert not untaught.zones.any()
    assert peaks_of(found.maps.exp())[0, 0].tolist() == pytest.approx([0.1875] * 2, abs=0.01)


def test_a_side_is_only_as_sure_as_held_out_studies_bear_out():
    torch.manual_seed(0)
    leans, probabilities = 3 * torch.randn(3000, 1).expand(-1, 2), torch.full((3000, 2), 0.5)
    sides = torch.stack([leans[:, 0] < 0, torch.zeros(3000)], 1).long()  # the second's is habit
    sides = sides.where(torch.rand(3000, 2) < 0.6, SIDES.index("bilateral"))
    on_the_left = box_shares(torch.tensor([0.75, 0, 1, 1]), 4).expand(1, 2, -1) / 4.4 + 0.01

    def fitted(studies, column):
        calibration, counted = SideCalibration(2), torch.zeros(3000, 2, dtype=torch.bool)
        counted[:studies, column] = True
        calibration.fit(leans, probabilities, sides, counted)
        return lambda maps: calibration(maps, probabilities[:1])[0, column].tolist()

    assert fitted(3000, 0)(on_the_left) == pytest.approx([0.6, 0, 0.4], abs=0.08)
    assert fitted(3000, 1)(on_the_left.flip(-1)) == pytest.approx([0.6, 0, 0.4], abs=0.08)
    assert fitted(MIN_SIDES - 1, 0)(on_the_left) == pytest.approx([1 / 3] * 3)


def test_a_rare_finding_follows_only_the_neighbours_that_it_has_an_edge_to():
    truth = torch.tensor([[1, 1, 1]] * 3 + [[0, 1, 1]] * 60 + [[0, 0, 0]] * 200).bool()
    edges = torch.tensor([[1, 1, 0], [1, 1, 0], [0, 0, 1]]).bool()
    propagation = Propagation(edges, gain=1.5)
    propagation.fit(truth, torch.ones_like(truth), torch.zeros(9, 3), torch.ones(9, 3).bool())
    moved = propagation(torch.eye(3)) - torch.eye(
        3
    )  # from each row's abnormality, to each column's
    assert moved[1, 0] > 2 * moved[0, 1] > 0 and not moved[2].any() and not moved[:, 2].any()


def test_each_label_is_calibrated_by_its_own_known_cases():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 3) - 2
    truth = torch.rand(4000, 3) < (logits * torch.tensor([2.0, 0.5, 1]) + 1).sigmoid()
    counted = torch.tensor([True, True, False]).expand(4000, 3)
    calibration = LabelCalibration(3)
    for _ in range(2):  # a second fit adds to the first
        calibration.refit(calibration(logits.sigmoid()), truth, counted)
    assert calibration.slopes.tolist() == pytest.approx([2, 0.5, 1], rel=0.15)
    assert calibration.shifts.tolist() == pytest.approx([1, 1, 0], abs=0.2)


def test_another_dataset_tells_of_the_slope_but_not_of_the_frequency():
    torch.manual_seed(0)
    logits, other = 2 * torch.randn(6000, 1) - 3, (torch.arange(6000) >= 1000)[:, None]
    truth = torch.rand(6000, 1) < (2 * logits + 3 + 4 * other).sigmoid()
    calibration = LabelCalibration(1)
    calibration.refit(logits.sigmoid(), truth, ~other, other[None])
    assert calibration.slopes.item() == pytest.approx(2, rel=0.1)
    assert calibration.shifts.item() == pytest.approx(3, abs=0.6)
