"""Re-ranking close calls: elastic matching, and a correction for hubness."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, edge_codes, look_up

REACH = 2  # pixels that a patch may move
SHIFTS = 2 * REACH + 1
PATCH = 6  # pixels a side
STRIDE = 3  # pixels from one patch to the next
PATCHES = 8  # a side
INNER = PATCH + STRIDE * (PATCHES - 1)  # pixels that the patches cover
OUTER = INNER + 2 * REACH  # pixels that they can reach
ELASTIC_POWER = 0.45
LOCAL_NEIGHBORS = 2
QUERIES_PER_STEP = {"cpu": 3, "cuda": 144}


def rerank_scores(
    images: Tensor, distances: Tensor, candidates: Tensor, features: Tensor, hubness_power: float
) -> Tensor:
    """Better scores than `distances`, (n, c), for each image's candidates. Lower is nearer.

    `candidates` are their images, (n, c, 28, 28), and `features` their vectors.
    """
    elastic = elastic_distances(images, candidates)
    geometric_mean = distances.double() ** (1 - ELASTIC_POWER) * elastic**ELASTIC_POWER
    return geometric_mean / _local_scale(features) ** hubness_power


def elastic_distances(images: Tensor, candidates: Tensor) -> Tensor:
    """The image distortion model (Keysers and others, 2007), from (n, 28, 28) to (n, c, 28, 28).

    Each patch of an image's edges takes its best match nearby in the candidate.
    """
    n, c = candidates.shape[:2]
    codes = edge_codes(torch.cat([images[:, None], candidates], dim=1).flatten(0, 1))
    edges = look_up(_softened_gradients(images.device), codes).view(n, 1 + c, SIDE, SIDE, 2)
    maps = torch.zeros(n, OUTER, 2, OUTER, 1 + c, dtype=torch.int8, device=images.device)
    middle = slice((OUTER - SIDE + 1) // 2, (OUTER + SIDE + 1) // 2)
    maps[:, middle, :, middle] = edges.permute(0, 3, 4, 2, 1)
    steps = maps.split(QUERIES_PER_STEP[images.device.type])
    return torch.cat([_match(step) for step in steps])[:, 1:].double().clamp_(min=0)


def _match(maps: Tensor) -> Tensor:
    """From the first image to all, in edge maps (n, x, axis, y, image) scaled to length 1.

    Patches differ by |a|² + |b|² - 2 a·b. The squares are box sums, and the rest is a correlation.
    """
    n = len(maps)
    maps = maps.float()
    squares = maps.square().flatten(1, 2)
    totals = squares.sum(dim=(1, 2)).clamp_(min=1)
    boxes = squares.movedim(3, 1)  # (n, image, x and axis, y)
    for window, stride in (((2 * PATCH, 1), (2, 1)), ((1, PATCH), (1, 1))):
        boxes = avg_pool2d(boxes, window, stride, divisor_override=1)
    boxes = boxes.movedim(1, 3).div_(totals[:, None, None])
    own = boxes[:, REACH:-REACH:STRIDE, REACH:-REACH:STRIDE, 0].sum(dim=(1, 2))
    # (n, patch's y, patch's x, shift of x, shift of y, image), like the products
    theirs = boxes.unfold(1, SHIFTS, STRIDE).unfold(2, SHIFTS, STRIDE).permute(0, 2, 1, 4, 5, 3)
    scales = (totals[:, :1] * totals).rsqrt_().view(n, 1, 1, 1, 1, -1)
    costs = _correlate(maps).view(theirs.shape)
    torch.addcmul(theirs, costs, scales, value=-2, out=costs)
    return costs.flatten(3, 4).amin(dim=3).sum(dim=(1, 2)).add_(own[:, None])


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
def _softened_gradients(device: torch.device) -> Tensor:
    """Gradients with their strength evened out."""
    x, y = all_gradients()
    softened = torch.stack([x, y], dim=1) / (torch.hypot(x, y)[:, None] + 2).sqrt()
    return (softened * (63 / softened.max())).round().to(device, torch.int8)


def _local_scale(features: Tensor) -> Tensor:
    """How far each of (n, c, width) candidates is from its nearest fellows.

    A hub, a digit in a dense region, is near to many queries whatever they are. Dividing by this
    is local scaling (Zelnik-Manor and Perona, 2004).
    """
    rows = features.float()  # a vector's length is 1,000, so float32 holds the products exactly
    products = torch.bmm(rows, rows.mT, out=rows.new_empty(*rows.shape[:2], rows.shape[1]))
    norms = products.diagonal(dim1=1, dim2=2)
    between = (norms[:, :, None] + norms[:, None]).sub_(products, alpha=2)
    nearest = between.topk(min(LOCAL_NEIGHBORS + 1, rows.shape[1]), dim=2, largest=False).values
    scales = nearest.sum(dim=2, dtype=torch.float64)
    # Drawn towards the mean, so that duplicates are not infinitely dense.
    return scales.add(scales.mean(dim=1, keepdim=True), alpha=0.75).add_(1)
