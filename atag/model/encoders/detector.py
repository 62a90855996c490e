"""Where each abnormality is, on the frontal view's fine grid: what boxes and sides supervise.

Shapes: B studies, A abnormalities, P positions of a square grid, row by row, and D width.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.model.encoders.graph import POSITION_GAIN

SIDES, ZONES = ("left", "right", "bilateral"), ("upper", "middle", "lower")
ZONE_EDGES = (0.0, 0.33, 0.53, 1.0)
"""Fractions of the image's height."""
PEAK_GRID = 64
PEAK_BLUR = 0.05
"""A fraction of the image. The likeliest point of a map is sought after this much smoothing."""


class Detections(NamedTuple):
    maps: Tensor  # [B, A, P]: log-probabilities of the positions
    logits: Tensor  # [B, A]
    sides: Tensor  # [B, A, 3]: logits of SIDES, through which sides teach the maps
    zones: Tensor  # [B, A, 3]: logits of ZONES, given the abnormality


class Detector(nn.Module):
    """A small convolutional network scores each position, and a soft maximum scores the image.

    All abnormalities share its hidden layer, a channel for "something is here", and the rule that
    reads a side and a zone from a map. So a rare one does not learn "left" from a dozen cases.
    """

    def __init__(self, abnormalities: int, grid: int, width: int, hidden: int) -> None:
        super().__init__()
        self.grid = grid
        self.pointwise = nn.Conv2d(width, hidden, 1)
        # A third of the channels start by comparing each place with its opposite, as a reader does.
        self.opposite = nn.Parameter((torch.arange(hidden) % 3 == 1)[:, None, None] * -0.7)
        self.position_embedding = nn.Parameter(torch.zeros(hidden, grid, grid))
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.scores = nn.Conv2d(hidden, 1 + abnormalities, 1)
        self.scores.weight.data *= 0.3
        coarse = -(-grid // 2)
        self.position_bias = nn.Parameter(torch.zeros(1, 1 + abnormalities, coarse, coarse))
        self.gains = nn.Parameter(torch.zeros(abnormalities))
        self.side_gains = nn.Parameter(torch.zeros(3))
        self.side_bias = nn.Parameter(torch.zeros(abnormalities, len(SIDES)))
        self.zone_bias = nn.Parameter(torch.zeros(abnormalities, len(ZONES)))

    def forward(self, frontal: Tensor) -> Detections:
        """`frontal` is [B, P, D]."""
        image = frontal.unflatten(1, (self.grid, self.grid)).movedim(-1, 1)
        hidden = self.pointwise(image)
        hidden = (
            hidden + self.opposite * hidden.flip(-1) + POSITION_GAIN / 2 * self.position_embedding
        )
        hidden = functional.gelu(hidden + self.depthwise(hidden))
        bias = functional.interpolate(self.position_bias, self.grid, mode="bilinear")
        scores = (self.scores(hidden) + POSITION_GAIN * bias).float().contiguous()
        scores = (scores[:, :1] + scores[:, 1:]).flatten(2)  # [B, A, P]
        maps = scores.log_softmax(-1)
        log_mean_exp = scores[..., 0] - maps[..., 0] - math.log(self.grid**2)
        logits = (1 + 2 * self.gains) * log_mean_exp

        shares = maps.exp()
        leans = leaning(shares)
        one_side, evenness, extent = (POSITION_GAIN * self.side_gains).unbind()
        lean, both = (0.5 + one_side) * leans, extent * logits.detach() + evenness * leans.abs()
        sides = torch.stack([lean, -lean, both], -1) + POSITION_GAIN * self.side_bias
        by_row = shares.unflatten(-1, (self.grid, self.grid)).sum(-1)
        zones = _log_sums(by_row, ZONE_EDGES) + POSITION_GAIN * self.zone_bias
        if not self.training:  # a bias that is still zero was never taught, so nothing is known
            zones = zones * self.zone_bias.any()
        return Detections(maps, logits, sides, zones)


def averaged(members: Sequence[Detections]) -> Detections:
    """An ensemble's answer: the mean of its members' logits."""
    maps, *others = (torch.stack(parts).mean(0) for parts in zip(*members, strict=True))
    return Detections(maps.log_softmax(-1), *others)


def leaning(maps: Tensor) -> Tensor:
    """[..., P] of weights to the log-odds of the patient's left, which is the image's right."""
    by_column = maps.unflatten(-1, (math.isqrt(maps.shape[-1]), -1)).sum(-2)
    return _log_sums(by_column, (0.0, 0.5, 1.0)).diff().squeeze(-1)


def box_shares(boxes: Tensor, grid: int) -> Tensor:
    """[..., 4] of left, top, right and bottom, to the share of each cell inside: [..., P]."""
    left, top, right, bottom = boxes.unbind(-1)
    rows, columns = _covered(top, bottom, grid), _covered(left, right, grid)
    return (rows[..., :, None] * columns[..., None, :]).flatten(-2)


def peaks_of(maps: Tensor) -> Tensor:
    """[..., P] of weights to the likeliest x and y, as fractions: [..., 2]."""
    grid = math.isqrt(maps.shape[-1])
    points, cells = ((torch.arange(n, device=maps.device) + 0.5) / n for n in (PEAK_GRID, grid))
    blur = (-0.5 * ((points[:, None] - cells) / max(PEAK_BLUR, 0.5 / grid)) ** 2).exp()
    best = (blur @ maps.unflatten(-1, (grid, grid)) @ blur.T).flatten(-2).argmax(-1)
    return points[torch.stack([best % PEAK_GRID, best // PEAK_GRID], -1)]


def _covered(start: Tensor, end: Tensor, grid: int) -> Tensor:
    """The share of each of `grid` cells that lies between two fractions: [..., grid]."""
    edges = torch.linspace(0, 1, grid + 1, device=start.device)
    return grid * edges.clamp(start[..., None], end[..., None]).diff()


def _log_sums(shares: Tensor, edges: tuple[float, ...]) -> Tensor:
    """Of a row of cells, between each two `edges`."""
    bounds = shares.new_tensor(edges)
    regions = _covered(bounds[:-1], bounds[1:], shares.shape[-1])
    return ((shares[..., None, :] * regions).sum(-1) + 1e-4).log()
