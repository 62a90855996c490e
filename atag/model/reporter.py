"""The whole model: features in, probabilities and reports out."""

import torch
from msgspec import Struct
from torch import Tensor, nn

from atag.certainty import Wording
from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.blocks import decoder_kind, encoder_kind
from atag.model.config import Config
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.outputs import Predictions
from atag.model.decoders.tokenizer import MARKS, Tokenizer
from atag.model.decoders.writer import FreeWriter, Writer
from atag.model.device import accelerator
from atag.model.encoders.graph import Embedding
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import Calibration, RidgeHead
from atag.model.encoders.ood import OODDetector
from atag.model.encoders.projection import VisualFeatures
from atag.model.planned.style import Style
from atag.model.planned.writer import PlannedWriter
from atag.types import VIEWS


class TextStatistics(Struct, frozen=True):
    """What is counted in the training reports."""

    words: tuple[str, ...] = MARKS
    style: Style = Style()


class Reporter(nn.Module):
    def __init__(
        self,
        config: Config,
        graph: Graph,
        lexicon: Lexicon,
        language: TextStatistics,
        backbone: Backbone,
    ) -> None:
        super().__init__()
        self.config, self.graph, self.lexicon, self.language = config, graph, lexicon, language
        self.backbone = backbone
        self.familiarity = OODDetector(backbone.shape[1])
        self.layout = GraphIndex(graph)
        self.visual = VisualFeatures(*backbone.shape, config.encoder)
        self.encoder = encoder_kind(config.encoder)(self.layout, backbone.shape[0], config.encoder)
        features = len(VIEWS) * backbone.shape[0] * config.encoder.width
        self.readout = RidgeHead(features, len(graph.names)) if config.encoder.readout else None
        self.abnormality_calibration = Calibration(len(graph.names))
        self.attribute_calibration = Calibration(len(graph.pairs))
        self.writer = self._make_writer()
        self.device = accelerator().device
        self.to(self.device).eval()

    @property
    def plans(self) -> bool:
        """Whether the text follows the probabilities, so that sensitivity can change it."""
        return isinstance(self.writer, PlannedWriter)

    def encode(self, features: Tensor) -> Embedding:
        embedding: Embedding = self.encoder(self.visual(features.to(self.device)))
        return embedding

    def label_logits(self, embedding: Embedding) -> tuple[Tensor, Tensor]:
        """Those of `graph.names`, and by how much those of `graph.pairs` exceed their owners'."""
        abnormalities = embedding.abnormality_logits[:, 1:].float()
        pairs = embedding.attribute_logits[:, self.layout.pair_nodes].float()
        evidence = pairs - abnormalities[:, self.layout.pair_owner]
        return abnormalities + (self.readout(embedding.visual) if self.readout else 0), evidence

    def probabilities(self, logits: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """From `label_logits`. An attribute is calibrated given its abnormality."""
        abnormalities = self.abnormality_calibration(logits)
        given = self.attribute_calibration(evidence)
        return abnormalities, given * abnormalities[:, self.layout.pair_owner]

    @torch.inference_mode()
    def predict(
        self, features: Tensor, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Predictions:
        """`sensitivity` divides the odds at which an abnormality is planned."""
        if sensitivity != 1 and not self.plans:
            raise AtagError("Only a run of the preset `planned` has a sensitivity to change.")
        with accelerator().autocast():
            embedding = self.encode(features)
        abnormalities, attributes = self.probabilities(*self.label_logits(embedding))
        embedding = Embedding(*(part.float() for part in embedding))
        sentences, planned = self.writer.write(embedding, abnormalities, attributes, sensitivity)
        return Predictions(
            sentences,
            abnormalities.cpu().numpy(),
            attributes.cpu().numpy(),
            embedding.attention.cpu().numpy(),
            wording,
            [self.writer.certainties(report) for report in sentences],
            planned=None if planned is None else planned.cpu().numpy(),
        )

    def _make_writer(self) -> Writer:
        config, about = self.config, (self.graph, self.lexicon)
        if config.decoder.kind == "none":
            return Writer(*about)
        vocabulary, positions = Tokenizer(self.language.words), self.backbone.shape[0]
        setup = DecoderSpec(
            config.decoder, self.layout, positions, config.encoder.width, len(vocabulary)
        )
        if config.decoder.kind == "planned":
            return PlannedWriter(*about, setup, vocabulary, self.language.style, config.search)
        limit = config.decoder.max_tokens
        return FreeWriter(
            *about, decoder_kind(config.decoder)(setup), vocabulary, limit, config.search
        )
