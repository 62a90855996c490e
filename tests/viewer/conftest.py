import pytest

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.model.generate import ReportWriter
from atag.model.presets import configure
from atag.training import train
from atag.viewer.server import serving
from atag.workspace import Workspace
from tests.images.image_forms import FORMS, deep, draw, save_dicom


@pytest.fixture(scope="session")
def run(tmp_path_factory, quick_settings):
    folder = tmp_path_factory.mktemp("viewer")
    workspace = Workspace(folder / "workspace")
    build("toy", write_dataset(folder / "toy", 100, seed=0), min_count=3, workspace=workspace)
    learning = [
        f"encoder_schedule.{each}" for each in ("epochs=10", "batch_size=8", "learning_rate=0.01")
    ]
    config = configure(settings=[*quick_settings, *learning])
    return train("toy", out=folder / "run", config=config, workspace=workspace)


@pytest.fixture(scope="session")
def writer(run):
    return ReportWriter(run)


@pytest.fixture(scope="module")
def url(writer):
    with serving(writer) as url:
        yield url


@pytest.fixture
def frontal(tmp_path):
    return save_dicom(tmp_path / "study" / "front.dcm", deep(draw(size=(120, 160))))


@pytest.fixture
def lateral(frontal):
    FORMS["png"](path := frontal.with_name("side.png"), draw("lateral"))
    return path


@pytest.fixture
def knee(tmp_path):
    return save_dicom(tmp_path / "knee.dcm", draw(), BodyPartExamined="KNEE")
