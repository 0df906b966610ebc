"""One exact distance, as every CPU scan takes it."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from digitknn._utils import simd
from digitknn._utils.jit import INLINE, inline
from digitknn._utils.simd import BYTES_PER_VECTOR

Array = np.ndarray
BYTES_PER_SUM = 1 << 15  # so many squared differences fit an int32
VECTORISED_POWERS = (1, 2, 3)


@inline
def fetch(references: Array, j: int) -> None:
    """Start bringing a row from memory. A vector is as long as a line of the cache."""
    width = references.shape[1]
    for column in range(0, width, BYTES_PER_VECTOR // references.itemsize):
        simd.prefetch(references, j * width + column)


def distance(queries: Array, i: int, references: Array, j: int, p: float) -> float:
    """The sum of |queries[i] - references[j]|^p. Kernels get the version for their type."""
    raise TypeError("only kernels can call this")


@overload(distance, jit_options=INLINE, strict=False)
def _distance_for(queries: Any, *_: Any) -> Any:
    return _byte_distance if queries.dtype == types.uint8 else _real_distance


def _byte_distance(queries: Array, i: int, references: Array, j: int, p: float) -> float:
    """For p=1 and p=2."""
    width, total = queries.shape[1], 0
    if width < BYTES_PER_VECTOR:
        for column in range(width):
            gap = abs(np.int32(queries[i, column]) - np.int32(references[j, column]))
            total += int(gap * gap if p == 2 else gap)
        return float(total)
    a, b = i * width, j * width
    for start in range(0, width, BYTES_PER_SUM):
        sums, column = simd.zeros(), start
        last = min(start + BYTES_PER_SUM, width) - BYTES_PER_VECTOR
        while column < last:
            ours, theirs = simd.load(queries, a + column), simd.load(references, b + column)
            sums = _add_powers(sums, ours, theirs, p)
            column += BYTES_PER_VECTOR
        # The last vector ends with the row, and skips what the one before it has counted.
        ours = simd.load(queries, a + last)
        theirs = simd.join_bytes(ours, simd.load(references, b + last), column - last)
        total += simd.add_up(_add_powers(sums, ours, theirs, p))
    return float(total)


@inline
def _add_powers(sums: Any, ours: Any, theirs: Any, p: float) -> Any:
    if p == 1:
        return simd.add(sums, simd.sum_gaps(ours, theirs))
    even, odd = simd.byte_gaps(ours, theirs)
    return simd.add(sums, simd.multiply_add(simd.multiply_add(simd.zeros(), even, even), odd, odd))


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
