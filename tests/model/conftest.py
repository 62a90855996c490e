import pytest
import torch

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.snapshots import export_snapshot
from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.model.config import EncoderConfig
from atag.model.encoders.graph import GraphEncoder
from atag.model.encoders.graph_index import GraphIndex
from atag.workspace import Workspace

TYPES = {"left": "side", "right": "side", "small": "size", "large": "size"}


def abnormality(name, attributes, edges=()):
    nodes = tuple(Attribute(a, f"local:{a}", TYPES.get(a, "place"), 10) for a in attributes)
    return Abnormality(name, f"local:{name}", 10, nodes, tuple(Edge(*edge) for edge in edges))


@pytest.fixture
def graph():
    """Attribute graphs of several sizes, one of them empty."""
    return Graph(
        "tiny",
        (
            abnormality("nodule", ["left", "upper"], [("left", "upper")]),
            abnormality("cardiomegaly", []),
            abnormality("effusion", ["left", "right", "small", "large"], [("right", "small")]),
            abnormality("scar", ["right"]),
        ),
        (Edge("nodule", "scar"), Edge("effusion", "cardiomegaly")),
    )


@pytest.fixture
def layout(graph):
    return GraphIndex(graph)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(5, 2, 9, 8)


@pytest.fixture
def encoder(layout, features):
    encoder = GraphEncoder(layout, features.shape[2], EncoderConfig(width=8, heads=2, caution=0))
    for weights in encoder.parameters():  # many start at zero, which would hide mistakes
        torch.nn.init.normal_(weights, std=0.1)
    return encoder.eval()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("training")


@pytest.fixture(scope="session")
def snapshot(home):
    workspace = Workspace(home / "workspace")
    build("toy", write_dataset(home / "toy", 120, seed=0), min_count=3, workspace=workspace)
    return export_snapshot("toy", workspace=workspace)
