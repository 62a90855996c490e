"""The half of a model that sees: backbone features in, calibrated probabilities out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from atag.kg.graph import Graph
from atag.model import cpu
from atag.model.backbone import Backbone
from atag.model.blocks import encoder_kind
from atag.model.config import Config
from atag.model.device import autocast
from atag.model.encoders.graph import Embedding
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import Calibration, RidgeHead
from atag.model.encoders.ood import OODDetector
from atag.model.encoders.projection import VisualFeatures, views_present
from atag.types import VIEWS


class Classified(NamedTuple):
    """Shapes: S studies, V views, A abnormalities, P positions of a square grid, row by row."""

    embedding: Embedding
    views: Tensor
    """[S, V]: whether the view was there, and was read."""
    abnormalities: Tensor
    """[S, A] probabilities."""
    attributes: Tensor
    """[S, pairs]: the probability that the abnormality is there and has the attribute."""
    attention: Tensor
    """[S, V, A, P]."""
    peaks: Tensor
    """[S, V, A, 2]: x and y as fractions of the pixels that were read, or NaN without the view."""
    sides: Tensor | None = None
    """[S, A, 3]: the patient's left, right or both, given the abnormality."""
    zones: Tensor | None = None
    """[S, A, 3]: upper, middle or lower, given the abnormality."""


class Classifier(nn.Module):
    """It lies on its backbone's device."""

    def __init__(self, config: Config, graph: Graph, backbone: Backbone) -> None:
        super().__init__()
        self.config, self.graph, self.backbone = config, graph, backbone
        positions, channels = backbone.shape
        self.familiarity = OODDetector(channels)
        self.index = GraphIndex(graph)
        self.visual = VisualFeatures(positions, channels, config.encoder)
        self.encoder = encoder_kind(config.encoder)(self.index, positions, config.encoder)
        features = len(VIEWS) * positions * config.encoder.width
        self.ridge = RidgeHead(features, len(graph.names)) if config.encoder.readout else None
        self.abnormality_calibration = Calibration(len(graph.names))
        self.attribute_calibration = Calibration(len(graph.pairs))
        if self.device.type == "cpu":
            cpu.fit_to_cache(self.encoder)
        self.to(self.device).eval()

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def fixed_points(self) -> Tensor:
        """[A, 2]: the point inside most of an abnormality's training boxes, or NaN."""
        return torch.full((len(self.graph.names), 2), math.nan)

    @property
    def localises(self) -> Tensor:
        """[A]: whether its peak lay in more held-out boxes than its fixed point did."""
        return torch.zeros(len(self.graph.names), dtype=torch.bool)

    def encode(self, features: Tensor) -> Embedding:
        visual = self.visual(features.to(self.device, non_blocking=True))
        with cpu.fast_operations(self.device):
            embedding: Embedding = self.encoder(visual)
        return embedding

    def label_logits(self, embedding: Embedding) -> tuple[Tensor, Tensor]:
        """Those of `graph.names`, and by how much those of `graph.pairs` exceed their owners'."""
        abnormalities = embedding.abnormality_logits[:, 1:].float()
        pairs = embedding.attribute_logits[:, self.index.pair_nodes].float()
        evidence = pairs - abnormalities[:, self.index.pair_owner]
        return abnormalities + (self.ridge(embedding.visual) if self.ridge else 0), evidence

    def probabilities(self, logits: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """From `label_logits`. An attribute is calibrated given its abnormality."""
        abnormalities = self.abnormality_calibration(logits)
        given = self.attribute_calibration(evidence)
        return abnormalities, given * abnormalities[:, self.index.pair_owner]

    @torch.no_grad()
    def classify(self, features: Tensor) -> Classified:
        """From [studies, views, positions, channels], which are zero for a missing view."""
        with autocast(self.device):
            embedding = self.encode(features)
        embedding = Embedding(*(part.float() for part in embedding))
        views = views_present(embedding.visual)
        peaks = _peaks(embedding.attention).where(views[..., None, None], math.nan)
        probabilities = self.probabilities(*self.label_logits(embedding))
        return Classified(embedding, views, *probabilities, embedding.attention, peaks)


def _peaks(attention: Tensor) -> Tensor:
    side, cell = math.isqrt(attention.shape[-1]), attention.argmax(-1)
    return (torch.stack([cell % side, cell // side], -1) + 0.5) / side
