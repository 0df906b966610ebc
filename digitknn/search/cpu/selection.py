"""Keeping each query's k nearest so far.

Candidates are appended to a buffer, and quickselect cuts it back to k when it is full. That costs
the same for each candidate whatever k is, which a heap does not. For a small k it is quicker
still to keep the buffer sorted.
"""

from typing import NamedTuple

import numpy as np

from digitknn._utils.jit import inline, kernel, subroutine
from digitknn.search.cpu.distances import Array

SORTED_K = 24  # up to this k, a buffer is kept sorted
SMALL_RANGE = 6  # insertion sort takes over from quicksort


class Buffers(NamedTuple):
    k: int
    distances: Array  # (n_queries, capacity)
    indices: Array  # (n_queries, capacity)
    sizes: Array  # (n_queries,)
    thresholds: Array  # (n_queries,) k references are known to be at most this far
    stack: Array  # for quicksort


def empty_buffers(n_queries: int, k: int) -> Buffers:
    shape = n_queries, k + 1 if k <= SORTED_K else k + k // 2 + 8
    return Buffers(
        k=k,
        distances=np.empty(shape),
        indices=np.empty(shape, np.int64),
        sizes=np.zeros(n_queries, np.int64),
        thresholds=np.full(n_queries, np.inf),
        stack=np.empty((64, 2), np.int64),
    )


def k_nearest(buffers: Buffers) -> tuple[Array, Array]:
    """Distances and indices, both (n_queries, k), in (distance, index) order."""
    if buffers.k > SORTED_K:
        _sort_all(buffers)
    return buffers.distances[:, : buffers.k], buffers.indices[:, : buffers.k]


@inline
def push(buffers: Buffers, i: int, distance: float, index: int) -> None:
    """Keep this reference if it may be among query i's nearest."""
    size = buffers.sizes[i]
    if buffers.k <= SORTED_K:
        if distance <= buffers.thresholds[i]:
            _insert(buffers.distances[i], buffers.indices[i], np.int64(0), size, distance, index)
            buffers.sizes[i] = min(size + 1, buffers.k)
            if size + 1 >= buffers.k:
                buffers.thresholds[i] = buffers.distances[i, buffers.k - 1]
        return
    buffers.distances[i, size], buffers.indices[i, size] = distance, index
    buffers.sizes[i] = size + (distance <= buffers.thresholds[i])
    if buffers.sizes[i] == buffers.distances.shape[1]:
        tighten(buffers, i)


@inline
def tighten(buffers: Buffers, i: int) -> None:
    """Drop all but query i's k nearest, and lower its threshold to the last of them."""
    if buffers.sizes[i] >= buffers.k > SORTED_K:
        _partial_sort(buffers, i, buffers.k - 1)
        buffers.sizes[i] = buffers.k
        buffers.thresholds[i] = buffers.distances[i, buffers.k - 1]


@kernel
def _sort_all(buffers: Buffers) -> None:
    for i in range(len(buffers.sizes)):
        _partial_sort(buffers, i, np.int64(0))


@subroutine
def _partial_sort(buffers: Buffers, i: int, first: int) -> None:
    """Quicksort of row i, but only as far as it takes to put places `first` to k - 1 right."""
    distances, indices, stack = buffers.distances[i], buffers.indices[i], buffers.stack
    stack[0, 0], stack[0, 1], depth = 0, buffers.sizes[i], 1
    while depth:
        depth -= 1
        low, high = stack[depth, 0], stack[depth, 1]
        if high <= first or low >= buffers.k:
            continue
        if high - low <= SMALL_RANGE:
            _insertion_sort(distances, indices, low, high)
            continue
        middle = _partition(distances, indices, low, high)
        left_is_longer = int(middle - low > high - middle)  # it waits, so the stack stays short
        left, right = depth + 1 - left_is_longer, depth + left_is_longer
        stack[left, 0], stack[left, 1] = low, middle
        stack[right, 0], stack[right, 1] = middle + 1, high
        depth += 2


@inline
def _is_nearer(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (index < other_index))


@inline
def _partition(distances: Array, indices: Array, low: int, high: int) -> int:
    """Lomuto's scheme, with no branch to mispredict. Returns the pivot's place."""
    last, chosen = high - 1, (low + high) // 2
    pivot, pivot_index = distances[chosen], indices[chosen]
    distances[chosen], indices[chosen] = distances[last], indices[last]
    end = np.uint64(low)  # unsigned, so Numba does not check for indices from the end
    for n in range(np.uint64(low), np.uint64(last)):
        distance, index = distances[n], indices[n]
        distances[n], indices[n] = distances[end], indices[end]
        distances[end], indices[end] = distance, index
        end += np.uint64(_is_nearer(distance, index, pivot, pivot_index))
    distances[last], indices[last] = distances[end], indices[end]
    distances[end], indices[end] = pivot, pivot_index
    return int(np.int64(end))


@inline
def _insertion_sort(distances: Array, indices: Array, low: int, high: int) -> None:
    for n in range(low + 1, high):
        _insert(distances, indices, low, n, distances[n], indices[n])


@inline
def _insert(
    distances: Array, indices: Array, low: int, hole: int, distance: float, index: int
) -> None:
    """Into the sorted places from `low` up to `hole`, which is free."""
    while hole > low and _is_nearer(distance, index, distances[hole - 1], indices[hole - 1]):
        distances[hole], indices[hole] = distances[hole - 1], indices[hole - 1]
        hole -= 1
    distances[hole], indices[hole] = distance, index
