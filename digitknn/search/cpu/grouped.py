"""The Manhattan scan of bytes: exact distances only where sums over groups of columns allow them.

Within a group, |Σ q - Σ r| ≤ Σ |q - r|, and the two are close if its columns vary together. So the
Manhattan distance between the 64 sums of two rows is a lower bound on theirs. Each sum is rounded
to a byte, and one instruction then compares eight sums of eight references.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from digitknn._utils import simd
from digitknn._utils.jit import inline, kernel
from digitknn._utils.simd import aligned_empty
from digitknn._utils.threads import in_parallel
from digitknn.search.contract import Neighbors
from digitknn.search.cpu.direct import empty_result, queries_per_call
from digitknn.search.cpu.distances import Array, distance, fetch
from digitknn.search.cpu.selection import Buffers, empty_buffers, k_nearest, push

WORDS = 8  # of eight sums each, for a row
N_GROUPS = 8 * WORDS
BLOCK = 8  # references; a vector holds the same word of each
EVEN_LANES = 0x5555  # those that hold a block's bounds
# These change only the time.
SPAN = 64  # blocks that stay in the first cache while the queries pass over them
SAMPLE_ROWS = 1024
ROUNDS = 8  # of regrouping the columns
ROWS_PER_STEP = 512


class Sums(NamedTuple):
    rows: Array
    words: Array  # int64, (n, WORDS) for queries, and (block, WORDS, BLOCK) for references
    errors: Array  # (n,) how much rounding changed a row's sums, all told


class GroupedScan:
    def __init__(self, references: Tensor, p: float) -> None:
        sample = references[:: -(-len(references) // SAMPLE_ROWS)].double()
        members = _group_columns(sample)
        self.members = members.float()
        self.step = max(1, -(-int((sample @ members).max()) // 255))
        rows, words, errors = self._sums(references)
        filled = np.pad(words, ((0, -len(words) % BLOCK), (0, 0)))
        blocks = aligned_empty((len(filled) // BLOCK, WORDS, BLOCK), np.int64)
        blocks[:] = filled.reshape(-1, BLOCK, WORDS).mT
        self.references, self.largest_error = Sums(rows, blocks, errors), errors.max()

    def search(self, queries: Tensor, k: int) -> Neighbors:
        rows, words, errors = self._sums(queries)
        distances, indices = empty_result(rows, k)

        def scan(part: slice) -> None:
            own = Sums(rows[part], words[part], errors[part] + self.largest_error)
            buffers, queue = empty_buffers(len(own.rows), k), np.empty(SPAN * BLOCK, np.int64)
            _scan(own, self.references, self.step, queue, buffers)
            distances[part], indices[part] = k_nearest(buffers)

        in_parallel(scan, len(rows), queries_per_call(self.references.rows, k))
        return Neighbors(torch.from_numpy(distances), torch.from_numpy(indices))

    def _sums(self, rows: Tensor) -> Sums:
        """Sums are cut off at what a byte can stand for. That brings no two rows farther apart."""
        sums = self.members.new_empty(len(rows), N_GROUPS)
        for part, out in zip(rows.split(ROWS_PER_STEP), sums.split(ROWS_PER_STEP), strict=True):
            torch.mm(part.float(), self.members, out=out)  # exact; `out=` escapes autocast
        cut = sums.numpy().astype(np.int32).clip(max=255 * self.step)
        rounded = (cut + self.step // 2) // self.step
        errors = abs(rounded * self.step - cut).sum(axis=1)
        return Sums(rows.numpy(), rounded.astype(np.uint8).view(np.int64), errors)


def _group_columns(sample: Tensor) -> Tensor:
    """(width, N_GROUPS), 1 where a column is in a group. Any groups give a true bound.

    They start as runs of columns with equal shares of the spread. Then each column joins the group
    with whose sum it correlates most, again and again: spherical k-means (Dhillon and Modha, 2001).
    """
    sample = sample - sample.mean(dim=0)
    spread = (sample.norm(dim=0) + 1).cumsum(dim=0)
    groups = (spread * N_GROUPS / (spread[-1] + 1)).long()
    for _ in range(ROUNDS):
        sums = sample @ one_hot(groups, N_GROUPS).double()
        groups = (sample.T @ normalize(sums, dim=0)).argmax(dim=1)
    return one_hot(groups, N_GROUPS).double()


@kernel
def _scan(queries: Sums, references: Sums, step: int, queue: Array, buffers: Buffers) -> None:
    """The queries' errors include the largest of any reference."""
    for span in range(0, len(references.words), SPAN):
        for i in range(len(queries.rows)):
            reach = min((buffers.thresholds[i] + queries.errors[i]) / step, 255 * N_GROUPS)
            for n in range(_enqueue(queries.words[i], references, span, int(reach), queue)):
                found = distance(queries.rows, i, references.rows, queue[n], 1.0)
                push(buffers, i, found, queue[n])


@inline
def _enqueue(query: Array, references: Sums, span: int, reach: int, queue: Array) -> int:
    """List the references of a span whose bound is within reach. Returns how many."""
    ours, cutoff, queued = simd.broadcast_eight(query, 0), simd.broadcast(reach + 1), 0
    for block in range(span, min(span + SPAN, len(references.words))):
        bounds = simd.zeros()
        for word in range(WORDS):
            theirs = simd.load(references.words, (block * WORDS + word) * BLOCK)
            bounds = simd.add(bounds, simd.sum_gaps(theirs, ours[word]))
        mask = simd.less(bounds, cutoff) & EVEN_LANES
        while mask:
            j = block * BLOCK + (simd.lowest_bit(mask) >> 1)
            mask &= mask - 1
            fetch(references.rows, j)
            queue[np.uint64(queued)] = j
            queued += j < len(references.rows)
    return queued
