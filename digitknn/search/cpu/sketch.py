"""Sketches: short int16 vectors whose distances bound the true ones from below.

A row is centred, turned onto its principal axes, scaled and rounded. What the axes miss is kept
as one more coordinate, its length. None of these steps but the rounding can increase a distance,
and `Sketcher.slack` covers the rounding. docs/search.md has the whole argument.

A sketch is stored in stages of 16 values: 14 coordinates, the length of all later coordinates
(the tail), and the previous stage's tail. A query stores that last one negated, so after any
stage the running dot product is (coordinates so far) + (product of the tails). By
Cauchy-Schwarz that is at least the whole dot product.
"""

import math

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.jit import inline, kernel
from digitknn._utils.simd import aligned_empty
from digitknn.search.cpu.distances import Array

STAGE = 16
COORDINATES = STAGE - 2
RADIUS = 30_000  # no sketch is longer, so values fit an int16 and sums an int32
MAX_AXES = 10 * COORDINATES - 1  # 8 and 14 stages were no faster
ROWS = 4  # that are projected together
SAMPLE_ROWS = 2048
PROBE_ROWS = 64
QUIET_SHARE = 0.002  # of the variance; the columns that hold so little are left out of the axes
COLUMN_MULTIPLE = 16  # an axis is then whole vectors, and starts on a line of the cache
# An exact distance costs several times what a reference does in a scan of whole sketches.
MAX_SURVIVORS = 1 / 8


