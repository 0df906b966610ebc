"""The order of work. It decides how much is pruned, and never what the answer is.

References that are alike share a cell, so that whole blocks of them fail the bound together.
A query starts in the cells nearest to it, so that its bound is tight for all the others.
"""

import numpy as np
import torch
from torch import Tensor

from digitknn._utils import simd
from digitknn._utils.jit import kernel, pasted
from digitknn._utils.simd import LANES
from digitknn.search.cpu.bounds import (
    PASS_ALL,
    TILE,
    Blocks,
    Worklist,
    advance_all,
    as_blocks,
    pass_all,
    passing,
)
from digitknn.search.cpu.distances import Array
from digitknn.search.cpu.sketch import COORDINATES, STAGE

CELL = 128  # references; 64 and 256 were both slower on MNIST


def form_cells(sketches: Array) -> tuple[Array, Blocks]:
    """The references cell by cell, the last repeated to fill its cell; and the cells' centres."""
    points = torch.from_numpy(sketches[:, : 2 * STAGE]).float()
    order = _alike_together(points[:, :STAGE].clone()).numpy()  # in the space of the balls
    order = np.pad(order, (0, -len(points) % CELL), "edge")
    points.view(len(points), -1, STAGE)[:, :, COORDINATES:] = 0  # a centre has no tails
    centres = points[order].view(-1, CELL, points.shape[1]).mean(dim=1).short()
    norms = centres.long().square().sum(dim=1)
    lanes = np.pad(np.arange(len(centres)), (0, -len(centres) % LANES), "edge")
    return order, as_blocks(centres.numpy().view(np.int32), norms.numpy(), lanes)


@pasted
def measure_centres(tile: Array, centres: Blocks, work: Worklist) -> int:
    """Fill the worklist with the tile's distances to all cells. Returns its length."""
    pass_all(work)
    return int(advance_all(tile, centres, work))


@kernel
def find_homes(tiles: Array, centres: Blocks, work: Worklist, homes: Array) -> None:
    """Each query's two nearest cells, as one number. Queries with the same home are alike."""
    for tile in range(len(tiles)):
        count = measure_centres(tiles[tile], centres, work)
        for member in range(TILE):
            first = second = PASS_ALL << 24
            for n in range(count):
                mask = passing(work, n, member)
                while mask:
                    lane = simd.lowest_bit(mask)
                    mask &= mask - 1
                    key = int(np.int64(work.bounds[n, member, lane]) << 24 | n * LANES + lane)
                    first, second = min(first, key), min(second, max(first, key))
                    work.cutoffs[member] = second >> 24
            homes[tile, member] = (first & 0xFFFFFF) << 24 | second & 0xFFFFFF


def _alike_together(points: Tensor) -> Tensor:
    """Sort the points along their widest direction, then each half likewise, and so on."""
    order = torch.from_numpy(np.arange(len(points)))
    size = LANES << (len(points) // LANES).bit_length()
    while size > LANES:
        whole = len(points) // size * size
        for runs in (order[:whole].view(-1, size), order[whole:][None]):
            if runs.numel():
                clouds = points.index_select(0, runs.reshape(-1)).view(*runs.shape, -1)
                runs.copy_(runs.gather(1, (clouds @ _widest(clouds))[..., 0].argsort(dim=1)))
        size //= 2
    return order


def _widest(clouds: Tensor) -> Tensor:
    sample = clouds[:, :: max(1, clouds.shape[1] // 256)]
    sample = sample - sample.mean(dim=1, keepdim=True)
    direction = sample[:, :1].mT
    for _ in range(3):
        direction = sample.mT @ (sample @ torch.nn.functional.normalize(direction, dim=1))
    return direction
