"""The direct scan: every query against every reference. It needs no set-up."""

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import kernel
from digitknn._utils.threads import in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu.nearest import Array, distance, empty_heaps, heap_push, power, sort_heaps

CACHED_BYTES = 16 << 10  # of references, while a group of queries passes over them
GROUP_BYTES = 128 << 10
NARROW = 24  # columns; shorter rows are too short to vectorise along
NARROW_STEP = 512  # references
VALUES_PER_THREAD = 1 << 19  # less work than this does not repay waking a thread


class DirectScan:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references.numpy(), float(p)
        is_narrow = references.shape[1] < NARROW and references.is_floating_point()
        self.columns = self.references.T.copy() if is_narrow else None

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows = queries.numpy()
        distances, indices = empty_heaps(len(rows), k)

        def scan(group: slice) -> None:
            heaps = distances[group], indices[group]
            if self.columns is None:
                _scan(rows[group], self.references, self.p, *heaps)
            else:
                _scan_narrow(rows[group], self.columns, self.p, np.empty(NARROW_STEP), *heaps)

        unit = -(-VALUES_PER_THREAD // self.references.size)
        in_parallel(scan, len(rows), GROUP_BYTES // rows[0].nbytes, unit)
        return as_neighbors(distances, indices, rows)


def as_neighbors(distances: Array, indices: Array, queries: Array) -> Neighbors:
    if queries.dtype == np.uint8:
        distances = distances.astype(np.int64)
    return Neighbors(torch.from_numpy(distances), torch.from_numpy(indices))


@kernel
def _scan(queries: Array, references: Array, p: float, distances: Array, indices: Array) -> None:
    n_cached = CACHED_BYTES // (references.shape[1] * references.itemsize) + 1
    for start in range(0, len(references), n_cached):
        for i in range(len(queries)):
            for j in range(start, min(start + n_cached, len(references))):
                heap_push(distances, indices, i, distance(queries, i, references, j, p), j)
    sort_heaps(distances, indices)


@kernel
def _scan_narrow(
    queries: Array, columns: Array, p: float, sums: Array, distances: Array, indices: Array
) -> None:
    """Vectorised across references. `columns` is the references, transposed."""
    for start in range(0, columns.shape[1], NARROW_STEP):
        count = min(NARROW_STEP, columns.shape[1] - start)
        for i in range(len(queries)):
            for n in range(count):
                sums[n] = 0
            for column in range(len(columns)):
                value = queries[i, column]
                for n in range(count):
                    sums[n] += power(abs(value - columns[column, np.uint64(start + n)]), p)
            farthest = distances[i, 0]
            for n in range(count):
                if sums[n] <= farthest and heap_push(distances, indices, i, sums[n], start + n):
                    farthest = distances[i, 0]
    sort_heaps(distances, indices)
