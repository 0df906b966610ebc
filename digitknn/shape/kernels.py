"""Pooling and matching as compiled loops, for many images on a CPU.

The torch versions pass over memory once for each operation. These keep an image in the cache, and
multiply two int16 values in each lane of a vector.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn._utils import simd
from digitknn._utils.constants import SIDE
from digitknn._utils.jit import exact_kernel, inline, kernel
from digitknn._utils.simd import LANES, aligned_empty
from digitknn._utils.threads import in_parallel
from digitknn.shape import matching, pooling
from digitknn.shape.matching import MARGIN, OUTER, PATCHES, REACH, SHIFTS, STRIDE, Matches
from digitknn.shape.pooling import DIRECTIONS, GRID, N_FEATURES

Array = np.ndarray
CPU = torch.device("cpu")
PAIRS = SIDE // 2  # of rows
SQUARES = PATCHES + 1  # a side; a patch is 2×2 squares, each as wide as the stride
POOLED_PER_THREAD = 256  # images; fewer do not repay waking a thread
MATCHED_PER_CALL = 32  # images, each with its candidates


def pool(codes: Tensor) -> Tensor:
    """Like `pooling.pool`."""
    own, pooled = codes.numpy(), np.empty((len(codes), N_FEATURES), np.int32)

    def work(part: slice) -> None:
        room = aligned_empty((3, GRID * SIDE * LANES), np.int32)
        _pool(own[part], *_pooling_tables(), *room, pooled[part])

    in_parallel(work, len(codes), largest=2 * POOLED_PER_THREAD, unit=POOLED_PER_THREAD)
    return torch.from_numpy(pooled)


@functools.cache
def _pooling_tables() -> tuple[Array, Array, Array]:
    """A vector of strengths for each gradient. The weights, alone and as int16 pairs."""
    directions, weights = pooling.tables(CPU)
    strengths = aligned_empty(directions.shape, np.int32)
    strengths[:] = directions.numpy()
    return strengths, weights.int().numpy(), weights.short().view(torch.int32).numpy()


@kernel
def _pool(
    codes: Array,
    strengths: Array,
    weights: Array,
    paired_weights: Array,
    column: Array,
    rows: Array,
    features: Array,
    pooled: Array,
) -> None:
    """A lane is a direction."""
    for i in range(len(codes)):
        for x in range(SIDE):
            for pair in range(PAIRS):
                upper = simd.load(strengths, codes[i, 2 * pair, x] * LANES)
                lower = simd.load(strengths, codes[i, 2 * pair + 1, x] * LANES)
                simd.store(column, pair * LANES, simd.add(upper, simd.shift_left(lower, 16)))
            for down in range(GRID):
                sums = simd.zeros()
                for pair in range(PAIRS):
                    weight = simd.broadcast(paired_weights[down, pair])
                    sums = simd.multiply_add(sums, simd.load(column, pair * LANES), weight)
                simd.store(rows, (down * SIDE + x) * LANES, sums)
        for place in range(GRID * GRID):
            sums, down, across = simd.zeros(), place // GRID, np.uint64(place % GRID)
            for x in range(SIDE):
                row = simd.load(rows, (down * SIDE + x) * LANES)
                sums = simd.add(sums, simd.multiply(row, simd.broadcast(weights[across, x])))
            simd.store(features, place * DIRECTIONS, sums)  # the next place covers the spare lanes
        for start in range(0, N_FEATURES, LANES):
            simd.store(pooled, i * N_FEATURES + start, simd.load(features, start))


class Room(NamedTuple):
    """A lane is an image. Gradients are int16 pairs."""

    first: Array  # (OUTER, OUTER) the first image's gradients
    maps: Array  # (OUTER, OUTER, LANES)
    by_square: Array  # (2, SQUARES, SQUARES, LANES) a·b and |b|², at one shift
    by_patch: Array  # (2, PATCHES * PATCHES * LANES) likewise
    ratios: Array  # float32 (PATCHES * PATCHES * LANES,)


def match(codes: Tensor) -> Matches:
    """Like `matching.match`."""
    own, (n, n_images) = codes.numpy(), codes.shape[:2]
    n_vectors = -(-n_images // LANES)
    costs = np.full((n, n_vectors, PATCHES * PATCHES * LANES), np.inf, np.float32)
    totals = np.empty((n, n_vectors * LANES))
    gradients = matching.softened_gradients(CPU).short().view(torch.int32)[:, 0].numpy()

    def work(part: slice) -> None:
        room = Room(
            first=np.zeros((OUTER, OUTER), np.int32),
            maps=aligned_empty((OUTER, OUTER, LANES), np.int32),
            by_square=aligned_empty((2, SQUARES, SQUARES, LANES), np.int32),
            by_patch=aligned_empty((2, costs.shape[2]), np.int32),
            ratios=np.empty(costs.shape[2], np.float32),
        )
        room.maps[:] = 0
        _match(own[part], gradients, room, costs[part], totals[part])

    in_parallel(work, n, largest=MATCHED_PER_CALL)
    by_image = torch.from_numpy(costs).unflatten(2, (-1, LANES)).transpose(1, 2).flatten(2)
    return Matches(by_image[:, :, :n_images], torch.from_numpy(totals)[:, :n_images])


@exact_kernel
def _match(codes: Array, gradients: Array, room: Room, costs: Array, totals: Array) -> None:
    products, squares, ratios = room.by_patch[0], room.by_patch[1], room.ratios
    for i in range(len(codes)):
        for vector in range(costs.shape[1]):
            _lay_out(codes[i], vector * LANES, gradients, room, totals[i])
            for lane in range(LANES):
                ratios[lane] = math.sqrt(4 * totals[i, vector * LANES + lane] / totals[i, 0])
            for start in range(LANES, len(ratios), LANES):
                simd.store(ratios, start, simd.load(ratios, 0))
            least = costs[i, vector]
            for shift in range(SHIFTS * SHIFTS):
                _sum_patches(room, shift // SHIFTS, shift % SHIFTS)
                for n in range(len(least)):
                    cost = np.float32(squares[n]) - np.float32(products[n]) * ratios[n]
                    least[n] = min(least[n], cost)


@inline
def _lay_out(codes: Array, start: int, gradients: Array, room: Room, totals: Array) -> None:
    """Look up the images from `start` on, one in each lane, and take their squared lengths."""
    for lane in range(min(LANES, len(codes) - start)):
        image = codes[start + lane]
        for y in range(SIDE):
            for x in range(SIDE):
                room.maps[y + MARGIN, x + MARGIN, lane] = gradients[np.uint64(image[y, x])]
    sums = simd.zeros()
    for y in range(OUTER):
        for x in range(OUTER):
            pixel = simd.load(room.maps, (y * OUTER + x) * LANES)
            sums = simd.multiply_add(sums, pixel, pixel)
            if start == 0:
                room.first[y, x] = room.maps[y, x, 0]
    simd.store(room.by_patch, 0, sums)
    for lane in range(LANES):
        totals[start + lane] = max(room.by_patch[0, lane], 1)


@inline
def _sum_patches(room: Room, down: int, across: int) -> None:
    """a·b and |b|² for each patch, where b is moved by this shift."""
    for row in range(SQUARES):
        for column in range(SQUARES):
            products = squares = simd.zeros()
            for pixel in range(STRIDE * STRIDE):
                y, x = row * STRIDE + pixel // STRIDE, column * STRIDE + pixel % STRIDE
                ours = simd.broadcast(room.first[np.uint64(y + REACH), np.uint64(x + REACH)])
                theirs = simd.load(room.maps, ((y + down) * OUTER + x + across) * LANES)
                products = simd.multiply_add(products, theirs, ours)
                squares = simd.multiply_add(squares, theirs, theirs)
            simd.store(room.by_square, (row * SQUARES + column) * LANES, products)
            simd.store(room.by_square, ((SQUARES + row) * SQUARES + column) * LANES, squares)
    for kind in range(2):
        for row in range(PATCHES):
            for column in range(PATCHES):
                corner, sums = (kind * SQUARES + row) * SQUARES + column, simd.zeros()
                for square in (0, 1, SQUARES, SQUARES + 1):
                    sums = simd.add(sums, simd.load(room.by_square, (corner + square) * LANES))
                simd.store(room.by_patch, ((kind * PATCHES + row) * PATCHES + column) * LANES, sums)


COMPILED: dict[Any, Callable[[Tensor], Any]] = {pooling.pool: pool, matching.match: match}
