"""Finding for each patch of a digit's edges its best match nearby in another digit.

Scaled to length 1, edge maps a and b differ in a patch by |a|²/A + (|b|² - 2 √(B/A) a·b) / B, where
A and B are their whole squared lengths. Only the bracket, the patch's *cost*, depends on the shift.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, look_up

REACH = 2  # pixels that a patch may move
SHIFTS = 2 * REACH + 1
PATCH = 6  # pixels a side
STRIDE = 3  # pixels from one patch to the next
PATCHES = 8  # a side
INNER = PATCH + STRIDE * (PATCHES - 1)  # pixels that the patches cover
OUTER = INNER + 2 * REACH  # pixels that they can reach
MARGIN = (OUTER - SIDE + 1) // 2  # blank pixels above and left of an image
QUERIES_PER_STEP = {"cpu": 3, "cuda": 144}


class Matches(NamedTuple):
    costs: Tensor  # float32 (n, patch, image), the least of each patch
    totals: Tensor  # float64 (n, image), squared lengths of the edge maps, and at least 1


def match(codes: Tensor) -> Matches:
    """From the first image to all, for edge codes (n, image, 28, 28)."""
    n, n_images = codes.shape[:2]
    edges = look_up(softened_gradients(codes.device), codes)
    maps = torch.zeros(n, OUTER, 2, OUTER, n_images, dtype=torch.int8, device=codes.device)
    middle = slice(MARGIN, MARGIN + SIDE)
    maps[:, middle, :, middle] = edges.permute(0, 3, 4, 2, 1)
    steps = map(_match, maps.split(QUERIES_PER_STEP[codes.device.type]))
    return Matches(*map(torch.cat, zip(*steps, strict=True)))


def _match(maps: Tensor) -> Matches:
    """`maps` are (n, x, axis, y, image). The squares are box sums, and the rest a correlation."""
    maps = maps.float()
    squares = maps.square().flatten(1, 2)
    totals = squares.sum(dim=(1, 2)).clamp_(min=1).double()
    boxes = squares.movedim(3, 1)  # (n, image, x and axis, y)
    for window, stride in (((2 * PATCH, 1), (2, 1)), ((1, PATCH), (1, 1))):
        boxes = avg_pool2d(boxes, window, stride, divisor_override=1)
    # (n, patch's y, patch's x, shift of x, shift of y, image), like the products
    theirs = boxes.movedim(1, 3).unfold(1, SHIFTS, STRIDE).unfold(2, SHIFTS, STRIDE)
    theirs = theirs.permute(0, 2, 1, 4, 5, 3)
    ratios = (4 * totals / totals[:, :1]).sqrt_().float().view(len(maps), 1, 1, 1, 1, -1)
    costs = _correlate(maps).view(theirs.shape).mul_(ratios)
    torch.sub(theirs, costs, out=costs)
    return Matches(costs.flatten(3, 4).amin(dim=3).flatten(1, 2), totals)


def _correlate(maps: Tensor) -> Tensor:
    """The product of each patch of the first image with each shift of each image.

    One matrix product serves a strip of rows, and two strips add up to a patch. The values
    are whole numbers under 64, so every float format gives the exact sums.
    """
    n, n_strips = len(maps), INNER // STRIDE
    per_x = 2 * STRIDE  # values in a strip: two axes, in each of its rows
    # (n, strip, x, axis, row of the strip, shift of y, image)
    moving = maps.unfold(3, SHIFTS, 1).unflatten(3, (n_strips, STRIDE)).permute(0, 3, 1, 2, 4, 6, 5)
    moving = moving.reshape(n * n_strips, OUTER * per_x, -1)
    strips = maps[:, REACH:-REACH, :, REACH:-REACH, 0].unflatten(3, (n_strips, STRIDE))
    strips = strips.permute(0, 3, 1, 2, 4).reshape(n * n_strips, INNER * per_x)
    # A template is one patch's part of a strip, moved by one shift of x, with zeros around it.
    # Each half of the patches reaches only a part of the strip, so has a product of its own.
    half = PATCHES // 2
    reach, patches = (
        (PATCH + STRIDE * (half - 1) + 2 * REACH) * per_x,
        strips.unfold(1, PATCH * per_x, STRIDE * per_x),
    )
    templates = maps.new_zeros(2, n * n_strips, half, SHIFTS, reach)
    *outer, by_patch, by_shift, _ = templates.stride()
    diagonals = *outer, by_patch + STRIDE * per_x, by_shift + per_x, 1
    windows = templates.as_strided((*templates.shape[:4], PATCH * per_x), diagonals)
    windows.copy_(patches.unflatten(1, (2, half)).transpose(0, 1)[:, :, :, None])
    products = moving.new_empty(2, n * n_strips, half * SHIFTS, moving.shape[2])
    for own, part, out in zip(
        templates, (moving[:, :reach], moving[:, -reach:]), products, strict=True
    ):
        torch.bmm(own.flatten(1, 2), part, out=out)  # `out=` escapes autocast
    products = products.view(2, n, n_strips, -1).movedim(0, 2)
    costs = products.new_empty(n, PATCHES, *products.shape[2:])
    return torch.add(products[:, :-1], products[:, 1:], out=costs)


@functools.cache
def softened_gradients(device: torch.device) -> Tensor:
    """Gradients with their strength evened out."""
    x, y = all_gradients()
    softened = torch.stack([x, y], dim=1) / (torch.hypot(x, y)[:, None] + 2).sqrt()
    return (softened * (63 / softened.max())).round().to(device, torch.int8)
