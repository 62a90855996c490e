"""The whole model: features in, probabilities and reports out."""

import torch
from torch import Tensor, nn

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.calibration import Calibration
from atag.model.checklist import Checklist
from atag.model.config import Config
from atag.model.decoder import Decoder
from atag.model.device import accelerator
from atag.model.encoder import Embedding, GraphEncoder
from atag.model.layout import Layout
from atag.model.plan import Plan
from atag.model.readings import Readings, Sentence
from atag.model.search import beam_search
from atag.model.vocabulary import Vocabulary


class Reporter(nn.Module):
    def __init__(
        self,
        config: Config,
        graph: Graph,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        backbone: Backbone,
    ) -> None:
        super().__init__()
        self.config, self.graph, self.vocabulary = config, graph, vocabulary
        self.lexicon, self.backbone = lexicon, backbone
        self.checklist = Checklist(graph, lexicon, vocabulary)
        self.layout = Layout(graph)
        self.encoder = GraphEncoder(self.layout, backbone.shape, config.encoder)
        self.decoder = Decoder(self.layout, config.encoder.width, len(vocabulary), config.decoder)
        self.abnormality_calibration = Calibration(len(graph.names))
        self.attribute_calibration = Calibration(len(graph.pairs))
        self.to(accelerator().device).eval()

    def encode(self, features: Tensor) -> Embedding:
        embedding: Embedding = self.encoder(features.to(self.layout.owner.device))
        return embedding

    def label_logits(self, embedding: Embedding) -> tuple[Tensor, Tensor]:
        """The logits of `graph.names` and `graph.pairs`, without the global nodes'."""
        return (
            embedding.abnormality_logits[:, 1:].float(),
            embedding.attribute_logits[:, self.layout.pair_nodes].float(),
        )

    @torch.inference_mode()
    def read(self, features: Tensor, sensitivity: float = 1.0) -> Readings:
        """`sensitivity` divides the odds at which an abnormality is planned."""
        with accelerator().autocast():
            embedding = self.encode(features)
        abnormality_logits, attribute_logits = self.label_logits(embedding)
        abnormalities = self.abnormality_calibration(abnormality_logits)
        attributes = self.attribute_calibration(attribute_logits)
        attributes = attributes.minimum(abnormalities[:, self.layout.pair_owner])
        threshold = self.abnormality_calibration.threshold
        threshold = threshold / (threshold + (1 - threshold) * sensitivity)
        plan = Plan.predicted(self.layout, abnormalities, attributes, threshold)
        with accelerator().autocast():
            texts = beam_search(self.decoder, embedding, plan, self.checklist, self.config.search)
        return Readings(
            [
                [
                    Sentence("findings", f"{part.strip()}.", tuple(self.checklist.asserted(part)))
                    for part in self.vocabulary.decode(text).split(".")
                    if part
                ]
                for text in texts
            ],
            abnormalities.cpu().numpy(),
            attributes.cpu().numpy(),
            embedding.attention.float().cpu().numpy(),
        )
