"""Summing a digit's edge strengths by direction, around each of 6×6 places."""

import functools
import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, look_up

DIRECTIONS = 12
GRID = 6  # places a side
SPAN = 20  # pixels from the first place to the last
BLUR = 2.0  # pixels
STRENGTH_POWER = 0.5
N_FEATURES = GRID * GRID * DIRECTIONS
LOOKUPS_PER_STEP = {"cpu": 32, "cuda": 4096}  # images; a CPU's step stays in its cache


def pool(codes: Tensor) -> Tensor:
    """Edge codes (n, 28, 28) -> int32 (n, N_FEATURES): first down the columns, then along rows."""
    directions, weights = tables(codes.device)
    pooled = codes.new_empty(len(codes), GRID, GRID, DIRECTIONS)
    size = LOOKUPS_PER_STEP[codes.device.type]
    for part, out in zip(codes.split(size), pooled.split(size), strict=True):
        strengths = look_up(directions, part).flatten(2).float()  # (image, y, x and direction)
        rows = strengths.new_empty(len(part), GRID, strengths.shape[2])
        torch.bmm(weights.expand(len(part), -1, -1), strengths, out=rows)  # `out=` escapes autocast
        # The next sums outgrow float32, and most cards are slow at float64. So they are integers.
        by_x = rows.view(len(part), GRID, SIDE, -1)[..., :DIRECTIONS].movedim(2, 0)
        by_x = by_x.to(torch.int32, memory_format=torch.contiguous_format)
        sums = (weights.int()[:, :, None, None, None] * by_x).sum(dim=1, dtype=torch.int32)
        out.copy_(sums.movedim(0, 2))
    return pooled.flatten(1)


@functools.cache
def tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """How a gradient is shared between its two nearest directions, and a place's weights.

    Both are whole numbers up to 255, whose products every float format sums exactly.
    """
    x, y = all_gradients()
    turns = torch.atan2(y, x)[:, None] / math.tau * DIRECTIONS - x.new_tensor(range(DIRECTIONS))
    apart = ((turns + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2).abs()
    directions = (1 - apart).clamp(min=0) * torch.hypot(x, y)[:, None] ** STRENGTH_POWER
    pixels = x.new_tensor(range(SIDE)) - (SIDE - 1) / 2
    places = (x.new_tensor(range(GRID)) / (GRID - 1) - 0.5) * SPAN
    pooling = torch.exp(-(((pixels - places[:, None]) / BLUR) ** 2) / 2)

    def whole(table: Tensor) -> Tensor:
        return (table * (255 / table.max())).round().to(device, torch.float32)

    return pad(whole(directions), (0, 16 - DIRECTIONS)).byte(), whole(pooling)
