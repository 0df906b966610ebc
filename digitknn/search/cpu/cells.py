"""The order of work. It decides how much is pruned, and never what the answer is.

References that are alike share a cell, so that whole blocks of them fail the bound together.
A query starts in the cells nearest to it, so that its bound is tight for all the others.
"""

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import inline, kernel
from digitknn.search.cpu.nearest import Array, empty_heaps, heap_push, sort_heaps
from digitknn.search.cpu.simd import LANES
from digitknn.search.cpu.sketch import COORDINATES, STAGE

CELL = 128  # references; 64 and 256 were both about 15% slower on MNIST
TILE = 4  # queries that are scanned together: their sums fill half of AVX2's registers
FIRST_CELLS = 16


class Cells:
    """`order` lists the references cell by cell. The last one is repeated to fill its cell."""

    def __init__(self, sketches: Array) -> None:
        points = torch.from_numpy(sketches[:, : 2 * STAGE]).float()
        points.view(len(points), -1, STAGE)[:, :, COORDINATES:] = 0  # tails are not coordinates
        self.order = np.pad(_alike_together(points).numpy(), (0, -len(points) % CELL), "edge")
        centres = points[self.order].view(-1, CELL, points.shape[1]).mean(dim=1)
        self.centres = centres.T.contiguous().numpy()
        self.half_norms = (centres.square().sum(dim=1) / 2).numpy()

    def nearest(self, sketches: Array, together: int, count: int) -> Array:
        """For each run of `together` queries, the `count` cells nearest to any of them."""
        n_cells = len(self.half_norms)
        gaps, cells = empty_heaps(-(-len(sketches) // together), min(count, n_cells))
        scratch = np.empty(n_cells, np.float32), np.empty(n_cells, np.float32)
        _nearest_cells(sketches, together, self.centres, self.half_norms, scratch, gaps, cells)
        return cells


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
    for _ in range(5):
        direction = sample.mT @ (sample @ torch.nn.functional.normalize(direction, dim=1))
    return direction


@inline
def _measure_gaps(sketches: Array, i: int, centres: Array, half_norms: Array, gaps: Array) -> float:
    """Half the squared distances to the centres, less a constant. Returns the smallest."""
    for cell in range(len(gaps)):
        gaps[cell] = half_norms[cell]
    for axis in range(len(centres)):
        value = np.float32(sketches[i, axis])
        for cell in range(len(gaps)):
            gaps[cell] -= value * centres[axis, cell]
    smallest: float = gaps[0]
    for cell in range(len(gaps)):
        smallest = min(smallest, gaps[cell])
    return smallest


@kernel
def _nearest_cells(
    sketches: Array,
    together: int,
    centres: Array,
    half_norms: Array,
    scratch: tuple[Array, Array],
    heap_gaps: Array,
    heap_cells: Array,
) -> None:
    gaps, least = scratch
    for run in range(len(heap_cells)):
        for cell in range(len(gaps)):
            least[cell] = np.inf
        for i in range(run * together, min(len(sketches), (run + 1) * together)):
            smallest = _measure_gaps(sketches, i, centres, half_norms, gaps)
            for cell in range(len(gaps)):
                least[cell] = min(least[cell], gaps[cell] - smallest)
        for cell in range(len(gaps)):
            heap_push(heap_gaps, heap_cells, run, np.float64(least[cell]), cell)
    sort_heaps(heap_gaps, heap_cells)
