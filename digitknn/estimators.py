"""k-NN for any table, with scikit-learn's conventions, on the one `Index` and the one vote."""

from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from digitknn._utils.constants import IMAGE_SHAPES, PIXELS, Metric, Ties
from digitknn._utils.tensors import TensorLike
from digitknn.devices import DeviceLike
from digitknn.errors import InputError, check_choice
from digitknn.search import Index, Neighbors
from digitknn.voting import Vote, vote, weigh

Weights = Literal["uniform", "distance"]


class _Neighbors(BaseEstimator):
    def __init__(
        self,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        p: float = 2,
        device: DeviceLike = "auto",
        metric: Metric = "minkowski",
    ) -> None:
        self.n_neighbors, self.weights, self.device = n_neighbors, weights, device
        self.metric, self.p = metric, p

    def kneighbors(
        self,
        X: TensorLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Distances and row numbers, both (n_queries, n_neighbors), nearest first.

        Without `X`, each training row is a query, and is not its own neighbour.
        """
        sums, indices = self._search(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        if not return_distance:
            return indices.numpy()
        return sums.numpy() ** (1 / self._power), indices.numpy()

    @property
    def _power(self) -> float:
        """`Index` gives a distance to this power."""
        return 1 if self.index_.metric == "cosine" else self.index_.p

    def _fit(self, X: TensorLike, y: TensorLike, **target_rules: bool) -> np.ndarray:
        check_choice("weights", self.weights, Weights)
        X, y = validate_data(self, _table(X), _plain(y), ensure_all_finite=False, **target_rules)
        self.index_ = Index(X, self.p, self.device, metric=self.metric)
        self.n_samples_fit_ = len(self.index_)
        return np.asarray(y)

    def _search(self, X: TensorLike | None, k: int) -> Neighbors:
        check_is_fitted(self)
        if X is None:
            return Neighbors(*(tensor.cpu() for tensor in self.index_.search_self(k)))
        return self.index_.search(
            validate_data(self, _table(X), ensure_all_finite=False, reset=False), k
        )

    def _weighed_neighbors(self, X: TensorLike) -> tuple[np.ndarray, Tensor]:
        sums, indices = self._search(X, self.n_neighbors)
        return indices.numpy(), weigh(sums, self.weights, self._power)


class KNNClassifier(ClassifierMixin, _Neighbors):
    """Predicts the label that a row's nearest training rows vote for.

    Args:
        weights: "uniform", or "distance" for 1 / distance, where an exact match decides.
        p: the Minkowski power, at least 1: 1 is Manhattan, 2 is Euclidean.
        ties: a tied vote goes to the "lowest" label, or to the class with the "nearest" member.
        device: "auto", "cpu", "cuda" or "cuda:N".
        metric: "minkowski", the only one that uses p; or "euclidean", "manhattan" or "cosine".
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        p: float = 2,
        ties: Ties = "lowest",
        device: DeviceLike = "auto",
        metric: Metric = "minkowski",
    ) -> None:
        super().__init__(n_neighbors, weights, p, device, metric)
        self.ties = ties

    def fit(self, X: TensorLike, y: TensorLike) -> Self:
        check_choice("ties", self.ties, Ties)
        targets = self._fit(X, y)
        check_classification_targets(targets)
        self.classes_, self._labels = np.unique(targets, return_inverse=True)
        return self

    def predict(self, X: TensorLike) -> np.ndarray:
        winners = self._vote(X).winners.numpy()
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: TensorLike) -> np.ndarray:
        """Each class's share of the vote, (n_queries, n_classes), in the order of `classes_`."""
        return self._vote(X).shares.numpy()

    def _vote(self, X: TensorLike) -> Vote:
        indices, weights = self._weighed_neighbors(X)
        return vote(torch.from_numpy(self._labels[indices]), weights, len(self.classes_), self.ties)


class KNNRegressor(MultiOutputMixin, RegressorMixin, _Neighbors):
    """Predicts the mean target of a row's nearest training rows. See `KNNClassifier`."""

    def fit(self, X: TensorLike, y: TensorLike) -> Self:
        self._targets = self._fit(X, y, multi_output=True, y_numeric=True).astype(np.float64)
        return self

    def predict(self, X: TensorLike) -> np.ndarray:
        indices, weights = self._weighed_neighbors(X)
        shares = (weights / weights.sum(dim=1, keepdim=True)).numpy()
        return np.asarray(np.einsum("qk,qk...->q...", shares, self._targets[indices]))


def _plain(data: TensorLike) -> ArrayLike:
    if not isinstance(data, Tensor):
        return data
    return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)


def _table(data: TensorLike) -> ArrayLike:
    """Images become rows."""
    if hasattr(data, "select_dtypes"):
        for name, column in data.select_dtypes(exclude=["number", "bool"]).items():
            if any(isinstance(value, str) for value in column):
                raise InputError(f"the column {name!r} holds text: drop it or encode it as numbers")
    plain = _plain(data)
    is_images = isinstance(plain, np.ndarray) and plain.shape[1:] in IMAGE_SHAPES
    return np.reshape(plain, (-1, PIXELS)) if is_images else plain
