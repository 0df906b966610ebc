"""Over-segmentation: cutting connected ink wherever two digits might meet.

A seam is the cheapest path from top to bottom, found by dynamic programming as in seam carving
(Avidan and Shamir, 2007). It pays for the ink that it crosses, and a little for each step aside.
"""

import numpy as np

from digitknn.preprocessing.rendering import HEIGHT

STEP_ASIDE = 0.06  # of a pixel of ink
DIAGONAL = 0.4  # more of a pixel's ink for a diagonal step, which is so much longer
MAX_COST = 3.2  # strokes that a seam may cross
MIN_PIECE = 0.22  # of a stroke as long as a digit is high


def cut(components: list[np.ndarray], pen: float) -> list[np.ndarray]:
    """For each pixel of some upright components, the number of its piece, from the left."""
    if not components:
        return []
    # All are cut at once: side by side with a wall between them, and with their middles level.
    reach = max(map(len, components)) // 2
    lefts = np.cumsum([1] + [ink.shape[1] + 1 for ink in components])
    windows = [
        np.s_[reach - len(ink) // 2 : reach + (len(ink) + 1) // 2, left : left + ink.shape[1]]
        for ink, left in zip(components, lefts, strict=False)
    ]
    canvas = np.zeros((2 * reach + 1, lefts[-1]), np.float32)
    canvas[:, lefts - 1] = canvas.size
    for window, ink in zip(windows, components, strict=True):
        canvas[window] = ink
    costs, seams = _cheapest_seams(canvas)
    return [
        _pieces(ink, costs[window[1]], seams[window] - window[1].start, pen)
        for window, ink in zip(windows, components, strict=True)
    ]


def _cheapest_seams(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the cheapest seam through its middle row: its cost, and its columns."""
    middle, width = len(ink) // 2, ink.shape[1]
    halves = np.hstack([ink[: middle + 1], ink[::-1][: middle + 1]])  # each ends in the middle
    totals, asides = halves.copy(), STEP_ASIDE + DIAGONAL * halves[:, 1:-1]
    for above, total, aside in zip(totals, totals[1:, 1:-1], asides[1:], strict=False):
        total += np.minimum(above[1:-1], np.minimum(above[:-2], above[2:]) + aside)
    straight, left, right = totals[:-1, 1:-1], totals[:-1, :-2], totals[:-1, 2:]
    sources = np.tile(np.arange(2 * width), (middle, 1))
    is_aside = np.minimum(left, right) + asides[1:] < straight
    sources[:, 1:-1] += is_aside * np.where(left <= right, -1, 1)
    paths = [np.arange(2 * width)]
    for source in sources[::-1]:
        paths.append(source[paths[-1]])
    columns = np.array(paths)
    seams = np.vstack([columns[::-1, :width], columns[1:, width:] - width])
    return totals[-1, :width] + totals[-1, width:] - ink[middle], seams


def _pieces(ink: np.ndarray, costs: np.ndarray, seams: np.ndarray, pen: float) -> np.ndarray:
    """Take the cheapest seams first, each if it parts enough ink from those that were taken."""
    rows = np.arange(len(ink))
    to_the_left = (ink.cumsum(axis=1) - ink)[rows[:, None], seams].sum(axis=0).tolist()
    least, taken = MIN_PIECE * pen * HEIGHT, [0.0, float(ink.sum())]
    starts, order = np.zeros(ink.shape, np.int32), costs.argsort(kind="stable")
    for x in order[costs[order] <= MAX_COST * pen].tolist():
        if min([abs(to_the_left[x] - other) for other in taken]) >= least:
            taken.append(to_the_left[x])
            starts[rows, seams[:, x]] += 1
    return starts.cumsum(axis=1, dtype=np.int32)