class Sketcher:
    """Fitted to references. If their principal axes prune too little, it keeps every column."""

    def __init__(self, references: Tensor) -> None:
        shuffled = np.random.default_rng(0).permutation(len(references))
        sample = references[torch.from_numpy(shuffled[:SAMPLE_ROWS])].double()
        origin = sample[:255].median(dim=0).values  # an outlier cannot move it
        sample -= origin
        reach = 2 * float(sample.norm(dim=1).quantile(0.99, interpolation="lower"))
        self.scale = RADIUS / reach if 1e-100 < reach < 1e100 else 1.0
        self.origin = origin.numpy()
        sample.mul_(self.scale).clamp_(-RADIUS, RADIUS)
        probes, rest = sample[:PROBE_ROWS], sample[min(PROBE_ROWS, len(sample) // 2) :]
        columns = _varying_columns(rest)
        axes = _principal_axes(rest[:, columns])
        self.columns = columns.numpy()
        self.prunes = _survivors(probes, rest, columns, axes) <= MAX_SURVIVORS
        self.axes = aligned_empty(axes.T.shape if self.prunes else (0, 0), np.float64)
        if self.prunes:
            self.axes[:] = axes.T.numpy()
        n_coordinates = axes.shape[1] + 1 if self.prunes else len(origin)
        self.n_stages = -(-n_coordinates // COORDINATES)
        self.width = self.n_stages * STAGE
        # Each of two sketches is off by at most 1/2 a coordinate. The 1 is for float64's errors.
        self.slack = math.sqrt(n_coordinates) + 1

    def allocate(self, count: int) -> tuple[Array, Array]:
        """Room for sketches and their squared lengths."""
        return np.zeros((count, self.width), np.int16), np.zeros(count, np.int64)

    def fill(self, rows: Array, sketches: Array, norms: Array, as_queries: bool) -> None:
        length = self.n_stages * COORDINATES
        room = rows.shape[1] if self.prunes else length
        values = aligned_empty((ROWS, room), np.float64)
        values[:] = 0
        scratch = values, np.zeros((ROWS, length)), np.empty(ROWS)
        frame = self.origin, self.scale, self.columns, self.axes
        _sketch(rows, frame, -1 if as_queries else 1, scratch, sketches, norms)


def _varying_columns(sample: Tensor) -> Tensor:
    """In order. A third of MNIST's pixels are nearly always blank, and need no multiplying."""
    variances, columns = sample.var(dim=0, correction=0).sort()
    n_varying = int((variances.cumsum(dim=0) >= QUIET_SHARE * variances.sum()).sum())
    return columns[-(n_varying + -n_varying % COLUMN_MULTIPLE) :].sort().values


def _principal_axes(sample: Tensor) -> Tensor:
    """Orthonormal columns, most variance first. Any such give a true bound, so rough ones do."""
    sample = sample - sample.mean(dim=0)
    width = sample.shape[1]
    axes = torch.from_numpy(np.random.default_rng(0).normal(size=(width, min(MAX_AXES, width))))
    for _ in range(2):
        axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
    projected = sample @ axes
    turned: Tensor = axes @ torch.linalg.eigh(projected.T @ projected).eigenvectors.flip(1)
    return turned


def _survivors(probes: Tensor, sample: Tensor, columns: Tensor, axes: Tensor) -> float:
    """The share of `sample` that the bound cannot tell from a probe's nearest row."""

    def shortened(rows: Tensor) -> Tensor:
        kept = rows[:, columns] @ axes
        missed = (rows.square().sum(dim=1) - kept.square().sum(dim=1)).clamp(min=0).sqrt()
        return torch.cat([kept, missed[:, None]], dim=1)

    nearest = torch.cdist(probes, sample).amin(dim=1, keepdim=True)
    return float((torch.cdist(shortened(probes), shortened(sample)) < nearest).double().mean())


@kernel
def _sketch(
    rows: Array,
    frame: tuple[Array, float, Array, Array],
    sign: int,
    scratch: tuple[Array, Array, Array],
    sketches: Array,
    norms: Array,
) -> None:
    origin, scale, columns, axes = frame
    values, points, squares = scratch
    for start in range(0, len(rows), ROWS):
        count = min(ROWS, len(rows) - start)
        for n in range(count):
            squared_length = 0.0
            for column in range(rows.shape[1]):
                value = min(max((rows[start + n, column] - origin[column]) * scale, -1e100), 1e100)
                values[n, column] = value
                squared_length += value * value
            squares[n] = squared_length
            for place in range(axes.shape[1]):
                values[n, place] = values[n, np.uint64(columns[place])]
        _project(values, axes, points)
        for n in range(count):
            point = values[n]
            if len(axes):
                point, missed = points[n], squares[n]
                for axis in range(len(axes)):
                    missed -= point[axis] * point[axis]
                point[len(axes)] = math.sqrt(max(missed, 0.0))
            shrink = RADIUS / max(math.sqrt(squares[n]), RADIUS)
            norms[start + n] = _round_into_stages(point, shrink, sign, sketches, start + n)


@inline
def _project(values: Array, axes: Array, points: Array) -> None:
    """points = values @ axes.T, for four rows and two axes at a time, so that loads are shared."""
    for first in range(0, len(axes), 2):
        second = min(first + 1, len(axes) - 1)
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
        for j in range(axes.shape[1]):
            a, b = axes[first, j], axes[second, j]
            v0, v1, v2, v3 = values[0, j], values[1, j], values[2, j], values[3, j]
            a0, a1, a2, a3 = a0 + a * v0, a1 + a * v1, a2 + a * v2, a3 + a * v3
            b0, b1, b2, b3 = b0 + b * v0, b1 + b * v1, b2 + b * v2, b3 + b * v3
        points[0, first], points[1, first], points[2, first], points[3, first] = a0, a1, a2, a3
        points[0, second], points[1, second], points[2, second], points[3, second] = b0, b1, b2, b3


@inline
def _round_into_stages(point: Array, shrink: float, sign: int, sketches: Array, i: int) -> int:
    """Write row i, last stage first, and return its squared length."""
    squared_tail = 0
    for stage in range(len(point) // COORDINATES - 1, -1, -1):
        start = stage * STAGE
        tail = math.ceil(math.sqrt(squared_tail))
        sketches[i, start + COORDINATES] = tail
        if start + STAGE < sketches.shape[1]:
            sketches[i, start + 2 * STAGE - 1] = sign * tail
        for n in range(COORDINATES):
            whole = math.floor(point[stage * COORDINATES + n] * shrink + 0.5)
            sketches[i, start + n] = whole
            squared_tail += whole * whole
    return squared_tail
