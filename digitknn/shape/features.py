"""A digit's features: how much edge runs in each direction, in each part of the picture."""

import functools
import math

import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, deskew, edge_codes

DIRECTIONS = 12
GRID = 6  # places a side
SPAN = 20  # pixels from the first place to the last
BLUR = 2.0  # pixels
STRENGTH_POWER = 0.5
LENGTH = 1000  # of every feature vector; its largest values then just fit a byte
N_FEATURES = GRID * GRID * DIRECTIONS
IMAGES_PER_STEP = {"cpu": 192, "cuda": 4096}


def shape_features(images: Tensor) -> Tensor:
    """uint8 (n, 28, 28) -> uint8 (n, N_FEATURES), on the same device."""
    features = images.new_empty(len(images), N_FEATURES)
    size = IMAGES_PER_STEP[images.device.type]
    for start in range(0, len(images), size):
        features[start : start + size] = _features(images[start : start + size])
    return features


def _features(images: Tensor) -> Tensor:
    directions, pooling = _tables(images.device)
    strengths = embedding(edge_codes(deskew(images)), directions).flatten(2)  # (n, y, x * 12)
    rows = strengths.new_empty(len(images), GRID, SIDE * DIRECTIONS)
    torch.bmm(pooling.expand(len(images), -1, -1), strengths, out=rows)  # `out=` escapes autocast
    pooled = pooling.double() @ rows.double().view(-1, SIDE, DIRECTIONS)
    # The root makes weak edges count, so that a short stroke can tell two digits apart.
    unit = normalize(pooled.view(len(images), -1).sqrt_(), dim=1)
    return unit.mul_(LENGTH).round_().clamp_(max=255)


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

    return whole(directions), whole(pooling)
