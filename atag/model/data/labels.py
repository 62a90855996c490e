"""A snapshot's labels, as the encoder's targets."""

from typing import NamedTuple

import torch
from torch import Tensor

from atag.model.encoders.graph_index import GraphIndex


class NodeTargets(NamedTuple):
    """A flag for each node, in the order of the encoder's logits."""

    abnormalities: Tensor  # [studies, 1 + abnormalities]; the global node's is "normal"
    attributes: Tensor  # [studies, attribute nodes]; a global node's is "has some attribute"

    @classmethod
    def of(
        cls, index: GraphIndex, normal: Tensor, abnormalities: Tensor, pairs: Tensor
    ) -> "NodeTargets":
        """From flags for `graph.names` and `graph.pairs`."""
        nodes = pairs.new_zeros(len(pairs), len(index.owner))
        nodes[:, index.pair_nodes] = pairs
        nodes[:, index.global_nodes] = index.sum_by_graph(nodes.float()).bool()
        return cls(torch.cat([normal[:, None], abnormalities], dim=1), nodes)
