"""Graph attention (Veličković et al., 2018) over many small graphs at once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class GraphAttention(nn.Module):
    """One layer over fixed graphs whose nodes lie end to end, with the heads concatenated.

    The graphs are packed into rows as wide as the largest one, each row with a block-diagonal
    mask. So one dense product serves them all, with next to no padding.
    """

    def __init__(self, graphs: Sequence[Tensor], width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, width, bias=False)
        self.source = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, width // heads)))
        self.target = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, width // heads)))
        self.bias = nn.Parameter(torch.zeros(width))

        slots, mask = _pack(graphs)
        nodes = torch.zeros(mask.shape[:2], dtype=torch.long).flatten()
        nodes[slots] = torch.arange(len(slots))
        self.node_in_slot = nn.Buffer(nodes, persistent=False)
        self.slot_of_node = nn.Buffer(slots, persistent=False)
        self.barrier = nn.Buffer(torch.where(mask, 0.0, -torch.inf)[:, None], persistent=False)

    def forward(self, nodes: Tensor) -> Tensor:
        """[batch, nodes, width] to the same."""
        packed = self.project(nodes).index_select(1, self.node_in_slot)
        # [batch, rows, heads, slots, head width]
        values = packed.unflatten(1, (len(self.barrier), -1)).unflatten(-1, (self.heads, -1))
        values = values.transpose(2, 3).contiguous()
        sent = (values * self.source[:, None]).sum(-1)
        received = (values * self.target[:, None]).sum(-1)
        scores = functional.leaky_relu(received[..., None] + sent[..., None, :], 0.2)
        mixed: Tensor = (scores + self.barrier).softmax(-1) @ values
        mixed = mixed.transpose(2, 3).reshape(packed.shape)
        return mixed.index_select(1, self.slot_of_node) + self.bias


def _pack(graphs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """First fit, largest first: each node's slot, and the [rows, slots, slots] mask."""
    width = max(len(graph) for graph in graphs)
    masks: list[Tensor] = []
    filled: list[int] = []
    slots = {}
    for index, graph in sorted(enumerate(graphs), key=lambda item: -len(item[1])):
        row = next((r for r, used in enumerate(filled) if used + len(graph) <= width), len(filled))
        if row == len(filled):
            masks.append(torch.eye(width, dtype=torch.bool))  # padding attends to itself alone
            filled.append(0)
        start, end = filled[row], filled[row] + len(graph)
        masks[row][start:end, start:end] = graph
        filled[row] = end
        slots[index] = row * width + torch.arange(start, end)
    return torch.cat([slots[index] for index in range(len(graphs))]), torch.stack(masks)
