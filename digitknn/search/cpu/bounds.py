"""Lower bounds from sketches, for four queries and sixteen references at a time.

For sketches q and r, |q - r|² = |q|² + 2 (|r|²/2 - q·r). A *bound* here is |r|²/2 - q·r as far as
the stages so far can tell it. It only grows, and a pair is dropped once it reaches the query's
*cutoff*. Live blocks stay in a list, so no branch depends on the data.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from digitknn._utils import simd
from digitknn._utils.jit import inline, pasted, subroutine
from digitknn._utils.simd import LANES, aligned_empty
from digitknn.search.cpu.distances import Array
from digitknn.search.cpu.sketch import STAGE

TILE = 4  # queries; with 2, fetching the references took longer than multiplying them
A, B, C, D = np.arange(TILE)  # given plain numbers, Numba compiles a function once for each
WORDS = STAGE // 2  # int32 values in a stage; each holds two int16 values, or four bytes
PASS_ALL = 1_400_000_000  # a cutoff above every bound


class Blocks(NamedTuple):
    """Sketches in blocks of 16. One load brings the same word of all of a block."""

    stages: Array  # int32 (stage, block, word, lane)
    half_norms: Array  # int32 (block * LANES + lane,)
    doublings: Array  # (stage,) of a coarse sketch's steps; empty for int16 sketches


class Worklist(NamedTuple):
    blocks: Array  # the live ones come first; a whole vector may be stored after them
    bounds: Array  # int32 (n, TILE, LANES)
    cutoffs: Array  # int32 (TILE,)


def as_blocks(words: Array, norms: Array, order: Array, doublings: Array | None = None) -> Blocks:
    """`words` are sketches as int32 values, and `order` says which goes in each lane."""
    by_stage = torch.from_numpy(words).unflatten(1, (-1, WORDS))
    shape = by_stage.shape[1], len(order) // LANES, WORDS, LANES
    stages = torch.from_numpy(aligned_empty(shape, np.int32))
    for stage in range(len(stages)):
        ordered = by_stage[:, stage].index_select(0, torch.from_numpy(order))
        stages[stage] = ordered.view(-1, LANES, WORDS).mT
    half_norms = aligned_empty(order.shape, np.int32)
    half_norms[:] = norms[order] // (2 if doublings is None else 2 * 4 ** doublings[0])
    return Blocks(stages.numpy(), half_norms, np.empty(0, int) if doublings is None else doublings)


def empty_worklist(n_blocks: int) -> Worklist:
    return Worklist(
        np.empty(n_blocks + LANES, np.uint32),
        aligned_empty((n_blocks, TILE, LANES), np.int32),
        np.empty(TILE, np.int32),
    )


@subroutine
def advance(tile: Array, references: Blocks, work: Worklist, count: int) -> int:
    """Take the first `count` blocks of the worklist through all stages.

    `tile` is four negated sketches, as words. Returns how many blocks stay alive.
    """
    for stage in range(len(references.stages)):
        if count == 0:
            break
        if len(references.doublings):
            count = _coarse_stage(tile, references, work, count, stage)
        else:
            count = _int16_stage(tile, references, work, count, stage)
    return count


@pasted
def advance_all(tile: Array, references: Blocks, work: Worklist) -> int:
    count = references.stages.shape[1]
    for block in range(count):
        work.blocks[block] = block
    return int(advance(tile, references, work, count))


def _stage_loop(is_coarse: bool) -> Any:
    """Compiled once for each kind of sketch, so that the innermost loops unroll."""
    n_byte_words = WORDS - 1 if is_coarse else 0

    @inline
    def one_stage(tile: Array, references: Blocks, work: Worklist, count: int, stage: int) -> int:
        values, alive = references.stages[stage], 0
        cutoffs = (
            _cutoff(tile, references, work, stage, A),
            _cutoff(tile, references, work, stage, B),
            _cutoff(tile, references, work, stage, C),
            _cutoff(tile, references, work, stage, D),
        )
        a_words = simd.broadcast_eight(tile[0], stage * WORDS)
        b_words = simd.broadcast_eight(tile[1], stage * WORDS)
        c_words = simd.broadcast_eight(tile[2], stage * WORDS)
        d_words = simd.broadcast_eight(tile[3], stage * WORDS)
        finer = 0  # a bound counts in squares of its stage's step
        if is_coarse and stage > 0:
            finer = 2 * (references.doublings[stage - 1] - references.doublings[stage])
        for n in range(count):
            block = np.int64(work.blocks[np.uint64(n)])
            if stage == 0:
                a = b = c = d = simd.load(references.half_norms, block * LANES)
            else:
                a, b, c, d = (
                    _load(work, n, A),
                    _load(work, n, B),
                    _load(work, n, C),
                    _load(work, n, D),
                )
                if is_coarse:
                    a, b = simd.shift_left(a, finer), simd.shift_left(b, finer)
                    c, d = simd.shift_left(c, finer), simd.shift_left(d, finer)
            for word in range(n_byte_words):
                theirs = simd.load(values, (block * WORDS + word) * LANES)
                a = simd.multiply_add_bytes(a, theirs, a_words[word])
                b = simd.multiply_add_bytes(b, theirs, b_words[word])
                c = simd.multiply_add_bytes(c, theirs, c_words[word])
                d = simd.multiply_add_bytes(d, theirs, d_words[word])
            for word in range(n_byte_words, WORDS):
                theirs = simd.load(values, (block * WORDS + word) * LANES)
                a = simd.multiply_add(a, theirs, a_words[word])
                b = simd.multiply_add(b, theirs, b_words[word])
                c = simd.multiply_add(c, theirs, c_words[word])
                d = simd.multiply_add(d, theirs, d_words[word])
            work.blocks[np.uint64(alive)] = block
            for member, bounds in enumerate((a, b, c, d)):
                simd.store(work.bounds, (alive * TILE + member) * LANES, bounds)
            alive += simd.any_less((a, b, c, d), cutoffs)
        return alive

    return one_stage


_int16_stage, _coarse_stage = _stage_loop(is_coarse=False), _stage_loop(is_coarse=True)


@inline
def _cutoff(tile: Array, references: Blocks, work: Worklist, stage: int, member: int) -> Any:
    """A coarse stage has units of its own, and lacks what later stages take off."""
    cutoff, n_stages = np.int64(work.cutoffs[member]), len(references.doublings)
    if n_stages:
        cutoff += tile[member, np.uint64(n_stages * WORDS + stage)]
        cutoff = -(-cutoff >> 2 * references.doublings[np.uint64(stage)])  # rounded up
    return simd.broadcast(cutoff)


@inline
def _load(work: Worklist, n: int, member: int) -> Any:
    return simd.load(work.bounds, (n * TILE + member) * LANES)


@inline
def passing(work: Worklist, n: int, member: int) -> int:
    """A mask of the lanes of the n-th live block that are under one query's cutoff."""
    mask: int = simd.less(_load(work, n, member), simd.broadcast(work.cutoffs[member]))
    return mask


@inline
def passing_any(work: Worklist, n: int) -> int:
    mask = 0
    for member in range(TILE):
        mask |= passing(work, n, member)
    return mask


@inline
def pass_all(work: Worklist) -> None:
    for member in range(TILE):
        work.cutoffs[member] = PASS_ALL


@subroutine
def pass_best(work: Worklist, count: int, wanted: int) -> None:
    """By bisection, set each query's cutoff so that `wanted` of its bounds pass, or a few more."""
    for member in range(TILE):
        lows, highs = simd.broadcast(PASS_ALL), simd.broadcast(-PASS_ALL)
        for n in range(count):
            bounds = _load(work, n, member)
            lows, highs = simd.minimum(lows, bounds), simd.maximum(highs, bounds)
        low, high = simd.lowest(lows), simd.highest(highs) + 1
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
