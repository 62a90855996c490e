"""The graph as index tensors.

Abnormality node 0 is the global node. The attribute graphs lie end to end in one list of nodes,
each starting with its own global node.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from atag.kg.graph import Edge, Graph


def adjacency(names: Sequence[str], edges: Sequence[Edge]) -> Tensor:
    """A square mask over a global node and `names`, with self-loops."""
    node = {name: position for position, name in enumerate(names, start=1)}
    mask = torch.eye(len(names) + 1, dtype=torch.bool)
    mask[0] = True
    for edge in edges:
        mask[node[edge.source], node[edge.target]] = True
    return mask | mask.T


class GraphIndex(nn.Module):
    """Holds no weights; it is a module so that its tensors follow the model to a device."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        concepts = sorted({attribute for _, attribute in graph.pairs})
        concept_ids = {name: position for position, name in enumerate(concepts, start=1)}
        groups = [[attribute.name for attribute in a.attributes] for a in graph.abnormalities]
        self.abnormality_graph = adjacency(graph.names, graph.edges)
        self.attribute_graphs = [
            adjacency(names, abnormality.edges)
            for names, abnormality in zip(groups, graph.abnormalities, strict=True)
        ]
        self.abnormality_count = len(groups)
        self.counts = torch.tensor([max(a.count, 1) for a in graph.abnormalities])

        concept = torch.tensor([concept_ids.get(b, 0) for names in groups for b in ("", *names)])
        sizes = torch.tensor([len(mask) for mask in self.attribute_graphs])
        owner = torch.repeat_interleave(sizes)
        # For each attribute node: its concept (0 for global nodes), and its abnormality from 0.
        self.concept = nn.Buffer(concept, persistent=False)
        self.owner = nn.Buffer(owner, persistent=False)
        # The nodes that are global, and those that stand for `graph.pairs`, with their owners.
        self.global_nodes = nn.Buffer((concept == 0).nonzero()[:, 0], persistent=False)
        self.pair_nodes = nn.Buffer(concept.nonzero()[:, 0], persistent=False)
        self.pair_owner = nn.Buffer(owner[concept > 0], persistent=False)

    def sum_by_graph(self, nodes: Tensor) -> Tensor:
        """[batch, attribute nodes, ...] to [batch, abnormalities, ...]."""
        sums = nodes.new_zeros(len(nodes), self.abnormality_count, *nodes.shape[2:])
        return sums.index_add_(1, self.owner, nodes)
