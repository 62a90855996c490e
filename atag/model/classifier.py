"""The half of a model that sees: backbone features in, calibrated probabilities out."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.kg.graph import Graph
from atag.model import cpu
from atag.model.backbone import Backbone
from atag.model.blocks import encoder_kind
from atag.model.config import Config
from atag.model.device import autocast
from atag.model.encoders.detector import SIDES, Detections, Detector, averaged, peaks_of
from atag.model.encoders.graph import Embedding, GraphEncoder
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import Calibration, LabelCalibration, Propagation, RidgeHead
from atag.model.encoders.ood import OODDetector
from atag.model.encoders.projection import VisualFeatures, pooled, views_present
from atag.model.encoders.sides import SideCalibration

ENCODER_GRID, RIDGE_GRID = 8, 4
"""Beside a detector, the other heads read features that are pooled to these sizes."""
DETECTOR_SHARE = 0.5
"""Of a logit. The encoder gives the rest."""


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


class Seen(NamedTuple):
    embedding: Embedding
    detections: Detections | None
    views: Tensor


class Logits(NamedTuple):
    abnormalities: Tensor
    """Those of `graph.names`: the evidence alone, without how common each is."""
    evidence: Tensor
    """By how much those of `graph.pairs` exceed their abnormalities'."""


class Classifier(nn.Module):
    """Three heads read the projected features, and their logits are summed and calibrated.

    They are the graph encoder, the detector on the frontal view's fine grid, and a ridge
    regression. The papers' models have only the first. It lies on its backbone's device.
    """

    def __init__(self, config: Config, graph: Graph, backbone: Backbone) -> None:
        super().__init__()
        self.config, self.graph, self.backbone = config, graph, backbone
        settings, count, fine = config.encoder, len(graph.names), config.backbone.grid
        self.grid = min(fine, ENCODER_GRID) if settings.detector else fine
        self.familiarity = OODDetector(backbone.shape[1])
        self.index = GraphIndex(graph)
        self.visual = VisualFeatures(*backbone.shape, settings)
        self.encoder = encoder_kind(settings)(self.index, self.grid**2, settings)
        self.detector, self.ridge, self.propagation = None, None, None
        if settings.detector:
            self.detector = Detector(count, fine, settings.width, settings.detector)
        self.fold_detectors = nn.ModuleList()
        if settings.readout:
            grid = min(fine, RIDGE_GRID) if settings.detector else fine
            self.ridge = RidgeHead(grid, settings.width, count)
        if settings.propagation:
            edges = self.index.abnormality_graph[1:, 1:]
            self.propagation = Propagation(edges, settings.propagation)
        self.abnormality_calibration = Calibration(count)
        self.attribute_calibration = Calibration(len(graph.pairs))
        self.label_calibration = LabelCalibration(count)
        self.side_calibration = SideCalibration(count)
        # Whether each abnormality's peak lay in more held-out boxes than one fixed point did.
        self.localises = nn.Buffer(torch.zeros(count, dtype=torch.bool))
        sides = [[name == side for side in SIDES] for _, name in graph.pairs]
        self.side_of_pair = nn.Buffer(
            torch.tensor(sides).view(-1, len(SIDES)).float(), persistent=False
        )
        if self.device.type == "cpu":
            cpu.fit_to_cache(self.encoder)
        self.to(self.device).eval()

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    def add_detectors(self, detectors: Iterable[Detector | None]) -> None:
        """Those of cross-validation join its own, which counts twice as it has seen every study."""
        self.fold_detectors.extend(filter(None, detectors))

    def project(self, features: Tensor) -> Tensor:
        with cpu.fast_operations(self.device):
            visual: Tensor = self.visual(features.to(self.device, non_blocking=True))
        return visual

    def see(self, features: Tensor) -> Seen:
        """From [studies, views, positions, channels], which are zero for a missing view."""
        visual = self.project(features)
        views, coarse = views_present(visual), pooled(visual, self.grid)
        found = self.detector(visual[:, 0]) if self.detector else None
        if found and self.fold_detectors:
            found = averaged(
                [found, found, *(other(visual[:, 0]) for other in self.fold_detectors)]
            )
        with cpu.fast_operations(self.device):
            if found and isinstance(self.encoder, GraphEncoder):
                return Seen(self.encoder(coarse, self._attention_prior(found)), found, views)
            return Seen(self.encoder(coarse), found, views)

    def encode(self, features: Tensor) -> Embedding:
        return self.see(features).embedding

    def logits(self, seen: Seen) -> Logits:
        embedding, found, views = seen
        logits = embedding.abnormality_logits[:, 1:].float()
        pairs = embedding.attribute_logits[:, self.index.pair_nodes].float()
        evidence = pairs - logits[:, self.index.pair_owner]
        if found:
            logits = logits.lerp(found.logits, DETECTOR_SHARE * views[:, :1])
        return Logits(logits + (self.ridge(embedding.visual) if self.ridge else 0), evidence)

    @torch.no_grad()
    def classify(self, features: Tensor) -> Classified:
        """From [studies, views, positions, channels], which are zero for a missing view."""
        with autocast(self.device):
            embedding, found, views = self.see(features)
        embedding = Embedding(*(part.float() for part in embedding))
        logits, evidence = self.logits(Seen(embedding, found, views))
        logits = self.propagation(logits) if self.propagation else logits
        abnormalities = self.label_calibration(self.abnormality_calibration(logits))
        given = self.attribute_calibration(evidence)
        attention, sides, zones = embedding.attention, None, None
        if found:
            maps, zones = found.maps.exp(), found.zones.softmax(-1)
            sides = self._not_against(peaks_of(maps), self.side_calibration(maps, abnormalities))
            given = self._with_sides(given, sides).where(views[:, :1], given)
            lateral = _on_grid(attention[:, 1], self.config.backbone.grid)
            attention = torch.stack([maps, lateral], 1)
        peaks = peaks_of(attention).where(views[..., None, None], math.nan)
        attributes = given * abnormalities[:, self.index.pair_owner]
        return Classified(
            embedding, views, abnormalities, attributes, attention, peaks, sides, zones
        )

    def _attention_prior(self, found: Detections) -> Tensor:
        """[studies, abnormalities, views, positions]. Boxes say nothing of the lateral view."""
        frontal = (pooled(found.maps.detach().exp().mT, self.grid).mT + 1e-8).log()
        return torch.stack([frontal, torch.zeros_like(frontal)], 2)

    def _not_against(self, peaks: Tensor, sides: Tensor) -> Tensor:
        """The side that a validated map points away from is never likelier than not."""
        other = (peaks[..., 0] > 0.5).long()  # its place in SIDES
        doubted = functional.one_hot(other, len(SIDES)).bool() & self.localises[:, None]
        return sides.clamp(max=0.5).where(doubted, sides)

    def _with_sides(self, given: Tensor, sides: Tensor) -> Tensor:
        """The encoder says how likely a report is to give a side, and the detector says which."""
        owner, is_side = self.index.pair_owner, self.side_of_pair.any(1)
        sided = torch.zeros_like(sides[..., 0]).index_add_(1, owner, given * is_side).clamp(max=1)
        return (sided[:, owner] * (sides[:, owner] * self.side_of_pair).sum(-1)).where(
            is_side, given
        )


def _on_grid(weights: Tensor, grid: int) -> Tensor:
    """[studies, maps, positions], spread over a finer grid."""
    side = math.isqrt(weights.shape[-1])
    spread = functional.interpolate(weights.unflatten(-1, (side, side)), grid).flatten(2)
    return functional.normalize(spread, p=1, dim=-1)
