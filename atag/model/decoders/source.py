"""The sets of vectors that a decoder attends to: the image, predicted tags, or the graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.decoders.attention import AdditiveAttention, Attention, Tensors
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.hierarchical_attention import HierarchicalAttention
from atag.model.decoders.salience import voiced
from atag.model.encoders.graph import Embedding
from atag.types import VIEWS

TAGS = 10
"""How many of the likeliest labels a decoder is told, as in Jing et al. 2018."""


class Memory(nn.Module):
    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__()
        self.setup, self.kind = setup, setup.config.source
        self.is_image = self.kind not in ("abnormalities", "attributes")
        width = setup.config.width if self.is_image else setup.encoder_width
        self.widths = (width,) * (2 if self.kind in ("attributes", "image+tags") else 1)
        if self.is_image:
            positions = 1 if self.kind == "pooled" else setup.positions
            self.project = nn.Linear(setup.encoder_width, width)
            self.places = nn.Parameter(0.1 * torch.randn(len(VIEWS), positions, width))
        else:  # what places are to the image
            counts = (1 + setup.layout.abnormality_count, len(setup.layout.owner))
            self.identities = nn.ParameterList(
                0.5 * torch.randn(count, width) for count in counts[: len(self.widths)]
            )
        if self.kind == "image+tags":
            labels = 1 + setup.layout.abnormality_count + len(setup.layout.pair_nodes)
            self.tags = nn.Parameter(torch.randn(labels, width))

    def forward(self, embedding: Embedding) -> Tensors:
        if not self.is_image:
            nodes = embedding.abnormalities, embedding.attributes
            logits = embedding.abnormality_logits, embedding.attribute_logits
            levels = zip(self.identities, nodes, logits, strict=False)
            if self.setup.config.salience:
                return tuple(voiced(*level) for level in levels)
            return tuple(who + functional.layer_norm(own, own.shape[-1:]) for who, own, _ in levels)
        visual = embedding.visual
        if self.kind == "pooled":
            visual = visual.mean(2, keepdim=True)
        image = (self.project(visual) + self.places).flatten(1, 2)
        return (image, self._tags(embedding)) if self.kind == "image+tags" else (image,)

    def attention(self) -> Attention:
        """A new additive attention to these sets."""
        config = self.setup.config
        if self.kind == "attributes":
            return HierarchicalAttention(
                self.setup.layout, self.widths[0], config.width, config.attention_width
            )
        return AdditiveAttention(self.widths, config.width, config.attention_width)

    def _tags(self, embedding: Embedding) -> Tensor:
        pairs = embedding.attribute_logits[:, self.setup.layout.pair_nodes]
        logits = torch.cat([embedding.abnormality_logits, pairs], dim=1)
        likeliest = logits.topk(min(TAGS, len(self.tags)))
        return self.tags[likeliest.indices] * likeliest.values.sigmoid()[..., None]


def means(sets: Tensors) -> Tensor:
    """Each set's mean, joined."""
    return torch.cat([members.mean(1) for members in sets], dim=-1)
