"""Paths through a lattice: a graph whose edges go from one node to a later one.

Its edges are given as `starts` and `stops`, in order of their starts.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from digitknn.reading.costs import NOTHING, POINT

Path = list[tuple[int, int]]  # each step's edge and symbol


class Graph(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    edges: np.ndarray  # of the lattice, that each of these stands for
    symbols: np.ndarray


def forward_backward(
    starts: Sequence[int], stops: Sequence[int], costs: Sequence[float], n_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the log of the summed weights of all paths to it, and of all paths from it.

    A path's weight is exp(-cost). Training compiles this with Numba.
    """
    forward, backward = np.full(n_nodes, -np.inf), np.full(n_nodes, -np.inf)
    forward[0] = backward[-1] = 0
    for n in range(len(starts)):
        forward[stops[n]] = np.logaddexp(forward[stops[n]], forward[starts[n]] - costs[n])
    for n in range(len(starts) - 1, -1, -1):
        backward[starts[n]] = np.logaddexp(backward[starts[n]], backward[stops[n]] - costs[n])
    return forward, backward


def posteriors(runs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(edges, symbols): the probability that the true path reads each edge as each symbol."""
    order = runs[:, 0].argsort(kind="stable")
    starts, stops = runs[order].T.tolist()
    any_symbol = -np.logaddexp.reduce(-costs[order], axis=1)
    forward, backward = forward_backward(starts, stops, any_symbol.tolist(), max(stops) + 1)
    around = forward[runs[:, 0]] + backward[runs[:, 1]] - forward[-1]
    return np.asarray(np.exp(around[:, None] - costs))


def any_text(runs: np.ndarray, costs: np.ndarray) -> Graph:
    """One edge for each symbol that a run can be."""
    order = runs[:, 0].argsort(kind="stable")
    rows, symbols = np.nonzero(np.isfinite(costs[order]))
    edges = order[rows]
    return Graph(runs[edges, 0], runs[edges, 1], edges, symbols)


def spelling(
    runs: np.ndarray, costs: np.ndarray, text: Sequence[int], marks_are_free: bool
) -> Graph:
    """The paths that spell `text`, for forced alignment. A node is a place in the ink and in it."""
    free = any_text(runs, costs)
    is_silent = free.symbols >= (POINT if marks_are_free else NOTHING)
    steps = np.zeros((len(free.edges), len(text) + 1, 2), bool)  # by how far the text moves on
    steps[:, :, 0], steps[:, :-1, 1] = is_silent[:, None], free.symbols[:, None] == text
    rows, places, moves = np.nonzero(steps)
    starts = free.starts[rows] * (len(text) + 1) + places
    stops = free.stops[rows] * (len(text) + 1) + places + moves
    order = starts.argsort(kind="stable")
    return Graph(starts[order], stops[order], free.edges[rows[order]], free.symbols[rows[order]])


def cheapest_paths(graph: Graph, costs: np.ndarray, last: int) -> Iterator[tuple[float, Path]]:
    """All paths from node 0 to `last`, cheapest first.

    Viterbi's algorithm finds the cheapest way on from each node. Knowing that, A* never strays.
    """
    starts, stops, edges, symbols = (column.tolist() for column in graph)
    prices, rest = costs[graph.edges, graph.symbols].tolist(), [math.inf] * last + [0.0]
    for start, stop, price in zip(starts[::-1], stops[::-1], prices[::-1], strict=True):
        rest[start] = min(rest[start], price + rest[stop])
    firsts = graph.starts.searchsorted(np.arange(last + 2)).tolist()
    # Among equals the furthest goes first, so that a tie does not make the search go wide.
    queue: list[tuple[float, int, Path]] = [(rest[0], 0, [])] if rest[0] < math.inf else []
    while queue:
        total, behind, path = heapq.heappop(queue)
        if -behind == last:
            yield total, path
        for n in range(firsts[-behind], firsts[1 - behind]):
            detour = prices[n] + rest[stops[n]] - rest[-behind]
            if detour < math.inf:
                heapq.heappush(queue, (total + detour, -stops[n], [*path, (edges[n], symbols[n])]))
