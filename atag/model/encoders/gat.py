"""Graph attention (Veličković et al., 2018) over many small graphs at once."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional


class Group(nn.Module):
    """Some graphs whose nodes lie end to end, packed into rows as wide as the largest of them.

    Each row has a block-diagonal mask, so one dense product serves them all with little padding.
    """

    def __init__(self, graphs: Sequence[Tensor], first_node: int = 0) -> None:
        super().__init__()
        slots, mask = _pack(graphs)
        self.nodes = slice(first_node, first_node + len(slots))
        nodes = torch.zeros(mask.shape[:2], dtype=torch.long).flatten()
        nodes[slots] = torch.arange(len(slots))
        self.node_in_slot = nn.Buffer(nodes, persistent=False)
        self.slot_of_node = nn.Buffer(slots, persistent=False)
        self.attention_mask = nn.Buffer(
            torch.where(mask, 0.0, -torch.inf)[:, None], persistent=False
        )


class GraphGroups(nn.ModuleList):
    """Graphs in groups that are worked on one after another. At first, all are in one."""

    def __init__(self, graphs: Sequence[Tensor]) -> None:
        super().__init__([Group(graphs)])
        self.graphs = graphs

    def __iter__(self) -> Iterator[Group]:
        return cast(Iterator[Group], super().__iter__())

    def regroup(self, max_nodes: int) -> None:
        """Neighbours go together. The commonest come first, so they are alike in size."""
        runs: list[list[Tensor]] = []
        for graph in self.graphs:
            if not runs or sum(map(len, runs[-1])) + len(graph) > max_nodes:
                runs.append([])
            runs[-1].append(graph)
        starts = accumulate((sum(map(len, run)) for run in runs), initial=0)
        del self[:]
        self.extend(Group(run, start) for run, start in zip(runs, starts, strict=False))


class GraphAttention(nn.Module):
    """One layer, with the heads concatenated."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, width, bias=False)
        self.source = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, width // heads)))
        self.target = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, width // heads)))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, nodes: Tensor, group: Group) -> Tensor:
        """[batch, the group's nodes, width] to the same."""
        packed = self.project(nodes).index_select(1, group.node_in_slot)
        # [batch, rows, heads, slots, head width]
        values = packed.unflatten(1, (len(group.attention_mask), -1)).unflatten(
            -1, (self.heads, -1)
        )
        values = values.transpose(2, 3).contiguous()
        sent, received = (values @ torch.stack([self.source, self.target], -1)).unbind(-1)
        scores = (received[..., None] + sent[..., None, :]).add_(group.attention_mask)
        mixed: Tensor = functional.leaky_relu_(scores, 0.2).softmax(-1) @ values
        mixed = mixed.transpose(2, 3).reshape(packed.shape)
        return mixed.index_select(1, group.slot_of_node) + self.bias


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
