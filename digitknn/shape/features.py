"""A digit's features: histograms of oriented gradients, with Gaussian pooling.

They say how much edge runs in each direction, in each part of the picture.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, edge_codes, look_up

DIRECTIONS = 12
GRID = 6  # places a side
SPAN = 20  # pixels from the first place to the last
BLUR = 2.0  # pixels
STRENGTH_POWER = 0.5
LENGTH = 1000  # of every feature vector; its largest values then just fit a byte
N_FEATURES = GRID * GRID * DIRECTIONS
IMAGES_PER_STEP = {"cpu": 256, "cuda": 10_000}
LOOKUPS_PER_STEP = {"cpu": 32, "cuda": 4096}  # images; a CPU's step stays in its cache


def shape_features(images: Tensor) -> Tensor:
    """uint8 (n, 28, 28) -> uint8 (n, N_FEATURES), on the same device."""
    features = images.new_empty(len(images), N_FEATURES)
    size = IMAGES_PER_STEP[images.device.type]
    for start in range(0, len(images), size):
        pooled = _pool(edge_codes(images[start : start + size]))
        totals = pooled.sum(dim=1, keepdim=True).clamp_(min=1)
        scaled = pooled.float().mul_((LENGTH**2 / totals).float())
        # The root makes weak edges count, so that a short stroke can tell two digits apart.
        features[start : start + size] = scaled.sqrt_().round_().clamp_(max=255)
    return features


def _pool(codes: Tensor) -> Tensor:
    """Edge strengths, summed around each place: first down the columns, then along the rows."""
    n, (directions, pooling) = len(codes), _tables(codes.device)
    rows = pooling.new_empty(n, GRID, SIDE * directions.shape[1])
    size = LOOKUPS_PER_STEP[codes.device.type]
    for part, out in zip(codes.split(size), rows.split(size), strict=True):
        strengths = look_up(directions, part).flatten(2).float()  # (image, y, x and direction)
        torch.bmm(pooling.expand(len(part), -1, -1), strengths, out=out)  # `out=` escapes autocast
    rows = rows.view(n * GRID, SIDE, -1)[:, :, :DIRECTIONS].double()
    return torch.bmm(pooling.double().expand(n * GRID, -1, -1), rows).view(n, N_FEATURES)


@functools.cache
def _tables(device: torch.device) -> tuple[Tensor, Tensor]:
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
