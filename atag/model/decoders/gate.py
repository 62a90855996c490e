"""The gate, which rewrites the graph's embedding as a text is written: equations 9 to 12 and 15."""

from torch import Tensor, nn

from atag.model.decoders.attention import Tensors
from atag.model.encoders.graph_index import GraphIndex


def feed_forward(width: int, inner_width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, inner_width), nn.GELU(), nn.Linear(inner_width, width))


class Gate(nn.Module):
    def __init__(self, hidden_width: int, width: int, inertia: float = 0.0) -> None:
        """`inertia` is a fixed bias towards keeping the nodes as they are. The paper has none."""
        super().__init__()
        self.inertia = inertia
        self.feed_forward = feed_forward(width, width)
        # Each gives O⁽ᴵ⁾ and then O⁽ᶠ⁾.
        self.from_hidden = nn.Linear(hidden_width, 2 * width, bias=False)
        self.from_nodes = nn.Linear(width, 2 * width, bias=False)

    def forward(self, hidden: Tensor, nodes: Tensor, context: Tensor) -> Tensor:
        """[B, 1, hidden width], and [B, nodes, width] twice, to the next nodes."""
        summed = nodes + context
        increment = self.feed_forward(summed) + summed  # equation 10
        keep, add = (self.from_hidden(hidden) + self.from_nodes(nodes.tanh())).chunk(2, dim=-1)
        keep, add = (keep + self.inertia).sigmoid(), (add - self.inertia).sigmoid()  # 11
        updated: Tensor = keep * nodes + add * increment.tanh()  # 12
        return updated


class GraphGate(nn.Module):
    """A gate for the abnormalities and one for the attributes."""

    def __init__(
        self, layout: GraphIndex, hidden_width: int, width: int, inertia: float = 0.0
    ) -> None:
        super().__init__()
        self.layout = layout
        self.abnormality_gate = Gate(hidden_width, width, inertia)
        self.attribute_gate = Gate(hidden_width, width, inertia)

    def forward(self, hidden: Tensor, sets: Tensors, weights: Tensors) -> Tensors:
        """`weights` are the hierarchical attention's, for one query."""
        (abnormalities, attributes), (top, within, _) = sets, weights
        summaries = self.layout.sum_by_graph(within * attributes)
        return (
            self.abnormality_gate(hidden, abnormalities, top * abnormalities),
            self.attribute_gate(hidden, attributes, summaries.index_select(1, self.layout.owner)),
        )
