import pytest
import torch

from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.checklist import Checklist
from atag.model.config import DecoderConfig, EncoderConfig
from atag.model.decoder import Decoder
from atag.model.encoder import GraphEncoder
from atag.model.layout import Layout
from atag.model.plan import Plan
from atag.model.vocabulary import Vocabulary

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
    return Layout(graph)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(5, 2, 9, 6)


@pytest.fixture
def encoder(layout, features):
    encoder = GraphEncoder(layout, features.shape[2:], EncoderConfig(width=8, heads=2))
    for weights in encoder.parameters():  # many start at zero, which would hide mistakes
        torch.nn.init.normal_(weights, std=0.1)
    return encoder.eval()


@pytest.fixture
def given(encoder, layout):
    """Makes random studies, as the decoder is given them."""

    def make(count):
        probabilities = torch.rand(count, 4), torch.rand(count, 7)
        plan = Plan.predicted(layout, *probabilities, threshold=torch.tensor(0.5))
        return encoder(torch.randn(count, 2, 9, 6)), plan

    return make


@pytest.fixture
def vocabulary():
    return Vocabulary.learn(["No cardiomegaly. Nodule."], min_count=1)


@pytest.fixture
def checklist(graph, vocabulary):
    return Checklist(graph, Lexicon.builtin(), vocabulary)


@pytest.fixture
def decoder(layout, encoder):
    return Decoder(layout, 8, 9, DecoderConfig(width=12, heads=2, max_tokens=4)).eval()
