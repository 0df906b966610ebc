"""The pruned scan: exact distances only for references whose sketch cannot rule them out.

A query first measures the most promising references of its nearest cells, which gives it a
threshold close to the final one. That rules out many blocks by their balls, and the scan of the
others mostly confirms it.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn._utils import simd
from digitknn._utils.jit import inline, kernel, pasted, subroutine
from digitknn._utils.simd import LANES
from digitknn._utils.threads import in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu.balls import aim_at_balls, form_balls
from digitknn.search.cpu.bounds import (
    PASS_ALL,
    TILE,
    WORDS,
    Blocks,
    Worklist,
    advance,
    advance_all,
    as_blocks,
    empty_worklist,
    pass_all,
    pass_best,
    passing,
    passing_any,
)
from digitknn.search.cpu.cells import CELL, find_homes, form_cells, measure_centres
from digitknn.search.cpu.coarse import fit_grid
from digitknn.search.cpu.direct import empty_result, queries_per_call
from digitknn.search.cpu.distances import Array, distance, fetch
from digitknn.search.cpu.dots import Terms, reference_terms, squared_distance, terms_for
from digitknn.search.cpu.selection import Buffers, empty_buffers, k_nearest, push, tighten
from digitknn.search.cpu.sketch import Sketcher

# These change only the time. They were chosen on MNIST, mirrored digits and photos.
SPAN = 8  # cells
FIRST_CELLS = 2  # for each query
AHEAD = 6  # rows that are being fetched
BLOCKS_PER_CELL = CELL // LANES  # a byte has a bit for each
ZERO = np.int64(0)  # given a plain 0, Numba compiles a function once more for that value
TAKEN = PASS_ALL  # a bound that passes no cutoff; set it after the last stage, or it may overflow
# Row m starts with the positions of the bits that are set in the byte m.
_IS_CLEAR = np.arange(256)[:, None] >> np.arange(LANES) & 1 == 0
SET_BITS = _IS_CLEAR.argsort(stable=True).astype(np.int32)


class References(NamedTuple):
    rows: Array
    order: Array  # the index of the reference in each lane of `blocks`
    blocks: Blocks
    centres: Blocks
    balls: Blocks
    scale: float
    slack: float
    step: float  # the unit of `blocks`, in those of an int16 sketch


class Queries(NamedTuple):
    rows: Array
    terms: Terms
    sketches: Array  # int32 (n // TILE, TILE, words), negated; for the centres and the balls
    tiles: Array  # the same for the blocks, so coarse if they are
    norms: Array  # of `tiles`
    slacks: Array  # what coarse rounding adds to a query's reach


class Scratch(NamedTuple):
    work: Worklist
    queue: Array  # (reference, query) pairs that wait for their exact distance
    visited: Array  # (tile, cell)
    in_reach: Array  # uint8 (tile, cell), with a bit for each block whose ball is
    aimed: Array  # (TILE, WORDS), a tile as the balls need it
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
        self.terms = reference_terms(rows)
        self.grid = fit_grid(sketches) if simd.multiplies_bytes() else None
        if self.grid:
            coarse = self.grid.coarsen(sketches, as_queries=False)
            blocks = as_blocks(coarse.words, coarse.norms, order, self.grid.doublings)
            step, self.largest_error = self.grid.finest, coarse.errors.max()
        else:
            blocks, step = as_blocks(sketches.view(np.int32), norms, order), 1.0
        balls, scale, slack = form_balls(sketches, order), self.sketcher.scale, self.sketcher.slack
        self.references = References(rows, order, blocks, centres, balls, scale, slack, step)

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows, centres = queries.numpy(), self.references.centres
        n = len(rows)
        sketches, norms = self.sketcher.allocate(n + -n % TILE)
        homes = np.zeros(len(norms), np.int64)

        def sketch(part: slice) -> None:
            self.sketcher.fill(rows[part], sketches[part], norms[part], as_queries=True)
            np.negative(sketches[part], out=sketches[part])
            if n > TILE:
                work = empty_worklist(centres.stages.shape[1])
                find_homes(_as_tiles(sketches[part]), centres, work, homes[part].reshape(-1, TILE))

        in_parallel(sketch, n, largest=512, unit=32)
        alike_together = homes[:n].argsort()
        distances, indices = empty_result(rows, k)

        def scan(part: slice) -> None:
            group = alike_together[part]
            # The last query's sketch fills its tile.
            filled = group.take(np.arange(len(group) + -len(group) % TILE), mode="clip")
            own = self._queries(rows[group], sketches[filled], norms[filled])
            buffers = empty_buffers(len(group), k)
            _scan(own, self.references, self._scratch(len(own.tiles), k), buffers)
            distances[group], indices[group] = k_nearest(buffers)

        in_parallel(scan, n, queries_per_call(self.references.rows, k), unit=TILE)
        return Neighbors(torch.from_numpy(distances), torch.from_numpy(indices))

    def _queries(self, rows: Array, sketches: Array, norms: Array) -> Queries:
        tiles, terms = _as_tiles(sketches), terms_for(rows, self.terms)
        if self.grid is None:
            return Queries(rows, terms, tiles, tiles, norms, np.zeros(len(norms)))
        words, norms, errors = self.grid.coarsen(sketches, as_queries=True)
        return Queries(rows, terms, tiles, _as_tiles(words), norms, errors + self.largest_error)

    def _scratch(self, n_tiles: int, k: int) -> Scratch:
        n_cells = len(self.references.order) // CELL
        n_first = min(n_cells, FIRST_CELLS + k // 16)
        n_blocks = max((TILE + 1) * n_first * BLOCKS_PER_CELL, SPAN * BLOCKS_PER_CELL, n_cells)
        return Scratch(
            work=empty_worklist(n_blocks),
            queue=np.empty((2 * n_blocks * TILE * LANES, 2), np.int64),
            visited=np.zeros((n_tiles, n_cells), np.bool_),
            in_reach=np.zeros((n_tiles, n_cells + 1), np.uint8),  # cells are marked in twos
            aimed=np.empty((TILE, WORDS), np.int32),
            n_first_cells=n_first,
        )


def _as_tiles(sketches: Array) -> Array:
    return sketches.view(np.int32).reshape(len(sketches) // TILE, TILE, -1)


@kernel
def _scan(queries: Queries, references: References, scratch: Scratch, buffers: Buffers) -> None:
    (n_tiles, n_cells), work, blocks = scratch.visited.shape, scratch.work, references.blocks
    for tile in range(n_tiles):
        _scan_first_cells(queries, tile, references, scratch, buffers)
        _mark_balls_in_reach(queries, tile, references, scratch, buffers)
    for span in range(0, n_cells, SPAN):
        queued = ZERO
        for tile in range(n_tiles):
            count, visited, in_reach = ZERO, scratch.visited[tile], scratch.in_reach[tile]
            for cell in range(span, min(span + SPAN, n_cells)):
                mask = in_reach[np.uint64(cell)] * (not visited[np.uint64(cell)])
                count = _list_blocks(work, count, cell, mask)
            if count:
                _pass_within_thresholds(queries, tile, references, work, buffers)
                count = advance(queries.tiles[tile], blocks, work, count)
            if count:
                queued = _enqueue(queries, tile, references, scratch, count, queued)
            if 2 * queued > len(scratch.queue) or tile == n_tiles - 1:
                _confirm(queries, references.rows, scratch.queue, queued, buffers)
                queued = ZERO


@pasted
def _scan_first_cells(
    queries: Queries, tile: int, references: References, scratch: Scratch, buffers: Buffers
) -> None:
    """First the k with the best bounds, then whatever their threshold leaves."""
    work = scratch.work
    count = _choose_first_cells(queries.sketches[tile], references, scratch, scratch.visited[tile])
    pass_all(work)
    count = advance(queries.tiles[tile], references.blocks, work, count)
    pass_best(work, count, buffers.k)
    for turn in range(2):
        if turn == 1:
            _pass_within_thresholds(queries, tile, references, work, buffers)
        queued = _enqueue(queries, tile, references, scratch, count, ZERO)
        _confirm(queries, references.rows, scratch.queue, queued, buffers)
        for member in range(_members(queries, tile)):
            tighten(buffers, tile * TILE + member)


@pasted
def _choose_first_cells(
    tile: Array, references: References, scratch: Scratch, chosen: Array
) -> int:
    """Mark the cells nearest to any of the queries, and list their blocks. Returns how many."""
    work, count = scratch.work, ZERO
    n_centres = measure_centres(tile, references.centres, work)
    pass_best(work, n_centres, scratch.n_first_cells)
    for n in range(n_centres):
        mask = passing_any(work, n)
        while mask:
            cell = n * LANES + simd.lowest_bit(mask)
            mask &= mask - 1
            if cell < len(chosen) and count + BLOCKS_PER_CELL <= len(work.bounds):
                chosen[cell] = True
                count = _list_blocks(work, count, cell, ZERO + 255)
    return int(count)


@pasted
def _mark_balls_in_reach(
    queries: Queries, tile: int, references: References, scratch: Scratch, buffers: Buffers
) -> None:
    work, in_reach = scratch.work, scratch.in_reach[tile]
    for member in range(TILE):
        reach = _reach(references, buffers, tile * TILE + member)
        sketch = queries.sketches[tile, member]
        work.cutoffs[member] = aim_at_balls(sketch, reach, scratch.aimed[member])
    for n in range(advance_all(scratch.aimed, references.balls, work)):
        mask, cell = passing_any(work, n), np.uint64(2 * work.blocks[n])
        in_reach[cell], in_reach[cell + np.uint64(1)] = mask & 255, mask >> 8


@inline
def _members(queries: Queries, tile: int) -> int:
    return min(TILE, len(queries.rows) - tile * TILE)


@inline
def _list_blocks(work: Worklist, count: int, cell: int, mask: int) -> int:
    """Append the blocks of a cell whose bits are set. Returns the new length."""
    blocks = simd.add(simd.load(SET_BITS, mask * LANES), simd.broadcast(cell * BLOCKS_PER_CELL))
    simd.store(work.blocks, count, blocks)
    return int(count + simd.count_bits(mask))


@inline
def _reach(references: References, buffers: Buffers, i: int) -> float:
    """How far from query i's int16 sketch that of a neighbour can be."""
    threshold = buffers.thresholds[np.uint64(min(i, len(buffers.thresholds) - 1))]
    return references.scale * math.sqrt(threshold) + references.slack


@inline
def _pass_within_thresholds(
    queries: Queries, tile: int, references: References, work: Worklist, buffers: Buffers
) -> None:
    """Set the cutoffs that a bound is under if its reference is as near as the threshold."""
    for member in range(TILE):
        i = tile * TILE + member
        reach = _reach(references, buffers, i) / references.step + queries.slacks[i]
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
    queries: Queries, references: Array, queue: Array, queued: int, buffers: Buffers
) -> None:
    """Take exact distances. A row arrives from memory while the ones before it are measured."""
    for n in range(min(AHEAD, queued)):
        fetch(references, queue[n, 0])
    for n in range(queued):
        j, i, next_j = queue[n, 0], queue[n, 1], queue[np.uint64(min(n + AHEAD, queued - 1)), 0]
        if len(queries.terms.signed):
            found = squared_distance(queries.terms, i, references, j, next_j)
        else:
            fetch(references, next_j)
            found = distance(queries.rows, i, references, j, 2.0)
        push(buffers, i, found, j)
