"""The pruned scan: exact distances only for references whose sketch cannot rule them out.

A query first measures the most promising references of its nearest cells, which gives it a
threshold close to the final one. The scan of all other cells then mostly confirms it.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import inline, kernel, subroutine
from digitknn._utils.threads import in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu import simd
from digitknn.search.cpu.bounds import (
    PASS_ALL,
    TILE,
    Blocks,
    Worklist,
    advance,
    as_blocks,
    empty_worklist,
    pass_all,
    pass_best,
    passing,
)
from digitknn.search.cpu.cells import CELL, find_homes, form_cells, measure_centres
from digitknn.search.cpu.direct import empty_result
from digitknn.search.cpu.distances import Array, distance
from digitknn.search.cpu.selection import Buffers, empty_buffers, k_nearest, push, tighten
from digitknn.search.cpu.simd import LANES
from digitknn.search.cpu.sketch import Sketcher

# These change only the time. They were chosen on MNIST, mirrored digits and photos.
GROUP = 512  # queries that pass over a span while it is in the cache
SPAN = 8  # cells
FIRST_CELLS = 2  # for each query
AHEAD = 6  # rows that are being fetched
BLOCKS_PER_CELL = CELL // LANES
BYTES_PER_CALL = 1 << 34  # of references that a group may have to read; Ctrl-C waits for a kernel
CACHE_LINE = 64
ZERO = np.int64(0)  # given a plain 0, Numba compiles a function once more for that value
TAKEN = PASS_ALL  # a bound that passes no cutoff; set it after the last stage, or it may overflow


class References(NamedTuple):
    rows: Array
    order: Array  # the index of the reference in each lane of `blocks`
    blocks: Blocks
    centres: Blocks
    scale: float
    slack: float


class Queries(NamedTuple):
    rows: Array
    tiles: Array  # int32 (n // TILE, TILE, pairs), their negated sketches
    norms: Array


class Scratch(NamedTuple):
    work: Worklist
    queue: Array  # (reference, query) pairs that wait for their exact distance
    visited: Array  # (tile, cell)
    n_first_cells: int


class PrunedScan:
    def __init__(self, references: Tensor, p: float, sketcher: Sketcher | None = None) -> None:
        self.sketcher = sketcher or Sketcher(references)
        rows = references.numpy()
        sketches, norms = self.sketcher.allocate(len(rows))

        def sketch(part: slice) -> None:
            self.sketcher.fill(rows[part], sketches[part], norms[part], as_queries=False)

        in_parallel(sketch, len(rows), largest=1024)
        order, centres = form_cells(sketches)
        blocks = as_blocks(sketches, norms, order)
        self.references = References(
            rows, order, blocks, centres, self.sketcher.scale, self.sketcher.slack
        )

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows, centres = queries.numpy(), self.references.centres
        n, width = len(rows), self.sketcher.width // 2
        sketches, norms = self.sketcher.allocate(n + -n % TILE)
        pairs, homes = sketches.view(np.int32), np.zeros(len(norms), np.int64)

        def sketch(part: slice) -> None:
            self.sketcher.fill(rows[part], sketches[part], norms[part], as_queries=True)
            np.negative(sketches[part], out=sketches[part])
            if n > TILE:
                tiles, work = (
                    pairs[part].reshape(-1, TILE, width),
                    empty_worklist(centres.stages.shape[1]),
                )
                find_homes(tiles, centres, work, homes[part].reshape(-1, TILE))

        in_parallel(sketch, n, largest=512, unit=32)
        alike_together = homes[:n].argsort()
        distances, indices = empty_result(rows, k)

        def scan(part: slice) -> None:
            group = alike_together[part]
            # The last query's sketch fills its tile.
            filled = group.take(np.arange(len(group) + -len(group) % TILE), mode="clip")
            tiles = pairs[filled].reshape(-1, TILE, width)
            buffers, scratch = empty_buffers(len(group), k), self._scratch(len(tiles), k)
            _scan(Queries(rows[group], tiles, norms[group]), self.references, scratch, buffers)
            distances[group], indices[group] = k_nearest(buffers)

        largest = min(GROUP, BYTES_PER_CALL // self.references.rows.nbytes, 256_000 // k)
        in_parallel(scan, n, largest, unit=TILE)
        return Neighbors(torch.from_numpy(distances), torch.from_numpy(indices))

    def _scratch(self, n_tiles: int, k: int) -> Scratch:
        n_cells = len(self.references.order) // CELL
        n_first = min(n_cells, FIRST_CELLS + k // 16)
        n_blocks = max(
            (TILE + 1) * n_first * BLOCKS_PER_CELL, (SPAN + 1) * BLOCKS_PER_CELL, n_cells
        )
        return Scratch(
            work=empty_worklist(n_blocks),
            queue=np.empty((2 * n_blocks * TILE * LANES, 2), np.int64),
            visited=np.zeros((n_tiles, n_cells), np.bool_),
            n_first_cells=n_first,
        )


@kernel
def _scan(queries: Queries, references: References, scratch: Scratch, buffers: Buffers) -> None:
    (n_tiles, n_cells), work, blocks = scratch.visited.shape, scratch.work, references.blocks
    for tile in range(n_tiles):
        _scan_first_cells(queries, tile, references, scratch, buffers)
    for span in range(0, n_cells, SPAN):
        queued = ZERO
        for tile in range(n_tiles):
            count = ZERO
            for cell in range(span, min(span + SPAN, n_cells)):
                _list_blocks(work, count, cell)
                count += 0 if scratch.visited[tile, cell] else BLOCKS_PER_CELL
            _pass_within_thresholds(queries, tile, references, work, buffers)
            count = advance(queries.tiles[tile], blocks, work, count)
            if count:
                queued = _enqueue(queries, tile, references, scratch, count, queued)
            if 2 * queued > len(scratch.queue) or tile == n_tiles - 1:
                _confirm(queries.rows, references.rows, scratch.queue, queued, buffers)
                queued = ZERO


@inline
def _scan_first_cells(
    queries: Queries, tile: int, references: References, scratch: Scratch, buffers: Buffers
) -> None:
    """First the k with the best bounds, then whatever their threshold leaves."""
    sketches, blocks, work = queries.tiles[tile], references.blocks, scratch.work
    count = _choose_first_cells(sketches, references, scratch, scratch.visited[tile])
    pass_all(work)
    count = advance(sketches, blocks, work, count)
    pass_best(work, count, buffers.k)
    for turn in range(2):
        if turn == 1:
            _pass_within_thresholds(queries, tile, references, work, buffers)
        queued = _enqueue(queries, tile, references, scratch, count, ZERO)
        _confirm(queries.rows, references.rows, scratch.queue, queued, buffers)
        for member in range(_members(queries, tile)):
            tighten(buffers, tile * TILE + member)


@inline
def _choose_first_cells(
    tile: Array, references: References, scratch: Scratch, chosen: Array
) -> int:
    """Mark the cells nearest to any of the queries, and list their blocks. Returns how many."""
    work, count = scratch.work, ZERO
    n_centres = measure_centres(tile, references.centres, work)
    pass_best(work, n_centres, scratch.n_first_cells)
    for n in range(n_centres):
        mask = 0
        for member in range(TILE):
            mask |= passing(work, n, member)
        while mask:
            cell = n * LANES + simd.lowest_bit(mask)
            mask &= mask - 1
            if cell < len(chosen) and count + BLOCKS_PER_CELL <= len(work.blocks):
                chosen[cell] = True
                _list_blocks(work, count, cell)
                count += BLOCKS_PER_CELL
    return int(count)


@inline
def _members(queries: Queries, tile: int) -> int:
    return min(TILE, len(queries.rows) - tile * TILE)


@inline
def _list_blocks(work: Worklist, count: int, cell: int) -> None:
    for n in range(BLOCKS_PER_CELL):
        work.blocks[np.uint64(count + n)] = cell * BLOCKS_PER_CELL + n


@inline
def _pass_within_thresholds(
    queries: Queries, tile: int, references: References, work: Worklist, buffers: Buffers
) -> None:
    """Set the cutoffs that a bound is under if its reference is as near as the threshold."""
    for member in range(TILE):
        i = min(tile * TILE + member, len(queries.rows) - 1)
        reach = references.scale * math.sqrt(buffers.thresholds[i]) + references.slack
        work.cutoffs[member] = math.ceil(min((reach * reach - queries.norms[i]) / 2 + 1, PASS_ALL))


@subroutine
def _enqueue(
    queries: Queries, tile: int, references: References, scratch: Scratch, count: int, queued: int
) -> int:
    """Move the pairs that pass from the worklist to the queue. Returns the queue's length."""
    work, members = scratch.work, _members(queries, tile)
    real = -1 if members == TILE else (1 << members * LANES) - 1  # the lanes of real queries
    for n in range(count):
        mask = 0
        for member in range(TILE):
            mask |= passing(work, n, member) << member * LANES
        mask &= real
        while mask:
            member, lane = divmod(simd.lowest_bit(mask), LANES)
            mask &= mask - 1
            work.bounds[n, member, lane] = TAKEN
            slot = np.int64(work.blocks[n]) * LANES + lane
            if slot < len(references.rows):
                scratch.queue[queued, 0] = references.order[slot]
                scratch.queue[queued, 1] = tile * TILE + member
                queued += 1
    return queued


@subroutine
def _confirm(
    queries: Array, references: Array, queue: Array, queued: int, buffers: Buffers
) -> None:
    width = references.shape[1]
    for n in range(-AHEAD, queued):
        if n + AHEAD < queued:  # its row arrives from memory while the ones before are measured
            for column in range(0, width, CACHE_LINE // references.itemsize):
                simd.prefetch(references, queue[n + AHEAD, 0] * width + column)
        if n >= 0:
            j, i = queue[n, 0], queue[n, 1]
            push(buffers, i, distance(queries, i, references, j, 2.0), j)
