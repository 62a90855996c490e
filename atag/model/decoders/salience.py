"""Tells a decoder of whole reports which of the graph's nodes to write about.

In training they are those that the report states, so the decoder learns to follow them and not to
distrust the classifier. In use they are those of the plan.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from atag.kg.graph import Graph
from atag.model.decoders.guidance import CERTAIN
from atag.model.encoders.graph import Embedding

QUIET, LOUD = 0.05, 2.0
IMAGE_SHARE = 0.2
"""The size of a node's embedding beside its identity. At more, the text strays from the plan."""


class Mention(NamedTuple):
    column: int
    """The abnormality's place in `graph.names`."""
    attributes: Iterable[str]


class Salience:
    def __init__(self, graph: Graph) -> None:
        names = [
            (column, name)
            for column, node in enumerate(graph.abnormalities)
            for name in ("", *(attribute.name for attribute in node.attributes))
        ]
        self._attribute_nodes = {name: node for node, name in enumerate(names)}

    def marked(self, embedding: Embedding, reports: Sequence[Sequence[Mention]]) -> Embedding:
        """With logits that are certain of what each report mentions, and against all else."""
        abnormalities = torch.full(embedding.abnormality_logits.shape, -CERTAIN)
        attributes = torch.full(embedding.attribute_logits.shape, -CERTAIN)
        for row, mentions in enumerate(reports):
            abnormalities[row, [1 + column for column, _ in mentions] or [0]] = CERTAIN
            named = ((column, name) for column, names in mentions for name in ("", *names))
            nodes = [self._attribute_nodes[n] for n in named if n in self._attribute_nodes]
            attributes[row, nodes] = CERTAIN
        device = embedding.visual.device
        return embedding._replace(
            abnormality_logits=abnormalities.to(device), attribute_logits=attributes.to(device)
        )


def voiced(identities: Tensor, nodes: Tensor, logits: Tensor) -> Tensor:
    """[studies, nodes, width]: what the decoder attends to, faint but for the marked nodes."""
    loudness = QUIET + LOUD * logits[..., None].sigmoid()
    return loudness * (identities + IMAGE_SHARE * functional.layer_norm(nodes, nodes.shape[-1:]))
