"""scikit-learn's four k-NN estimators, with `Index` in place of their search.

Parameters, weights, graphs and radius queries are inherited. Of scikit-learn's private names, this
reads three: the fitted rows `_fit_X`, the encoded labels `_y`, and `_fit_method`.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from digitknn._utils.constants import Ties
from digitknn.devices import DeviceLike, resolve_device
from digitknn.errors import InputError, check_choice
from digitknn.estimators import costs
from digitknn.estimators.inputs import as_table, input_errors, without_torch
from digitknn.estimators.searcher import Found, Searcher, Server
from digitknn.search import Index
from digitknn.search.index import check_k
from digitknn.search.metrics import POWERS

Weights = Literal["uniform", "distance"] | Callable[[np.ndarray], np.ndarray] | None
AnyMetric = str | Callable[..., float]

# With more classes than this, a table of every class's share costs more than counting the votes.
MAX_CLASSES_TO_TABULATE = 100


class _SearchedByIndex(BaseEstimator):
    """Comes before a scikit-learn estimator among a class's bases, and takes over its search."""

    device: DeviceLike
    _searcher: Searcher | None  # None leaves every search to scikit-learn

    @property
    def served_by_(self) -> Server:
        """Who served the latest search. Before the first, who would serve a large one."""
        return self._searcher.served_by if self._searcher else "scikit-learn"

    @property
    def index_(self) -> Index | None:
        """The `Index` of the training rows, once a search has needed it."""
        return self._searcher.index if self._searcher else None

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.device != "auto":
            resolve_device(self.device)
        with input_errors():
            super().fit(as_table(X), without_torch(y))
        self._searcher = self._new_searcher()
        if self._searcher and self._must_use_card:
            self._searcher.build_index()
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Distances and row numbers, both (n_queries, n_neighbors), nearest first.

        Without `X`, each training row is a query, and is not its own neighbour.
        """
        found = X if isinstance(X, Found) else self._search(X, n_neighbors)
        return (found.distances, found.indices) if return_distance else found.indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The same neighbours as a sparse matrix, (n_queries, n_samples_fit_)."""
        with input_errors():
            return super().kneighbors_graph(X, n_neighbors, mode)

    @property
    def _must_use_card(self) -> bool:
        return str(self.device).startswith("cuda")

    def _new_searcher(self) -> Searcher | None:
        rows, metric, options = self._fit_X, self.effective_metric_, self.effective_metric_params_
        if not _is_plain_table(rows):
            self._hand_to_scikit_learn("data that is not a dense table")
            return None
        p = _power_for_index(metric, options)
        if p is None:
            self._hand_to_scikit_learn(f"the metric {metric!r} {options or ''}".strip())
            return None
        if self._fit_method != "brute" and costs.tree_is_faster(rows) and not self._must_use_card:
            return None
        return Searcher(rows, metric, p, self.device)

    def _hand_to_scikit_learn(self, what: str) -> None:
        if self._must_use_card:
            raise InputError(f"cannot use {self.device} for {what}: use the device auto or cpu")

    def _search(self, X: Any, n_neighbors: int | None) -> Found:
        if not hasattr(self, "_searcher"):
            check_is_fitted(self, "_searcher")
        X, searcher = as_table(X), self._searcher
        n_candidates = self.n_samples_fit_ - (X is None)
        k = check_k(self.n_neighbors if n_neighbors is None else n_neighbors, n_candidates)
        with input_errors():
            if searcher and issparse(X):
                self._hand_to_scikit_learn("sparse queries")
                searcher.served_by = "scikit-learn"
            if not searcher or issparse(X):
                return Found(*super().kneighbors(X, k))
            if X is not None and not getattr(X, "shape", None):  # such as a list
                X = self._checked(X)
            n_queries = self.n_samples_fit_ if X is None else X.shape[0]
            # `settle` needs one neighbour more than k.
            if self._must_use_card or searcher.wants_index(n_queries) or k == n_candidates:
                return searcher.by_index(self._checked(X), k)
            return searcher.settle(Found(*super().kneighbors(X, k + 1)), lambda: self._checked(X))

    def _checked(self, X: Any) -> np.ndarray | None:
        """Queries as an array. `Index` itself refuses NaN and infinity."""
        needs_no_check = (
            _is_plain_table(X)
            and X.shape[1] == self._fit_X.shape[1]
            and not hasattr(self, "feature_names_in_")
        )
        if X is None or needs_no_check:
            return X
        return validate_data(self, X, reset=False, ensure_all_finite=False)


