import pytest
import torch

from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.model.config import DecoderConfig, EncoderConfig
from atag.model.decoder import Decoder
from atag.model.encoder import GraphEncoder
from atag.model.layout import Layout


def abnormality(name, attributes, edges=()):
    nodes = tuple(Attribute(a, f"local:{a}", "place", 10) for a in attributes)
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
    return Layout(graph)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(5, 2, 9, 6)


@pytest.fixture
def encoder(layout, features):
    return GraphEncoder(layout, features.shape[2:], EncoderConfig(width=8, heads=2)).eval()


@pytest.fixture
def decoder(layout, encoder):
    return Decoder(layout, 8, 9, DecoderConfig(width=12, heads=2, max_tokens=4)).eval()
