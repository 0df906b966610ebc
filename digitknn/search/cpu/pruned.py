"""The pruned scan: exact distances only for references whose sketch cannot rule them out.

For sketches q and r, |q - r|² = |q|² + 2 (|r|²/2 - q·r). A query's *threshold* is the value that
|r|²/2 - q·r must stay under for r to be as near as its k-th nearest so far.
"""

import math

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import inline, kernel
from digitknn._utils.threads import in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu import simd
from digitknn.search.cpu.cells import CELL, FIRST_CELLS, TILE, Cells
from digitknn.search.cpu.direct import as_neighbors
from digitknn.search.cpu.nearest import Array, distance, empty_heaps, heap_push, sort_heaps
from digitknn.search.cpu.simd import LANES
from digitknn.search.cpu.sketch import STAGE, Sketcher

PAIRS = STAGE // 2
GROUP = 128  # queries that pass over a cell while it is in the cache
# |r|²/2 - q·r lies strictly between these thresholds, and differs from each by less than 2^31.
PASS_NONE, PASS_ALL = -500_000_000, 1_400_000_000
CACHE_LINE = 64


class PrunedScan:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references = rows = references.numpy()
        self.sketcher = Sketcher(references)
        sketches, norms = self.sketcher.allocate(len(rows))

        def sketch(part: slice) -> None:
            self.sketcher.fill(rows[part], sketches[part], norms[part], as_queries=False)

        in_parallel(sketch, len(rows), largest=1024)
        self.cells = Cells(sketches)
        self.half_norms = (norms[self.cells.order] // 2).astype(np.int32)
        # (stage, block, pair, lane): one load brings the same two values of 16 references,
        # and the first stage, where most of the work is, lies together.
        n_stages = self.sketcher.n_stages
        blocks = torch.empty(
            n_stages, len(self.half_norms) // LANES, PAIRS, LANES, dtype=torch.int32
        )
        pairs = torch.from_numpy(sketches).view(torch.int32).view(-1, n_stages, PAIRS)
        for stage in range(n_stages):
            blocks[stage] = pairs[self.cells.order, stage].view(-1, LANES, PAIRS).mT
        self.blocks = blocks.numpy()

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows = queries.numpy()
        sketches, norms = self.sketcher.allocate(len(rows))
        homes = np.empty((len(rows), 2), np.int64)

        def sketch(part: slice) -> None:
            self.sketcher.fill(rows[part], sketches[part], norms[part], as_queries=True)
            homes[part] = self.cells.nearest(sketches[part], together=1, count=2)

        in_parallel(sketch, len(rows), largest=512, unit=32)
        alike_together = np.lexsort(homes.T[::-1])
        distances, indices = empty_heaps(len(rows), k)

        def scan(part: slice) -> None:
            group = alike_together[part]
            found = self._scan_group(rows[group], sketches[group], norms[group], k)
            distances[group], indices[group] = found

        in_parallel(scan, len(rows), GROUP, TILE)
        return as_neighbors(distances, indices, rows)

    def _scan_group(
        self, rows: Array, sketches: Array, norms: Array, k: int
    ) -> tuple[Array, Array]:
        first_cells = self.cells.nearest(sketches, TILE, FIRST_CELLS)
        n_tiles = len(first_cells)
        negated = np.zeros((n_tiles * TILE, sketches.shape[1]), np.int16)
        thresholds = np.full(n_tiles * TILE, PASS_NONE, np.int32)
        negated[: len(rows)], thresholds[: len(rows)] = -sketches, PASS_ALL
        distances, indices = empty_heaps(len(rows), k)
        _scan(
            (rows, negated.view(np.int32), norms, thresholds),
            (self.references, self.blocks, self.half_norms, self.cells.order),
            (self.sketcher.scale, self.sketcher.slack),
            (first_cells, np.zeros((len(self.half_norms) // CELL, n_tiles), np.bool_)),
            (np.empty(TILE * CELL, np.int64), distances, indices),
        )
        return distances, indices


@inline
def _survivors(
    sketches: Array, thresholds: Array, first: int, blocks: Array, half_norms: Array, block: int
) -> int:
    """One bit for each of 4 queries x 16 references: whether the bound leaves it a chance."""
    start = simd.load(half_norms, block * LANES)
    a = simd.subtract(start, simd.broadcast(thresholds, first))
    b = simd.subtract(start, simd.broadcast(thresholds, first + 1))
    c = simd.subtract(start, simd.broadcast(thresholds, first + 2))
    d = simd.subtract(start, simd.broadcast(thresholds, first + 3))
    row = sketches.shape[1]
    for stage in range(blocks.shape[0]):
        for pair in range(PAIRS):
            values = simd.load(blocks, ((stage * blocks.shape[1] + block) * PAIRS + pair) * LANES)
            at = first * row + stage * PAIRS + pair
            a = simd.multiply_add(a, values, simd.broadcast(sketches, at))
            b = simd.multiply_add(b, values, simd.broadcast(sketches, at + row))
            c = simd.multiply_add(c, values, simd.broadcast(sketches, at + 2 * row))
            d = simd.multiply_add(d, values, simd.broadcast(sketches, at + 3 * row))
        if not simd.sign_mask(simd.bitwise_or(simd.bitwise_or(a, b), simd.bitwise_or(c, d))):
            return 0
    low: int = simd.sign_mask(a) | simd.sign_mask(b) << LANES
    high: int = simd.sign_mask(c) | simd.sign_mask(d) << LANES
    return low | high << 2 * LANES


@kernel
def _scan(
    query_side: tuple[Array, Array, Array, Array],
    reference_side: tuple[Array, Array, Array, Array],
    units: tuple[float, float],
    visits: tuple[Array, Array],
    results: tuple[Array, Array, Array],
) -> None:
    queries, sketches, norms, thresholds = query_side
    references, blocks, half_norms, order = reference_side
    scale, slack = units
    first_cells, visited = visits
    queue, distances, indices = results
    n_references, width = references.shape
    n_cells, n_tiles = visited.shape
    for visit in range(first_cells.size + n_cells * n_tiles):
        if visit < first_cells.size:
            tile, rank = divmod(visit, first_cells.shape[1])
            cell = first_cells[tile, rank]
        else:
            cell, tile = divmod(visit - first_cells.size, n_tiles)
        if visited[cell, tile]:
            continue
        visited[cell, tile] = True

        # Survivors wait in a queue, so that their rows arrive from memory in the meantime.
        n_queued = 0
        for block in range(cell * (CELL // LANES), (cell + 1) * (CELL // LANES)):
            bits = _survivors(sketches, thresholds, tile * TILE, blocks, half_norms, block)
            while bits:
                member, lane = divmod(simd.lowest_bit(bits), LANES)
                bits &= bits - 1
                if block * LANES + lane < n_references:
                    j = order[block * LANES + lane]
                    queue[n_queued] = j * TILE + member
                    n_queued += 1
                    for column in range(0, width, CACHE_LINE // references.itemsize):
                        simd.prefetch(references, j * width + column)

        for n in range(n_queued):
            j, member = divmod(queue[n], TILE)
            i = tile * TILE + member
            if heap_push(distances, indices, i, distance(queries, i, references, j, 2.0), j):
                reach = scale * math.sqrt(distances[i, 0]) + slack
                thresholds[i] = math.ceil(min((reach * reach - norms[i]) / 2 + 1, PASS_ALL))
    sort_heaps(distances, indices)
