"""Coarse sketches: a byte for each coordinate, for CPUs that multiply four bytes in a lane (VNNI).

A stage then holds 28 coordinates where it held 14, for as many instructions. They are turned so
that all vary alike, and rounded to the stage's own *step*. Later stages vary less, so their steps
are smaller, by powers of two. The eighth word of a stage holds the tails, as in `sketch.py`.

The instruction multiplies unsigned bytes by signed ones. So references are stored plus 128, which
takes 128 times the sum of a query's coordinates off its bounds. Its cutoffs make up for that.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from digitknn._utils import simd
from digitknn._utils.jit import inline, kernel
from digitknn._utils.simd import LANES
from digitknn._utils.threads import in_parallel
from digitknn.search.cpu.bounds import WORDS
from digitknn.search.cpu.distances import Array
from digitknn.search.cpu.sketch import COORDINATES, PROBE_ROWS, SAMPLE_ROWS, STAGE

BYTES = 2 * COORDINATES  # in a stage
LARGEST = 127
TURN_SCALE = 1 << 14  # the rotation is held in int16
# Within these two limits no sketch is longer than 15,300 finest steps, and no sum overflows.
MAX_STAGES, MAX_HALVINGS = 8, 3
CLIPPED = 0.002  # the share of coordinates beyond a byte; fewer would need coarser steps
# Of the distance to a nearest reference. More slack costs more exact distances than bytes save.
MAX_SLACK = 0.06


class Coarse(NamedTuple):
    words: Array  # int32 (n, stages * WORDS); a query's go on with what later stages take off
    norms: Array  # squared lengths, in finest steps; a query's include what all stages take off
    errors: Array  # how far rounding moved each, in finest steps


class Grid(NamedTuple):
    """How the stages of an int16 sketch, two at a time, become bytes."""

    turn: Array  # int32 (word of two stages, coordinate); it leaves out the tails
    gain: float  # the most by which `turn` lengthens anything
    origins: Array  # (stages, 2 * LANES), after the turn
    doublings: Array  # (stages,) a stage's step is the finest one, doubled so often
    finest: float  # in the units of the int16 sketch

    def coarsen(self, sketches: Array, as_queries: bool) -> Coarse:
        """Queries come negated, and stay so."""
        n, n_stages = len(sketches), len(self.doublings)
        words = np.empty((n, n_stages * (WORDS + as_queries)), np.int32)
        norms, errors, pairs = np.empty(n, np.int64), np.empty(n), sketches.view(np.int32)

        def fill(part: slice) -> None:
            own = Coarse(words[part], norms[part], errors[part])
            turned = np.empty(2 * LANES, np.int32)
            _coarsen(pairs[part], self, as_queries, turned, own.words.view(np.uint8), own)

        if as_queries:  # a group of them has its thread already
            fill(slice(None))
        else:
            in_parallel(fill, n, largest=4096, unit=512)
        return Coarse(words, norms, errors)


def fit_grid(sketches: Array) -> Grid | None:
    """None where bytes would save nothing, or are too coarse to tell neighbours apart."""
    n_stages = -(-sketches.shape[1] // (2 * STAGE))
    if sketches.shape[1] == STAGE or n_stages > MAX_STAGES or len(sketches) < 2:
        return None
    rng = np.random.default_rng(0)
    turn = np.zeros((2 * STAGE, 2 * LANES))
    rotation = np.linalg.qr(rng.normal(size=(BYTES, BYTES))).Q
    turn[np.arange(2 * STAGE) % STAGE < COORDINATES, :BYTES] = (TURN_SCALE * rotation).round()
    gain = float(np.linalg.norm(turn, ord=2))
    chosen = rng.permutation(len(sketches))[:SAMPLE_ROWS]
    sample = np.pad(sketches[chosen], ((0, 0), (0, -sketches.shape[1] % (2 * STAGE))))
    staged = torch.from_numpy(sample).double().view(len(chosen), n_stages, -1)
    turned = (staged @ torch.from_numpy(turn / gain)).numpy()
    origins = turned.mean(axis=0)
    spread = abs(turned - origins)[:, :, :BYTES]
    wanted = np.quantile(spread, 1 - CLIPPED, axis=(0, 2)).clip(min=1) / LARGEST
    wanted = np.maximum.accumulate(wanted[::-1])[::-1]  # no step is larger than the one before
    halvings = np.log2(wanted[0] / wanted).astype(np.int64).clip(max=MAX_HALVINGS)
    steps = wanted[0] / 2**halvings
    slack = 2 * math.sqrt(BYTES * (steps**2).sum() / 12)  # a rounding has a variance of 1/12
    if slack > MAX_SLACK * _near_distance(sketches, chosen[:PROBE_ROWS]):
        return None
    words = turn.T.astype(np.int16, order="C").view(np.int32).T.copy()
    return Grid(words, gain, origins, halvings[-1] - halvings, float(steps[-1]))


def _near_distance(sketches: Array, probes: Array) -> float:
    """Three quarters of the probes have no other sketch nearer than about this."""
    rows = torch.from_numpy(sketches)
    own = rows[torch.from_numpy(probes)].float()
    distances = torch.cat([torch.cdist(own, part.float()) for part in rows.split(4096)], dim=1)
    return float(distances.topk(2, largest=False).values[:, 1].float().quantile(0.25))


@kernel
def _coarsen(
    pairs: Array, grid: Grid, as_queries: bool, turned: Array, octets: Array, coarse: Coarse
) -> None:
    """`octets` is a view of `coarse.words`. A row is written last stage first, for its tails."""
    n_stages, sign, shift = len(grid.doublings), -1 if as_queries else 1, 0 if as_queries else 128
    for i in range(len(pairs)):
        squared_tail = squared_error = taken_off = 0.0
        for stage in range(n_stages - 1, -1, -1):
            if as_queries:
                coarse.words[i, n_stages * WORDS + stage] = taken_off
            _turn(pairs[i, 2 * WORDS * stage : 2 * WORDS * (stage + 1)], grid.turn, turned)
            size = float(1 << grid.doublings[stage])  # of this stage's step, in finest steps
            tail, out = math.sqrt(squared_tail), octets[i, 4 * WORDS * stage :]
            for n in range(len(turned)):  # the last four are zero, and give way to the tails
                value = turned[n] / grid.gain - sign * grid.origins[stage, n]
                value = min(max(value / (size * grid.finest), -LARGEST), LARGEST)
                whole = np.rint(value)
                out[n] = np.int32(whole) + shift
                squared_tail += (whole * size) ** 2
                squared_error += ((whole - value) * size) ** 2
                taken_off -= 128 * whole * size * size
            _write_tail(coarse.words[i], grid, stage, tail, sign)
        coarse.norms[i] = squared_tail + (2 * taken_off if as_queries else 0)
        coarse.errors[i] = math.sqrt(squared_error)


@inline
def _turn(pairs: Array, turn: Array, turned: Array) -> None:
    low = high = simd.zeros()
    for word in range(len(pairs)):
        pair = simd.broadcast(pairs[word])
        low = simd.multiply_add(low, simd.load(turn, 2 * word * LANES), pair)
        high = simd.multiply_add(high, simd.load(turn, (2 * word + 1) * LANES), pair)
    simd.store(turned, 0, low)
    simd.store(turned, LANES, high)


@inline
def _write_tail(words: Array, grid: Grid, stage: int, length: float, sign: int) -> None:
    """Into this stage's last word. The next stage's gets it too, to take its product back."""
    tail, last = math.ceil(length / (1 << grid.doublings[stage])), (stage + 1) * WORDS - 1
    words[last] = sign * tail & 0xFFFF
    if stage + 1 < len(grid.doublings):
        words[last + WORDS] |= tail << grid.doublings[stage] - grid.doublings[stage + 1] << 16
