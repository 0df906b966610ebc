"""Deskewing a digit, and finding its edges."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from digitknn._utils.constants import SIDE

# Standard deviations of the ink, in pixels, that a deskewed digit is scaled towards.
HEIGHT, WIDTH = 6.2, 4.6
MIN_VARIANCE = 0.1  # keeps a dot or a dash from being magnified without bound
STEEPEST = 64  # each part of a gradient is a whole number from -64 to 64
N_SLOPES = 2 * STEEPEST + 1
CODES_PER_STEP = {"cpu": 256, "cuda": 24_000}  # images


def deskew(images: Tensor) -> Tensor:
    """Centre (n, 28, 28) bytes, remove their slant and even out their height, by moments.

    Width goes only half of the way, so that a 1 stays narrow.
    """
    steps, digits, places = _coordinates(images.device)
    images = images.float()
    by_digit = images.new_empty(len(images), digits.shape[1])
    torch.mm(images.flatten(1), digits, out=by_digit)  # `out=` escapes autocast
    sums = (by_digit.view(-1, *places.shape) * places).sum(dim=1)
    mean_x, mean_y, xx, xy, yy = (sums[:, 1:] / sums[:, :1].clamp(min=1)).T
    variance_y = yy.addcmul(mean_y, mean_y, value=-1)
    covariance = xy.addcmul(mean_x, mean_y, value=-1)
    slant = covariance / variance_y.add_(MIN_VARIANCE)
    variance_x = xx.addcmul(mean_x, mean_x, value=-1).addcmul_(slant, covariance, value=-1)
    zoom_y = variance_y.sqrt_().div_(HEIGHT)
    zoom_x = variance_x.add_(MIN_VARIANCE).sqrt_().mul_(zoom_y).div_(WIDTH).sqrt_()

    # Where each pixel comes from, as (x, y) from -1 to 1: start + its row * down + column * across.
    parts = mean_x, mean_y, slant * zoom_y, zoom_y, zoom_x, torch.zeros_like(zoom_x)
    affine = torch.stack(parts, dim=1).div_(SIDE / 2).float()
    start, down, across = affine[:, :, None, None].split(2, dim=1)
    grid = start.addcmul(down, steps[:, None]) + across * steps
    return grid_sample(images[:, None], grid.movedim(1, 3), align_corners=False)[:, 0]


@functools.cache
def _coordinates(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Pixel positions from the middle, and their powers that moments are sums of.

    A power comes as two digits in base 32, with the value of each place. Every float format sums
    a digit's products exactly, so none needs float64, which most cards are slow at.
    """
    steps = torch.arange(SIDE, dtype=torch.float32, device=device) - (SIDE - 1) / 2
    y, x = (grid.flatten() for grid in torch.meshgrid(steps, steps, indexing="ij"))
    quarters = 4 * torch.stack([x**0, x, y, x * x, x * y, y * y], dim=1)  # whole numbers
    places = steps.new_tensor([[32 / 4] * 6, [1 / 4] * 6], dtype=torch.float64)
    return steps, torch.cat([quarters // 32, quarters % 32], dim=1), places


def edge_codes(images: Tensor) -> Tensor:
    """Each deskewed pixel's Sobel gradient, as an index into `all_gradients`: (n, 28, 28) int32."""
    codes = images.new_empty(images.shape, dtype=torch.int32)
    size = CODES_PER_STEP[images.device.type]
    for start in range(0, len(images), size):
        codes[start : start + size] = _sobel(deskew(images[start : start + size]))
    return codes


def _sobel(images: Tensor) -> Tensor:
    # All images lie in one long row with blank borders, so that a shift is a plain slice.
    n, row = len(images), SIDE + 1
    flat = torch.zeros((n * row + 2) * row + 2, dtype=torch.int16, device=images.device)
    flat[row + 1 : -row - 1].view(n, row, row)[:, :SIDE, :SIDE] = images
    smooth = (flat[: -2 * row] + flat[2 * row :]).add_(flat[row:-row], alpha=2)
    steep = flat[2 * row :] - flat[: -2 * row]
    along_x = smooth[2:] - smooth[:-2]
    along_y = (steep[:-2] + steep[2:]).add_(steep[1:-1], alpha=2)
    for along in (along_x, along_y):  # from -1,020..1,020 to 0..128, rounded
        along.add_(16 * STEEPEST + 8).bitwise_right_shift_(4)
    return along_x.add_(along_y, alpha=N_SLOPES).view(n, row, row)[:, :SIDE, :SIDE]


def all_gradients() -> tuple[Tensor, Tensor]:
    """x and y of every gradient. Looking a function of them up is faster than computing it."""
    steps = torch.arange(-STEEPEST, STEEPEST + 1, dtype=torch.float64, device="cpu")
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    return x.flatten(), y.flatten()


def look_up(table: Tensor, codes: Tensor) -> Tensor:
    """table[codes], for a table whose rows have 2 or 16 bytes.

    Each row passes for one number. Given rows, CUDA would launch a block of threads for each.
    """
    as_one = {2: torch.int16, 16: torch.complex128}[table[0].nbytes]
    rows = table.view(as_one)[:, 0].index_select(0, codes.view(-1))
    return rows.view(table.dtype).view(*codes.shape, -1)
