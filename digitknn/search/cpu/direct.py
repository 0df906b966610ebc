"""The direct scan: every query against every reference. It needs no set-up."""

import numpy as np
import torch
from torch import Tensor

from digitknn.search.contract import Neighbors
from digitknn.search.cpu.nearest import Array, distance, empty_heaps, offer, sort_heaps
from digitknn.search.cpu.runtime import in_parallel, kernel

CACHED_BYTES = 16 << 10  # of references, while a group of queries passes over them
GROUP_BYTES = 128 << 10
VALUES_PER_THREAD = 1 << 19  # less work than this does not repay waking a thread


class DirectScan:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references.numpy(), float(p)

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows = queries.numpy()
        distances, indices = empty_heaps(len(rows), k)

        def scan(group: slice) -> None:
            _scan(rows[group], self.references, self.p, distances[group], indices[group])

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
                offer(distances, indices, i, distance(queries, i, references, j, p), j)
    sort_heaps(distances, indices)
