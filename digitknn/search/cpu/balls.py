"""Ruling out a whole block at once, by a ball around its sixteen references.

Balls lie in the space of a sketch's first stage: 14 coordinates and the tail. A query with reach R
can skip a ball with centre c and radius ρ if |q - c| > R + ρ. Multiplied out, that is

    (|c|² - ρ²) / 2 - q·c - R ρ  >  (R² - |q|²) / 2,

a bound and a cutoff like any other, with ρ and R in the stage's spare place. So sixteen balls cost
as much as one block. All lengths are halved here, so that a radius fits an int16.
"""

import math

import numpy as np
import torch

from digitknn._utils.jit import inline
from digitknn._utils.simd import LANES
from digitknn.search.cpu.bounds import WORDS, Blocks, as_blocks
from digitknn.search.cpu.distances import Array
from digitknn.search.cpu.sketch import RADIUS, STAGE

SLACK = 3  # halving moves a query by at most √15 / 2, and tails were rounded up
MAX_REACH = RADIUS + 500  # no query is farther from any centre


def form_balls(sketches: Array, order: Array) -> Blocks:
    """One for each block of the references in `order`."""
    points = torch.from_numpy(sketches[order, :STAGE]).double().view(-1, LANES, STAGE) / 2
    centres = points.mean(dim=1).round()
    radii = (points - centres[:, None]).norm(dim=2).amax(dim=1).ceil()
    norms = centres.square().sum(dim=1) - radii.square()
    balls = torch.cat([centres[:, :-1], radii[:, None]], dim=1).short().numpy()
    lanes = np.pad(np.arange(len(balls)), (0, -len(balls) % LANES), "edge")
    return as_blocks(balls.view(np.int32), norms.long().numpy(), lanes)


@inline
def aim_at_balls(sketch: Array, reach: float, words: Array) -> int:
    """Fill `words` from a query's negated sketch and its reach. Returns its cutoff."""
    halved_reach, norm = math.ceil(min(reach / 2 + SLACK, MAX_REACH)), 0
    for word in range(WORDS):
        low, high = np.int16(sketch[word]) >> 1, sketch[word] >> 17
        norm += int(low * low + high * high)
        words[word] = (high if word < WORDS - 1 else -halved_reach) << 16 | low & 0xFFFF
    return (halved_reach * halved_reach - norm) // 2 + 1
