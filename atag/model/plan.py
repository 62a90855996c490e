"""What a report is to say. The decoder learns from true plans, and writes from predicted ones.

Left to the embedding alone, its likeliest text for nearly every image is the normal report.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from atag.model.layout import Layout


class Plan(NamedTuple):
    """A flag for each node, in the order of the encoder's logits."""

    abnormalities: Tensor  # [studies, 1 + abnormalities]; the global node's is "normal"
    attributes: Tensor  # [studies, attribute nodes]; a global node's is "has some attribute"

    @classmethod
    def of(cls, layout: Layout, normal: Tensor, abnormalities: Tensor, pairs: Tensor) -> "Plan":
        """From flags for `graph.names` and `graph.pairs`."""
        device = pairs.device
        nodes = pairs.new_zeros(len(pairs), len(layout.owner))
        nodes[:, layout.pair_nodes.to(device)] = pairs
        described = torch.zeros_like(abnormalities, dtype=torch.int16)
        described.index_add_(1, layout.pair_owner.to(device), pairs.short())
        nodes[:, layout.global_nodes.to(device)] = described.bool()
        return cls(torch.cat([normal[:, None], abnormalities], dim=1), nodes)

    @classmethod
    def predicted(
        cls, layout: Layout, abnormalities: Tensor, pairs: Tensor, threshold: Tensor
    ) -> "Plan":
        """From probabilities. Each abnormality that reaches the threshold gets its likeliest
        attribute of each type, if that is likelier than not: so never both left and right.
        """
        planned = abnormalities >= threshold
        rivals = layout.pair_rivals.expand_as(pairs)
        best = torch.zeros_like(pairs).scatter_reduce(1, rivals, pairs, "amax").gather(1, rivals)
        likely = (pairs == best) & (2 * pairs >= abnormalities[:, layout.pair_owner])
        return cls.of(layout, ~planned.any(1), planned, likely & planned[:, layout.pair_owner])

    def select(self, rows: Tensor, device: torch.device) -> "Plan":
        return Plan(self.abnormalities[rows].to(device), self.attributes[rows].to(device))
