"""Over-segmentation: cutting connected ink wherever two digits might meet.

A seam is the cheapest path from top to bottom, found by dynamic programming as in seam carving
(Avidan and Shamir, 2007). It pays for the ink that it crosses, and a little for each step aside.
"""

import numpy as np

from digitknn._utils.jit import kernel

STEP_ASIDE = 0.06  # of a pixel of ink
MAX_COST = 3.2  # strokes that a seam may cross
MIN_PIECE = 0.22  # of a stroke as long as a digit is high


def cut(ink: np.ndarray, pen: float, height: float) -> np.ndarray:
    """For each pixel of one upright component, the number of its piece, from the left.

    `height` is that of a digit.
    """
    rows, columns = ink.shape
    costs, steps = np.empty((2, rows, columns), np.float32), np.empty((2, rows, columns), np.int8)
    seams = np.empty((columns, rows), np.int64)
    _find_seams(ink, costs, steps, seams)
    middle = rows // 2
    totals = costs[0, middle] + costs[1, middle] - ink[middle]
    running = ink.cumsum(axis=1) - ink
    to_the_left = running[np.arange(rows), seams].sum(axis=1)
    least, whole = MIN_PIECE * pen * height, float(ink.sum())
    taken, chosen = [0.0, whole], []
    for x in totals.argsort(kind="stable").tolist():
        if totals[x] > MAX_COST * pen:
            break
        mass = to_the_left[x]
        if all(abs(mass - other) >= least for other in taken):
            taken.append(mass)
            chosen.append(x)
    starts = np.zeros((rows, columns), np.int32)
    for x in chosen:
        starts[np.arange(rows), seams[x]] += 1
    return starts.cumsum(axis=1, dtype=np.int32)


@kernel
def _find_seams(ink: np.ndarray, costs: np.ndarray, steps: np.ndarray, seams: np.ndarray) -> None:
    """For each column, the cheapest seam that passes the middle row there."""
    rows, columns = ink.shape
    middle = rows // 2
    for half in range(2):  # from the top down to the middle, then from the bottom up to it
        start, down = (0, 1) if half == 0 else (rows - 1, -1)
        for y in range(start, middle + down, down):
            for x in range(columns):
                best, step = np.float32(0), 0
                if y != start:
                    best = costs[half, y - down, x]
                    for aside in (-1, 1):
                        if 0 <= x + aside < columns:
                            # A diagonal step must not slip between two pixels of ink.
                            cost = costs[half, y - down, x + aside] + STEP_ASIDE + 0.4 * ink[y, x]
                            if cost < best:
                                best, step = cost, aside
                costs[half, y, x], steps[half, y, x] = best + ink[y, x], step
        for first in range(columns):
            x = first
            for y in range(middle, start - down, -down):
                seams[first, y] = x
                x += steps[half, y, x]
