"""The whole model: features in, probabilities and reports out."""

import torch
from msgspec import Struct
from torch import Tensor

from atag.certainty import Wording
from atag.errors import AtagError
from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.blocks import decoder_kind
from atag.model.classifier import Classified, Classifier
from atag.model.config import Config
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.free_writer import FreeWriter
from atag.model.decoders.outputs import Predictions
from atag.model.decoders.tokenizer import MARKS, Tokenizer
from atag.model.decoders.writer import NoDecoder, Writer
from atag.model.planned.style import Style
from atag.model.planned.writer import PlannedWriter


class TextStatistics(Struct, frozen=True):
    """What is counted in the training reports."""

    words: tuple[str, ...] = MARKS
    style: Style = Style()


class Reporter(Classifier):
    def __init__(
        self,
        config: Config,
        graph: Graph,
        lexicon: Lexicon,
        language: TextStatistics,
        backbone: Backbone,
    ) -> None:
        super().__init__(config, graph, backbone)
        self.lexicon, self.language = lexicon, language
        self.writer = self._make_writer().to(self.device).eval()

    @property
    def plans(self) -> bool:
        """Whether even the plain wording follows the probabilities, and so the sensitivity."""
        return self.writer.follows_plan

    def predict(
        self, features: Tensor, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Predictions:
        """`sensitivity` divides the odds at which an abnormality is reported."""
        return self.describe(self.classify(features), sensitivity, wording)

    @torch.inference_mode()
    def describe(
        self, seen: Classified, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Predictions:
        """As `predict`, so that one call of `classify` can serve several wordings."""
        if sensitivity != 1 and not self.plans:
            raise AtagError("Only a run of the preset `planned` has a sensitivity to change.")
        written = self.writer.write(seen, sensitivity, wording)
        return Predictions(
            written.sentences,
            seen.abnormalities.cpu().numpy(),
            seen.attributes.cpu().numpy(),
            seen.attention.cpu().numpy(),
            wording,
            written.certainties,
            peaks=seen.peaks.cpu().numpy(),
            planned=written.planned,
        )

    def _make_writer(self) -> Writer:
        config, about = self.config, (self.graph, self.lexicon)
        if config.decoder.kind == "none":
            return NoDecoder(*about)
        tokenizer, positions = Tokenizer(self.language.words), self.grid**2
        spec = DecoderSpec(
            config.decoder, self.index, positions, config.encoder.width, len(tokenizer)
        )
        if config.decoder.kind == "planned":
            return PlannedWriter(*about, spec, tokenizer, self.language.style, config.search)
        return FreeWriter(
            *about, decoder_kind(config.decoder)(spec), tokenizer, config.decoder, config.search
        )
