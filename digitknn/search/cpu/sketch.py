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
from digitknn.search.cpu.distances import Array

STAGE = 16
COORDINATES = STAGE - 2
RADIUS = 30_000  # no sketch is longer, so values fit an int16 and sums an int32
MAX_WIDTH = 1 << 16  # rounding then lengthens a sketch by at most 128
MAX_AXES = 10 * COORDINATES - 1  # 8 and 12 stages were no faster on MNIST
SAMPLE_ROWS = 2048
PROBE_ROWS = 64
# An exact distance costs several times what a reference does in a scan of whole sketches.
MAX_SURVIVORS = 1 / 8


class Sketcher:
    """Fitted to references. If their principal axes prune too little, it keeps every column."""

    def __init__(self, references: Tensor) -> None:
        shuffled = np.random.default_rng(0).permutation(len(references))
        sample = references[torch.from_numpy(shuffled[:SAMPLE_ROWS])].double()
        # The median of a mostly blank pixel is blank, and `_project` skips values at the origin.
        origin = sample[:255].median(dim=0).values
        sample -= origin
        reach = 2 * float(sample.norm(dim=1).quantile(0.99, interpolation="lower"))
        self.scale = RADIUS / reach if 1e-100 < reach < 1e100 else 1.0
        self.origin = origin.numpy()
        sample.mul_(self.scale).clamp_(-RADIUS, RADIUS)
        probes, rest = sample[:PROBE_ROWS], sample[min(PROBE_ROWS, len(sample) // 2) :]
        axes = _principal_axes(rest)
        self.prunes = _survivors(probes, rest, axes) <= MAX_SURVIVORS
        self.axes = axes.contiguous().numpy() if self.prunes else np.empty((0, 0))
        n_coordinates = axes.shape[1] + 1 if self.prunes else len(origin)
        self.n_stages = -(-n_coordinates // COORDINATES)
        self.width = self.n_stages * STAGE
        # Each of two sketches is off by at most 1/2 a coordinate. The 1 is for float64's errors.
        self.slack = math.sqrt(n_coordinates) + 1

    def allocate(self, count: int) -> tuple[Array, Array]:
        """Room for sketches and their squared lengths."""
        return np.zeros((count, self.width), np.int16), np.zeros(count, np.int64)

    def fill(self, rows: Array, sketches: Array, norms: Array, as_queries: bool) -> None:
        room = rows.shape[1] + 4
        scratch = np.empty(room, np.uint64), np.empty(room), np.empty(self.n_stages * COORDINATES)
        frame = self.origin, self.scale, self.axes
        _sketch(rows, frame, -1 if as_queries else 1, scratch, sketches, norms)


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


def _survivors(probes: Tensor, sample: Tensor, axes: Tensor) -> float:
    """The share of `sample` that the bound cannot tell from a probe's nearest row."""

    def shortened(rows: Tensor) -> Tensor:
        kept = rows @ axes
        missed = (rows.square().sum(dim=1) - kept.square().sum(dim=1)).clamp(min=0).sqrt()
        return torch.cat([kept, missed[:, None]], dim=1)

    nearest = torch.cdist(probes, sample).amin(dim=1, keepdim=True)
    return float((torch.cdist(shortened(probes), shortened(sample)) < nearest).double().mean())


@kernel
def _sketch(
    rows: Array,
    frame: tuple[Array, float, Array],
    sign: int,
    scratch: tuple[Array, Array, Array],
    sketches: Array,
    norms: Array,
) -> None:
    origin, scale, axes = frame
    columns, values, point = scratch
    for i in range(len(rows)):
        count, squared_length = 0, 0.0
        for column in range(rows.shape[1]):
            value = min(max((rows[i, column] - origin[column]) * scale, -1e100), 1e100)
            columns[count], values[count] = column, value
            count += value != 0
            squared_length += value * value
        _project(columns, values, count, squared_length, axes, point)
        shrink = RADIUS / max(math.sqrt(squared_length), RADIUS)
        norms[i] = _round_into_stages(point, shrink, sign, sketches, i)


@inline
def _project(
    columns: Array, values: Array, count: int, squared_length: float, axes: Array, point: Array
) -> None:
    for axis in range(len(point)):
        point[axis] = 0
    n_axes = axes.shape[1]
    if n_axes == 0:
        for n in range(count):
            point[columns[n]] = values[n]
        return
    for n in range(count, count + 4):
        columns[n], values[n] = 0, 0
    for n in range(0, count, 4):  # four at a time, so that `point` is written a quarter as often
        a, b, c, d = columns[n], columns[n + 1], columns[n + 2], columns[n + 3]
        w, x, y, z = values[n], values[n + 1], values[n + 2], values[n + 3]
        for j in range(n_axes):
            point[j] += w * axes[a, j] + x * axes[b, j] + y * axes[c, j] + z * axes[d, j]
    for axis in range(n_axes):
        squared_length -= point[axis] * point[axis]
    point[n_axes] = math.sqrt(max(squared_length, 0.0))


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
