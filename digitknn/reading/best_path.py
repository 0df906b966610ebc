"""The cheapest way to read all pieces of a line, and how sure each step of it is.

Runs of pieces are the edges of a lattice. Viterbi's algorithm finds the best path. Taking costs as
negative log odds, the forward-backward algorithm then weighs it against all other paths.
"""

import math
from typing import NamedTuple

import numpy as np

from digitknn.reading.costs import NOTHING


class Step(NamedTuple):
    run: int
    symbol: int  # a digit, or POINT, DASH, SLASH or NOTHING
    odds: np.ndarray  # (14,) the probability of each symbol at this place


def best_path(
    runs: np.ndarray, costs: np.ndarray, choices: np.ndarray, masses: np.ndarray
) -> list[Step]:
    """`choices` are the `costs` that the path may take. `masses` is the ink of each piece."""
    n, order = len(masses), runs[:, 0].argsort(kind="stable").tolist()
    edges, cheapest = runs.tolist(), choices.min(axis=1).tolist()
    totals, arrivals = [0.0] + [math.inf] * n, [0] * (n + 1)
    for run in order:
        start, stop = edges[run]
        if totals[start] + cheapest[run] < totals[stop]:
            totals[stop], arrivals[stop] = totals[start] + cheapest[run], run

    probabilities = _probabilities(runs, costs, order, n)
    # A piece has the symbols of all runs that hold it.
    changes = np.zeros((n + 1, NOTHING + 1))
    np.add.at(changes, runs[:, 0], probabilities)
    np.subtract.at(changes, runs[:, 1], probabilities)
    by_piece = changes.cumsum(axis=0)

    steps, stop = [], n
    while stop:
        run = arrivals[stop]
        start = edges[run][0]
        odds = masses[start:stop] @ by_piece[start:stop] / masses[start:stop].sum()
        steps.append(Step(run, int(choices[run].argmin()), odds))
        stop = start
    return steps[::-1]


def _probabilities(runs: np.ndarray, costs: np.ndarray, order: list[int], n: int) -> np.ndarray:
    """That the true path reads each run as each symbol."""
    edges, scores = runs.tolist(), np.logaddexp.reduce(-costs, axis=1).tolist()
    forward, backward = [0.0] + [-math.inf] * n, [-math.inf] * n + [0.0]
    for run in order:
        start, stop = edges[run]
        forward[stop] = _log_add(forward[stop], forward[start] + scores[run])
    for run in reversed(order):
        start, stop = edges[run]
        backward[start] = _log_add(backward[start], backward[stop] + scores[run])
    around = np.array(forward)[runs[:, 0]] + np.array(backward)[runs[:, 1]] - forward[n]
    return np.asarray(np.exp(around[:, None] - costs))


def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
