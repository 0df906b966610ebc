"""The second look that close calls get: elastic matching, and a correction for crowds."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import embedding, mse_loss, pad

from digitknn._utils.constants import SIDE
from digitknn.shape.edges import all_gradients, deskew, edge_codes

REACH = 2  # pixels that a patch may move
PATCH_CELLS = 3  # a patch is 3×3 cells of 2×2 pixels
MAP_LENGTH = 1024  # of an edge map; the squared differences in a patch then stay below 2^24
ELASTIC_POWER = 0.5
LOCAL_NEIGHBORS = 3
QUERIES_PER_STEP = {"cpu": 2, "cuda": 128}


def rerank_scores(
    images: Tensor,
    distances: Tensor,
    candidate_images: Tensor,
    candidate_features: Tensor,
    hubness_power: float,
) -> Tensor:
    """Better scores than `distances`, (n, c), for each image's candidates. Lower is nearer."""
    size = QUERIES_PER_STEP[images.device.type]
    steps = zip(images.split(size), candidate_images.split(size), strict=True)
    elastic = torch.cat([elastic_distances(*step) for step in steps])
    mixed = distances ** (1 - ELASTIC_POWER) * elastic**ELASTIC_POWER
    return mixed / _local_scale(candidate_features) ** hubness_power


def elastic_distances(images: Tensor, candidates: Tensor) -> Tensor:
    """Image distortion (Keysers and others, 2007), from (n, 28, 28) to (n, c, 28, 28).

    Each patch of an image's edges takes its best match nearby in the candidate.
    """
    n, c = candidates.shape[:2]
    maps = _edge_maps(torch.cat([images[:, None], candidates], dim=1).flatten(0, 1))
    maps = maps.view(n, 1 + c, SIDE, SIDE, 2).permute(4, 0, 2, 3, 1)  # (axis, n, y, x, image)
    fixed = maps[..., :1].expand(-1, -1, -1, -1, c).contiguous()[:, :, :, None]
    moving = pad(maps[..., 1:], (0, 0, REACH, REACH, REACH, REACH)).contiguous()
    moving = moving.unfold(3, SIDE, 1).mT  # (axis, n, y, shift of x, x, candidate)
    costs = []
    for top in range(2 * REACH + 1):
        shifted = moving[:, :, top : top + SIDE]
        squares = mse_loss(shifted, fixed.expand_as(shifted), reduction="none")
        rows = squares[:, :, 0::2] + squares[:, :, 1::2]
        rows = _window_sums(rows[0] + rows[1], dim=1)
        costs.append(_window_sums(rows[:, :, :, 0::2] + rows[:, :, :, 1::2], dim=3).amin(dim=2))
    return torch.stack(costs).amin(dim=0).sum(dim=(1, 2), dtype=torch.float64)


def _window_sums(cells: Tensor, dim: int) -> Tensor:
    count = cells.shape[dim] - PATCH_CELLS + 1
    return functools.reduce(torch.add, (cells.narrow(dim, i, count) for i in range(PATCH_CELLS)))


def _edge_maps(images: Tensor) -> Tensor:
    """(n, 28, 28, 2) whole numbers: gradients with their strength evened out."""
    maps = embedding(edge_codes(deskew(images)), _softened_gradients(images.device))
    lengths = maps.square().sum(dim=(1, 2, 3), keepdim=True).sqrt().clamp(min=1)
    return (maps * (MAP_LENGTH / lengths)).round_()


@functools.cache
def _softened_gradients(device: torch.device) -> Tensor:
    x, y = all_gradients()
    softened = torch.stack([x, y], dim=1) / (torch.hypot(x, y)[:, None] + 1).sqrt()
    return (softened * 8).round().to(device, torch.float32)


def _local_scale(features: Tensor) -> Tensor:
    """How far each of (n, c, width) candidates is from its nearest fellows.

    A digit in a dense crowd is near to many queries, whatever they are. Being near to an
    isolated one says more.
    """
    rows = features.double()
    products = rows @ rows.mT
    norms = products.diagonal(dim1=1, dim2=2)
    between = norms[:, :, None] + norms[:, None] - 2 * products
    nearest = between.topk(
        min(LOCAL_NEIGHBORS + 1, rows.shape[1]), dim=2, largest=False
    ).values.sum(dim=2)
    return (
        nearest + nearest.mean(dim=1, keepdim=True) / 4 + 1
    )  # duplicates are not infinitely dense