class KNNClassifier(_SearchedByIndex, neighbors.KNeighborsClassifier):
    """scikit-learn's `KNeighborsClassifier`: the label that a row's nearest training rows vote for.

    Args:
        ties: a tied vote goes to the "lowest" label, or to the class with the "nearest" member.
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        p: float = 2,
        ties: Ties = "lowest",
        device: DeviceLike = "auto",
        metric: AnyMetric = "minkowski",
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.ties, self.device = ties, device

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        check_choice("ties", self.ties, Ties)
        return super().fit(X, y)

    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Each class's share of the vote, (n_queries, n_classes); a list for several outputs."""
        # Given an array, scikit-learn's vote may search by itself. Given `Found`, it asks
        # `kneighbors`, which hands those neighbours back.
        with input_errors():
            return super().predict_proba(self._search(X, None))

    def predict(self, X: Any) -> np.ndarray:
        """Labels, (n_queries,), or (n_queries, n_outputs) for several outputs."""
        found = self._search(X, None)
        classes = self.classes_ if self.outputs_2d_ else [self.classes_]
        with input_errors():
            if self.ties == "lowest" and max(map(len, classes)) > MAX_CLASSES_TO_TABULATE:
                return super().predict(found)
            shares = super().predict_proba(found)
        if not self.outputs_2d_:
            return self.classes_[self._winners(shares, self._y, found)]
        winners = (self._winners(shares[n], self._y[:, n], found) for n in range(len(classes)))
        return np.stack(list(map(np.take, classes, winners)), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right predictions."""
        return super().score(X, without_torch(y), without_torch(sample_weight))

    def _winners(self, shares: np.ndarray, labels: np.ndarray, found: Found) -> np.ndarray:
        """`argmax` takes the first of equal shares: among the classes, or among the neighbours."""
        if self.ties == "lowest":
            return shares.argmax(axis=1)
        queries, voters = np.arange(len(found)), labels[found.indices]
        return voters[queries, shares[queries[:, None], voters].argmax(axis=1)]


class KNNRegressor(_SearchedByIndex, neighbors.KNeighborsRegressor):
    """scikit-learn's `KNeighborsRegressor`: the mean target of a row's nearest training rows.

    Args:
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        p: float = 2,
        device: DeviceLike = "auto",
        metric: AnyMetric = "minkowski",
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        super().fit(X, y)
        if self._y.dtype.kind in "OUS":  # scikit-learn would fail only in `predict`
            with input_errors():
                self._y: np.ndarray = self._y.astype(np.float64)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the targets' variance that the predictions explain."""
        return super().score(X, without_torch(y), without_torch(sample_weight))


class NearestNeighbors(_SearchedByIndex, neighbors.NearestNeighbors):
    """scikit-learn's `NearestNeighbors`: the search alone, without labels.

    Args:
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: AnyMetric = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """All training rows within `radius` of each query. scikit-learn finds them."""
        self._hand_to_scikit_learn("radius queries")
        with input_errors():
            within = super().radius_neighbors(as_table(X), radius, return_distance, sort_results)
        if self._searcher:
            self._searcher.served_by = "scikit-learn"
        return within


class KNNTransformer(_SearchedByIndex, neighbors.KNeighborsTransformer):
    """scikit-learn's `KNeighborsTransformer`: rows become a sparse graph of their neighbours.

    Args:
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: AnyMetric = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        super().__init__(
            mode=mode,
            n_neighbors=n_neighbors,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device


def _is_plain_table(data: Any) -> bool:
    """Whether `data` is an array of rows that torch can hold."""
    is_array = type(data) is np.ndarray and data.ndim == 2 and data.size > 0
    return is_array and data.dtype.kind in "buif" and data.dtype != np.longdouble


def _power_for_index(metric: AnyMetric, options: dict[str, Any]) -> float | None:
    """The Minkowski power with which `Index` searches by this metric, if it can."""
    if metric == "minkowski":
        is_unweighted = options.get("w") is None
        return options["p"] if is_unweighted and 1 <= options["p"] < math.inf else None
    return POWERS.get(metric) if isinstance(metric, str) and not options else None
