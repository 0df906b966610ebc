"""Lower bounds from sketches, for four queries and sixteen references at a time.

For sketches q and r, |q - r|² = |q|² + 2 (|r|²/2 - q·r). A *bound* here is |r|²/2 - q·r as far as
the stages so far can tell it. It only grows, and a pair is dropped once it reaches the query's
*cutoff*. Live blocks stay in a list, so no branch depends on the data.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from digitknn._utils.jit import inline, subroutine
from digitknn.search.cpu import simd
from digitknn.search.cpu.distances import Array, aligned_empty
from digitknn.search.cpu.simd import LANES
from digitknn.search.cpu.sketch import STAGE

TILE = 4  # queries; with 2, fetching the references took longer than multiplying them
PAIRS = STAGE // 2  # a lane holds two int16 values
# Every bound lies strictly between these.
PASS_NONE, PASS_ALL = -500_000_000, 1_400_000_000


class Blocks(NamedTuple):
    """Sketches in blocks of 16. One load brings the same two values of all of a block."""

    stages: Array  # int32 (stage, block, pair, lane)
    half_norms: Array  # int32 (block * LANES + lane,)


class Worklist(NamedTuple):
    blocks: Array  # (n,) the live ones come first
    bounds: Array  # int32 (n, TILE, LANES)
    cutoffs: Array  # int32 (TILE,)


def as_blocks(sketches: Array, norms: Array, order: Array) -> Blocks:
    """`order` says which sketch goes in each lane."""
    pairs = torch.from_numpy(sketches).view(torch.int32).unflatten(1, (-1, PAIRS))
    stages = torch.from_numpy(
        aligned_empty((pairs.shape[1], len(order) // LANES, PAIRS, LANES), np.int32)
    )
    for stage in range(len(stages)):
        stages[stage] = (
            pairs[:, stage].index_select(0, torch.from_numpy(order)).view(-1, LANES, PAIRS).mT
        )
    return Blocks(stages.numpy(), torch.from_numpy(norms[order] // 2).int().numpy())


def empty_worklist(n_blocks: int) -> Worklist:
    return Worklist(
        np.empty(n_blocks, np.uint32),
        aligned_empty((n_blocks, TILE, LANES), np.int32),
        np.empty(TILE, np.int32),
    )


@subroutine
def advance(tile: Array, references: Blocks, work: Worklist, count: int) -> int:
    """Take the first `count` blocks of the worklist through all stages.

    `tile` is four negated sketches, as int32 pairs. Returns how many blocks stay alive.
    """
    a_cutoff, b_cutoff = simd.broadcast(work.cutoffs[0]), simd.broadcast(work.cutoffs[1])
    c_cutoff, d_cutoff = simd.broadcast(work.cutoffs[2]), simd.broadcast(work.cutoffs[3])
    for stage in range(len(references.stages)):
        if count == 0:
            break
        a_pairs = simd.broadcast_eight(tile[0], stage * PAIRS)
        b_pairs = simd.broadcast_eight(tile[1], stage * PAIRS)
        c_pairs = simd.broadcast_eight(tile[2], stage * PAIRS)
        d_pairs = simd.broadcast_eight(tile[3], stage * PAIRS)
        values, alive = references.stages[stage], 0
        for n in range(count):
            block = np.int64(work.blocks[np.uint64(n)])
            if stage == 0:
                a = b = c = d = simd.load(references.half_norms, block * LANES)
            else:
                a, b = _load(work, n, 0), _load(work, n, 1)
                c, d = _load(work, n, 2), _load(work, n, 3)
            for pair in range(PAIRS):
                theirs = simd.load(values, (block * PAIRS + pair) * LANES)
                a = simd.multiply_add(a, theirs, a_pairs[pair])
                b = simd.multiply_add(b, theirs, b_pairs[pair])
                c = simd.multiply_add(c, theirs, c_pairs[pair])
                d = simd.multiply_add(d, theirs, d_pairs[pair])
            work.blocks[np.uint64(alive)] = block
            for member, bounds in enumerate((a, b, c, d)):
                simd.store(work.bounds, (alive * TILE + member) * LANES, bounds)
            alive += simd.any_less((a, b, c, d), (a_cutoff, b_cutoff, c_cutoff, d_cutoff))
        count = alive
    return count


@inline
def _load(work: Worklist, n: int, member: int) -> Any:
    return simd.load(work.bounds, (n * TILE + member) * LANES)


@inline
def passing(work: Worklist, n: int, member: int) -> int:
    """A mask of the lanes of the n-th live block that are under one query's cutoff."""
    mask: int = simd.less(_load(work, n, member), simd.broadcast(work.cutoffs[member]))
    return mask


@inline
def pass_all(work: Worklist) -> None:
    for member in range(TILE):
        work.cutoffs[member] = PASS_ALL


@subroutine
def pass_best(work: Worklist, count: int, wanted: int) -> None:
    """By bisection, set each query's cutoff so that `wanted` of its bounds pass, or a few more."""
    for member in range(TILE):
        low, high = PASS_NONE, PASS_ALL
        while high - low > 1:
            middle, n_passing = (low + high) >> 1, 0
            cutoff = simd.broadcast(middle)
            for n in range(count):
                n_passing += simd.count_bits(simd.less(_load(work, n, member), cutoff))
            if n_passing < wanted:
                low = middle
            else:
                high = middle
                if n_passing <= wanted + wanted // 4:
                    break
        work.cutoffs[member] = high
