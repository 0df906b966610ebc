"""Fitting the lattice's costs, as for a semi-Markov conditional random field.

They make each picture's known text as likely as they can among all paths through its lattice.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import minimize

from digitknn.reading import paths
from digitknn.reading.alignment import symbols_of
from digitknn.reading.costs import NOTHING, SYMBOLS, Terms, join_costs
from digitknn.reading.lines import into_rows
from scripts.training.ramps import joined, ramps_for
from scripts.training.samples import DIGITS_ONLY

RIDGE = 2  # by cross-validation within the tuning half
# All digits share weights. Each may differ a little, and a 1 more, since any sliver passes for one.
OWN_SHARE, OWN_SHARE_OF_ONE = 0.2, 1
# A picture whose text stays less likely than the floor is given up on: it may be mislabelled.
FLOORS_AND_STEPS = (1e-30, 20), (1e-3, 70)

forward_backward = numba.njit(paths.forward_backward)


class Example(NamedTuple):
    """A picture's lines, joined end to end."""

    terms: Terms
    runs: np.ndarray  # the skips first
    symbols: list[int]
    marks_are_free: bool


def example_of(sample, lattices, is_table):
    """None if no path spells its text."""
    if not is_table:
        lattices = [lattices[n] for row in into_rows([x.line for x in lattices]) for n in row]
    if not lattices:
        return None
    sizes = [lattice.candidates.n_pieces for lattice in lattices]

    def skips_first(arrays):
        parts = [np.split(array, [n]) for array, n in zip(arrays, sizes, strict=True)]
        return np.concatenate([part[0] for part in parts] + [part[1] for part in parts])

    starts = np.cumsum([0, *sizes])
    runs = skips_first([x.candidates.runs + n for x, n in zip(lattices, starts, strict=False)])
    *measures, possible = zip(*(lattice.terms for lattice in lattices), strict=True)
    terms = Terms(*map(joined, measures), skips_first(possible))
    example = Example(terms, runs, symbols_of(sample.text), sample.group in DIGITS_ONLY)
    graph, last = _graph(example, right=True)
    has_path = any(paths.cheapest_paths(graph, np.zeros(terms.is_possible.shape), last))
    return example if has_path else None


def _graph(example, right):
    """All paths, or those that spell the text; and the last node."""
    costs, n = np.where(example.terms.is_possible, 0, np.inf), example.runs.max()
    if not right:
        return paths.any_text(example.runs, costs), n
    graph = paths.spelling(example.runs, costs, example.symbols, example.marks_are_free)
    return graph, (n + 1) * (len(example.symbols) + 1) - 1


class _Chain:
    """The graphs of all examples, end to end, over one table of costs."""

    def __init__(self, examples, right):
        n_skips = np.cumsum([0, *(example.runs.max() for example in examples)])
        n_runs = n_skips[-1] + np.cumsum([0, *(len(e.runs) - e.runs.max() for e in examples)])
        parts, self.ends = [], [0]
        for example, skips, runs in zip(examples, n_skips, n_runs, strict=False):
            (graph, last), n, first = _graph(example, right), example.runs.max(), self.ends[-1]
            rows = np.where(graph.edges < n, graph.edges + skips, graph.edges - n + runs)
            cells = rows * len(SYMBOLS) + graph.symbols
            parts.append(np.array([graph.starts + first, graph.stops + first, cells]))
            self.ends.append(first + last)
        starts, stops, cells = np.concatenate(parts, axis=1)
        forward, backward = forward_backward(starts, stops, np.zeros(len(cells)), self.ends[-1] + 1)
        is_used = np.isfinite(forward[starts] + backward[stops])
        self.starts, self.stops, self.cells = starts[is_used], stops[is_used], cells[is_used]
        self.owners = np.searchsorted(self.ends, self.starts, side="right") - 1

    def weigh(self, costs):
        """For each example, the log of its paths' weight; and each edge's probability."""
        own = costs.ravel()[self.cells]
        forward, backward = forward_backward(self.starts, self.stops, own, self.ends[-1] + 1)
        uses = np.exp(forward[self.starts] - own + backward[self.stops] - forward[-1])
        return np.diff(forward[self.ends]), uses

    def add_up(self, uses, weights, shape):
        return np.bincount(self.cells, uses * weights[self.owners], np.prod(shape)).reshape(shape)


def fit_costs(examples):
    """The models for skips, runs and votes."""
    measures = [joined([example.terms[n] for example in examples]) for n in range(3)]
    models = [ramps_for(each) for each in measures]
    ramps = [model.ramps(each) for model, each in zip(models, measures, strict=True)]
    right, every = _Chain(examples, right=True), _Chain(examples, right=False)
    own = np.diag([OWN_SHARE, OWN_SHARE_OF_ONE, *[OWN_SHARE] * 8, 1, 1, 1, 1])
    # From the free values to each model's outputs. The votes have few, so they are freer.
    mixes = [np.eye(1), np.vstack([np.arange(len(SYMBOLS)) < 10, own]), 3 * np.eye(1)]
    stops = np.cumsum([x.shape[1] * len(mix) for x, mix in zip(ramps, mixes, strict=True)])

    def weights_of(values):
        parts = zip(np.split(values, stops[:-1]), mixes, strict=True)
        return [np.float32(part.reshape(-1, len(mix)) @ mix) for part, mix in parts]

    def objective(values, floor):
        costs = join_costs(*map(np.matmul, ramps, weights_of(values)))
        (spelt, spelt_uses), (total, uses) = right.weigh(costs), every.weigh(costs)
        likelihoods = np.logaddexp(spelt - total, np.log(floor))
        trust = np.exp(spelt - total - likelihoods)
        by_cost = right.add_up(spelt_uses, trust, costs.shape) - every.add_up(
            uses, trust, costs.shape
        )
        skips, runs = np.split(np.float32(by_cost), [len(ramps[0])])
        by_output = skips[:, NOTHING:], runs, runs[:, :10].reshape(-1, 1)
        parts = zip(ramps, by_output, mixes, strict=True)
        gradient = np.concatenate([(x.T @ by @ mix.T).ravel() for x, by, mix in parts])
        return RIDGE * values @ values - likelihoods.sum(), gradient + 2 * RIDGE * values

    values = np.zeros(stops[-1])
    values[stops[1] :] = 0.3  # start from trusting the vote
    for floor, steps in FLOORS_AND_STEPS:
        options = {"maxiter": steps, "maxcor": 40}
        values = minimize(objective, values, (floor,), "L-BFGS-B", True, options=options).x
    return [m._replace(weights=w) for m, w in zip(models, weights_of(values), strict=True)]
