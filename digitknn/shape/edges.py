"""Deskewing a digit, and finding its edges."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from digitknn._utils.constants import SIDE

# Standard deviations of the ink, in pixels, that a deskewed digit is scaled towards.
HEIGHT, WIDTH = 6.2, 4.6
MIN_VARIANCE = 0.1  # keeps a dot or a dash from being magnified without bound
STEEPEST = 64  # edge strengths are whole numbers from -64 to 64


def deskew(images: Tensor) -> Tensor:
    """Centre (n, 28, 28) bytes, remove their slant and even out their height, by moments.

    Width goes only half of the way, so that a 1 stays narrow.
    """
    steps, powers = _coordinates(images.device)
    sums = images.flatten(1).double() @ powers
    mean_x, mean_y, xx, xy, yy = (sums[:, 1:] / sums[:, :1].clamp(min=1)).T[..., None, None]
    variance_y = yy - mean_y * mean_y + MIN_VARIANCE
    covariance = xy - mean_x * mean_y
    slant = covariance / variance_y
    variance_x = xx - mean_x * mean_x + MIN_VARIANCE - slant * covariance
    zoom_y = variance_y.sqrt() / HEIGHT
    zoom_x = (variance_x.sqrt() / WIDTH * zoom_y).sqrt()

    rows = zoom_y * steps[:, None]
    half = SIDE / 2  # grid_sample counts from -1 to 1
    source_x = ((mean_x + slant * rows) / half).float() + (zoom_x * steps / half).float()
    source_y = ((mean_y + rows) / half).float().expand_as(source_x)
    grid = torch.stack([source_x, source_y], dim=3)
    return grid_sample(images[:, None].float(), grid, align_corners=False)[:, 0]


@functools.cache
def _coordinates(device: torch.device) -> tuple[Tensor, Tensor]:
    """Pixel positions from the middle, and their powers that moments are sums of."""
    steps = torch.arange(SIDE, dtype=torch.float64, device=device) - (SIDE - 1) / 2
    y, x = (grid.flatten() for grid in torch.meshgrid(steps, steps, indexing="ij"))
    return steps, torch.stack([x**0, x, y, x * x, x * y, y * y], dim=1)


def edge_codes(deskewed: Tensor) -> Tensor:
    """Each pixel's Sobel gradient, as a row number of `all_gradients`."""
    padded = pad(deskewed, (1, 1, 1, 1)) * (STEEPEST / 1024)
    smooth = (padded[:, :-2] + padded[:, 2:]).add_(padded[:, 1:-1], alpha=2)
    steep = padded[:, 2:] - padded[:, :-2]
    along_x = (smooth[:, :, 2:] - smooth[:, :, :-2]).round_()
    along_y = (steep[:, :, :-2] + steep[:, :, 2:]).add_(steep[:, :, 1:-1], alpha=2).round_()
    count = 2 * STEEPEST + 1
    return along_x.add_(along_y, alpha=count).add_(STEEPEST * (count + 1)).int()


def all_gradients() -> tuple[Tensor, Tensor]:
    """x and y of every gradient. Looking a function of them up is faster than computing it."""
    steps = torch.arange(-STEEPEST, STEEPEST + 1, dtype=torch.float64, device="cpu")
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    return x.flatten(), y.flatten()
