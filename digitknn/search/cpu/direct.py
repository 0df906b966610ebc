"""The direct scan: every query against every reference. It needs no set-up."""

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import kernel
from digitknn._utils.threads import check_for_interrupt, in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu.distances import VECTORISED_POWERS, Array, distance, power
from digitknn.search.cpu.selection import Buffers, empty_buffers, k_nearest, push

CACHED_BYTES = 16 << 10  # of references, while a group of queries passes over them
GROUP_BYTES = 128 << 10
NARROW = 24  # columns; shorter rows are too short to vectorise along
NARROW_STEP = 512  # references
VALUES_PER_THREAD = 1 << 19  # less work than this does not repay waking a thread
# Ctrl-C has to wait for a kernel, so one call stays near a tenth of a second.
VALUES_PER_CALL = 1 << 27
POW_COST = 32  # times that of a vectorised power
# The scans with bounds take one call for a group of queries.
GROUP = 512  # queries that pass over a span of references while it is in the cache
BYTES_PER_CALL = 1 << 34  # of references that a group may have to read
NEIGHBORS_PER_CALL = 256_000


class DirectScan:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references.numpy(), float(p)
        is_narrow = references.shape[1] < NARROW and references.is_floating_point()
        self.columns = self.references.T.copy() if is_narrow else None

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows, n = queries.numpy(), len(self.references)
        distances, indices = empty_result(rows, k)
        cost = 1 if self.p in VECTORISED_POWERS else POW_COST

        def scan(part: slice) -> None:
            group = rows[part]
            buffers = empty_buffers(len(group), k)
            step = VALUES_PER_CALL // (cost * group.size) + 1
            for start in range(0, n, step):
                check_for_interrupt()
                span = start, min(start + step, n)
                if self.columns is None:
                    _scan(group, self.references, span, self.p, buffers)
                else:
                    _scan_narrow(group, self.columns, span, self.p, np.empty(NARROW_STEP), buffers)
            distances[part], indices[part] = k_nearest(buffers)

        unit = -(-VALUES_PER_THREAD // (cost * self.references.size))
        in_parallel(scan, len(rows), GROUP_BYTES // max(rows[0].nbytes, k), unit)
        return Neighbors(torch.from_numpy(distances), torch.from_numpy(indices))


def queries_per_call(references: Array, k: int) -> int:
    return min(GROUP, BYTES_PER_CALL // references.nbytes, NEIGHBORS_PER_CALL // k)


def empty_result(queries: Array, k: int) -> tuple[Array, Array]:
    shape, is_bytes = (len(queries), k), queries.dtype == np.uint8
    return np.empty(shape, np.int64 if is_bytes else np.float64), np.empty(shape, np.int64)


@kernel
def _scan(
    queries: Array, references: Array, span: tuple[int, int], p: float, buffers: Buffers
) -> None:
    n_cached = CACHED_BYTES // (references.shape[1] * references.itemsize) + 1
    for start in range(span[0], span[1], n_cached):
        for i in range(len(queries)):
            for j in range(start, min(start + n_cached, span[1])):
                found = distance(queries, i, references, j, p)
                if found <= buffers.thresholds[i]:
                    push(buffers, i, found, j)


@kernel
def _scan_narrow(
    queries: Array, columns: Array, span: tuple[int, int], p: float, sums: Array, buffers: Buffers
) -> None:
    """Vectorised across references. `columns` is the references, transposed."""
    for start in range(span[0], span[1], NARROW_STEP):
        count = min(NARROW_STEP, span[1] - start)
        for i in range(len(queries)):
            for n in range(count):
                sums[n] = 0
            for column in range(len(columns)):
                value = queries[i, column]
                for n in range(count):
                    sums[n] += power(abs(value - columns[column, np.uint64(start + n)]), p)
            threshold = buffers.thresholds[i]
            for n in range(count):
                if sums[n] <= threshold:
                    push(buffers, i, sums[n], start + n)
                    threshold = buffers.thresholds[i]
