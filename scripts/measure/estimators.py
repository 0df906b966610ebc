"""`fit` plus `predict`, warm, beside scikit-learn's default, for many shapes of data.

Where scikit-learn served, the last column says what `Index` would have made of it. Together they
show whether the thresholds in `digitknn/estimators/costs.py` are in the right place.
"""

import itertools
import statistics
from typing import NamedTuple
from unittest import mock

import numpy as np
from sklearn import neighbors

from digitknn import KNNClassifier, KNNRegressor, NearestNeighbors
from digitknn.benchmark.meters import SLOW_SECONDS, format_seconds, timed
from digitknn.estimators import costs
from scripts.measure.common import TEST, TRAIN

TARGET = 0.85
SECONDS_PER_FIGURE = 0.06
MAX_WORK = 10**10  # rows × columns × queries, in the grid

ESTIMATORS = {
    "classifier": (KNNClassifier, neighbors.KNeighborsClassifier, "predict"),
    "regressor": (KNNRegressor, neighbors.KNeighborsRegressor, "predict"),
    "search": (NearestNeighbors, neighbors.NearestNeighbors, "kneighbors"),
}
METRICS = {"p=3": {"p": 3}, "euclidean": {}}
VALUES = {
    "float64": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.standard_normal(shape, np.float32),
    "uint8": lambda rng, shape: rng.integers(0, 256, shape, np.uint8),
    "bytes / 255": lambda rng, shape: rng.integers(0, 256, shape) / 255,
    "0 or 1": lambda rng, shape: rng.integers(0, 2, shape).astype(float),  # full of ties
    "MNIST / 255": lambda rng, shape: mnist(shape[0]) / np.float32(255),
    "MNIST": lambda rng, shape: mnist(shape[0]),
}


class Case(NamedTuple):
    rows: int
    columns: int
    queries: int
    k: int = 5
    values: str = "float64"
    metric: str = "euclidean"
    estimator: str = "classifier"


def mnist(count):
    return np.concatenate([TRAIN.images, TEST.images])[:count].reshape(count, -1)


def cases():
    yield Case(60_000, 784, 10_000, values="MNIST / 255")
    for queries, values in itertools.product((1, 100, 200, 500), ("MNIST / 255", "MNIST")):
        yield Case(60_000, 784, queries, values=values)
    yield Case(100_000, 128, 2000)
    yield Case(100_000, 3, 10_000)
    yield Case(100_000, 10, 2000)
    yield Case(340, 2, 10_000)
    grid = itertools.product((20, 300, 3000, 30_000), (2, 8, 32, 128, 784), (1, 30, 300, 3000))
    yield from (Case(*shape) for shape in grid if np.prod(shape) <= MAX_WORK)
    changes = [
        *({"k": k} for k in (1, 100)),
        *({"values": values} for values in ("float32", "uint8", "bytes / 255", "0 or 1")),
        *({"metric": metric} for metric in ("manhattan", "cosine", "p=3", "chebyshev")),
        *({"estimator": estimator} for estimator in ("regressor", "search")),
    ]
    shapes = (
        (150, 4, 1),
        (150, 20, 1),
        (400, 2, 3000),
        (5000, 64, 1),
        (2000, 32, 200),
        (500, 200, 200),
    )
    yield from (Case(*shape, **change) for change in changes for shape in shapes)


def seconds(work, compiles):
    first, runs = timed(work)[0], []
    if first > SLOW_SECONDS and not compiles:
        return first
    while sum(runs) < SECONDS_PER_FIGURE:
        runs.append(timed(work)[0])
    return statistics.median(runs)


def compare(case):
    """Our seconds, scikit-learn's, who served, and our seconds with `Index` if it did not."""
    rng = np.random.default_rng(0)
    data = VALUES[case.values](rng, (case.rows + case.queries, case.columns))
    X, queries, y = data[: case.rows], data[case.rows :], rng.integers(0, 10, case.rows)
    options = {"n_neighbors": case.k, **METRICS.get(case.metric, {"metric": case.metric})}
    ours, theirs, method = ESTIMATORS[case.estimator]
    ours, theirs = ours(device="cpu", **options), theirs(**options)

    def time(model):
        return seconds(lambda: getattr(model.fit(X, y), method)(queries), compiles=model is ours)

    figures = time(ours), time(theirs), ours.served_by_
    if ours.served_by_ == "Index" or case.metric == "chebyshev":
        return *figures, None
    always = {"index_is_faster": lambda *_: True, "tree_is_faster": lambda _: False}
    with mock.patch.multiple(costs, **always):
        return *figures, time(ours)


def measure():
    print("|", " | ".join(Case._fields), "| digitknn | scikit-learn | | served by | by Index |")
    n_cases, n_slow = 0, 0
    for case in cases():
        ours, theirs, server, by_index = compare(case)
        is_slow = theirs / ours < TARGET
        ratio = f"{theirs / ours:.2f}×" + " SLOW" * is_slow
        other = f"{theirs / by_index:.2f}×" if by_index else ""
        cells = *case, format_seconds(ours), format_seconds(theirs), ratio, server, other
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        n_cases, n_slow = n_cases + 1, n_slow + is_slow
    print(f"{n_slow} of {n_cases} cases are under {TARGET}×")
