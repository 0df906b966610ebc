"""The search behind a fitted estimator, by `Index` or by scikit-learn, with the same neighbours."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch

from digitknn._utils.constants import Metric
from digitknn.devices import DeviceLike
from digitknn.estimators import costs
from digitknn.search import Index, Neighbors

Server = Literal["Index", "scikit-learn"]

# Two distances may be a tie that was rounded apart if they differ by less than this share.
FLOAT32_TIE, FLOAT64_TIE = 1e-6, 1e-12
# scikit-learn subtracts large terms to get a Euclidean or cosine distance. The result is off by
# up to so many of their rounding steps, and counts only if it is far larger than that.
ROUNDING_STEPS = 8
MIN_SIGNAL_TO_NOISE = 10_000


@dataclasses.dataclass
class Found:
    """Each query's neighbours, nearest first. Both are (n_queries, k)."""

    distances: np.ndarray
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)


@dataclasses.dataclass(eq=False)
class Searcher:
    """Searches dense `rows`. It builds their `Index` once the queries so far have repaid that."""

    rows: np.ndarray
    metric: Metric
    p: float  # 2 for the cosine
    device: DeviceLike
    index: Index | None = None
    n_earlier_queries: int = 0
    served_by: Server = "Index"

    def __getstate__(self) -> dict[str, Any]:
        """The index is a second copy of the rows, and the loading machine can build its own."""
        return vars(self) | {"index": None, "n_earlier_queries": 0}

    def wants_index(self, n_queries: int) -> bool:
        """Counts these queries, and says whether `Index` should search them."""
        is_faster = costs.index_is_faster(
            self.rows, self.p, self.device, n_queries, self.n_earlier_queries
        )
        self.n_earlier_queries += max(n_queries, costs.QUERIES_PER_CALL)
        return is_faster

    def build_index(self) -> Index:
        if self.index is None:
            # For a small table, looking for bytes in it would take longer than the search.
            is_real = costs.is_small(self.rows) and not costs.seem_bytes(costs.sample_of(self.rows))
            backend = "real" if is_real else "auto"
            self.index = Index(self.rows, self.p, self.device, backend, self.metric)
        return self.index

    def by_index(self, queries: np.ndarray | None, k: int) -> Found:
        """Without `queries`, each row is one, and is not its own neighbour."""
        index, self.served_by = self.build_index(), "Index"
        return self._as_found(index.search_self(k) if queries is None else index.search(queries, k))

    def settle(self, wider: Found, get_queries: Callable[[], np.ndarray | None]) -> Found:
        """The k neighbours that `Index` would find, from scikit-learn's k + 1.

        The two can disagree only where a tie or rounding decides. Those queries go to `Index`.
        """
        is_squared = self.p == 2 and self.metric != "cosine"
        sums = wider.distances**2 if is_squared else wider.distances
        tie, noise = self._rounding(sums.dtype)
        in_doubt = (np.diff(sums) <= tie * sums[:, 1:] + noise).any(axis=1)
        in_doubt |= sums[:, -1] < MIN_SIGNAL_TO_NOISE * noise
        distances = wider.distances[:, :-1].astype(np.float64)
        distances[sums[:, :-1] <= noise] = 0  # an exact match must decide a weighted vote
        indices, k = wider.indices[:, :-1].copy(), distances.shape[1]
        if in_doubt.any():
            index, queries = self.build_index(), get_queries()
            if queries is None:
                exact = self._as_found(index.search_self(k, torch.from_numpy(in_doubt)))  # type: ignore[arg-type]
            else:
                exact = self._as_found(index.search(queries[in_doubt], k))
            distances[in_doubt], indices[in_doubt] = exact.distances, exact.indices
        self.served_by = "Index" if in_doubt.all() else "scikit-learn"
        return Found(distances, indices)

    def _rounding(self, dtype: np.dtype) -> tuple[float, float]:
        """How far scikit-learn's distances may be from those of `Index`: a share, and an amount."""
        step = ROUNDING_STEPS * float(np.finfo(dtype).eps)
        if self.metric == "cosine":
            return FLOAT64_TIE, step
        if self.p != 2:  # it subtracts the rows themselves, perhaps in float32
            return FLOAT32_TIE, 0
        # `Index` measures fractions of 255 as the bytes behind them, and so without their rounding.
        sample = costs.sample_of(self.rows)
        tie = FLOAT32_TIE if costs.seem_bytes(sample) else FLOAT64_TIE
        return tie, step * float(np.square(sample).sum(axis=1).max())

    def _as_found(self, neighbors: Neighbors) -> Found:
        """`Index` leaves out the root."""
        sums, indices = (tensor.numpy(force=True) for tensor in neighbors)
        return Found(sums if self.metric == "cosine" else sums ** (1 / self.p), indices)
