"""The two steps that every CPU scan shares: one exact distance, and keeping the k nearest."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from digitknn._utils.jit import INLINE, inline
from digitknn.search.cpu import simd

Array = np.ndarray
BYTES_PER_VECTOR = 2 * simd.LANES
BYTES_PER_SUM = 1 << 15  # so many squared differences fit an int32


def distance(queries: Array, i: int, references: Array, j: int, p: float) -> float:
    """The sum of |queries[i] - references[j]|^p. Kernels get the version for their type."""
    raise TypeError("only kernels can call this")


@overload(distance, jit_options=INLINE, strict=False)
def _distance_for(queries: Any, *_: Any) -> Any:
    return _byte_distance if queries.dtype == types.uint8 else _real_distance


def _byte_distance(queries: Array, i: int, references: Array, j: int, p: float) -> float:
    width, total = queries.shape[1], 0
    if width < BYTES_PER_VECTOR:
        for column in range(width):
            gap = np.int32(queries[i, column]) - np.int32(references[j, column])
            total += int(gap * gap)
        return float(total)
    a, b = i * width, j * width
    for start in range(0, width, BYTES_PER_SUM):
        sums, column, last = (
            simd.zeros(),
            start,
            min(start + BYTES_PER_SUM, width) - BYTES_PER_VECTOR,
        )
        while column < last:
            gaps = simd.byte_differences(queries, a + column, references, b + column, 0)
            sums = simd.multiply_add(sums, gaps, gaps)
            column += BYTES_PER_VECTOR
        # The last vector ends with the row, and skips what the one before it has counted.
        gaps = simd.byte_differences(queries, a + last, references, b + last, column - last)
        total += simd.add_up(simd.multiply_add(sums, gaps, gaps))
    return float(total)


def _real_distance(queries: Array, i: int, references: Array, j: int, p: float) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        total += power(abs(queries[i, column] - references[j, column]), p)
    return total


@inline
def power(gap: float, p: float) -> float:
    """The compiler gives each case a loop of its own, and vectorises the first three."""
    if p == 2:
        return gap * gap
    if p == 1:
        return gap
    if p == 3:
        return gap * gap * gap
    return math.pow(gap, p)


# Row i of `distances` and `indices` is a heap of the k nearest so far, the farthest first.


def empty_heaps(n_queries: int, k: int) -> tuple[Array, Array]:
    return np.full((n_queries, k), np.inf), np.full((n_queries, k), np.iinfo(np.int64).max)


@inline
def is_nearer(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return distance < other_distance or (distance == other_distance and index < other_index)


@inline
def replace_farthest(
    distances: Array, indices: Array, i: int, size: int, distance: float, index: int
) -> None:
    hole, child = 0, 1
    while child < size:
        if child + 1 < size and is_nearer(
            distances[i, child], indices[i, child], distances[i, child + 1], indices[i, child + 1]
        ):
            child += 1
        if not is_nearer(distance, index, distances[i, child], indices[i, child]):
            break
        distances[i, hole], indices[i, hole] = distances[i, child], indices[i, child]
        hole, child = child, 2 * child + 1
    distances[i, hole], indices[i, hole] = distance, index


@inline
def heap_push(distances: Array, indices: Array, i: int, distance: float, index: int) -> bool:
    """Keep this reference if it is among query i's nearest so far, and say whether it is."""
    if not is_nearer(distance, index, distances[i, 0], indices[i, 0]):
        return False
    replace_farthest(distances, indices, i, distances.shape[1], distance, index)
    return True


@inline
def sort_heaps(distances: Array, indices: Array) -> None:
    for i in range(len(distances)):
        for last in range(distances.shape[1] - 1, 0, -1):
            distance, index = distances[i, last], indices[i, last]
            distances[i, last], indices[i, last] = distances[i, 0], indices[i, 0]
            replace_farthest(distances, indices, i, last, distance, index)
