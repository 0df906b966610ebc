"""The order of work. It decides how much is pruned, and never what the answer is.

References that are alike share a cell, so that whole blocks of them fail the bound together.
A query starts in the cells nearest to it, so that its bound is tight for all the others.
"""

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import inline, kernel
from digitknn.search.cpu.bounds import (
    TILE,
    Blocks,
    Worklist,
    advance,
    as_blocks,
    pass_all,
)
from digitknn.search.cpu.distances import Array
from digitknn.search.cpu.simd import LANES
from digitknn.search.cpu.sketch import COORDINATES, STAGE

CELL = 128  # references; 64 and 256 were both slower on MNIST


def form_cells(sketches: Array) -> tuple[Array, Blocks]:
    """The references cell by cell, the last repeated to fill its cell; and the cells' centres."""
    points = torch.from_numpy(sketches[:, : 2 * STAGE]).float()
    points.view(len(points), -1, STAGE)[:, :, COORDINATES:] = 0  # tails are not coordinates
    order = np.pad(_alike_together(points).numpy(), (0, -len(points) % CELL), "edge")
    centres = points[order].view(-1, CELL, points.shape[1]).mean(dim=1).short()
    norms = centres.long().square().sum(dim=1)
    lanes = np.pad(np.arange(len(centres)), (0, -len(centres) % LANES), "edge")
    return order, as_blocks(centres.numpy(), norms.numpy(), lanes)


@inline
def measure_centres(tile: Array, centres: Blocks, work: Worklist) -> int:
    """Fill the worklist with the tile's distances to all cells. Returns its length."""
    count = centres.stages.shape[1]
    for block in range(count):
        work.blocks[block] = block
    pass_all(work)
    return int(advance(tile, centres, work, count))


@kernel
def find_homes(tiles: Array, centres: Blocks, work: Worklist, homes: Array) -> None:
    """Each query's two nearest cells, as one number. Queries with the same home are alike."""
    for tile in range(len(tiles)):
        count = measure_centres(tiles[tile], centres, work)
        for member in range(TILE):
            first = second = 1 << 62
            for cell in range(count * LANES):
                bound = np.int64(work.bounds[cell // LANES, member, cell % LANES])
                key = int(bound << 24 | cell)
                first, second = min(first, key), min(second, max(first, key))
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
