"""Exact nearest neighbours in plain torch, on any device. Read this first.

The idea is two steps: every query's distance to every reference, then the k smallest. The other
back ends find the same neighbours sooner.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, merge

REFERENCES_PER_STEP = 4096
FLOAT32_WIDTH = 1024  # so many products of up to 2^14 add up to 2^24, which float32 holds exactly


def squared_distances(queries: Tensor, references: Tensor, reference_norms: Tensor) -> Tensor:
    """(n, width) and (m, width) -> int64 (n, m), by |q - r|² = |q|² + |r|² - 2 q·r."""
    products = queries.new_empty(len(queries), len(references))
    torch.mm(queries, references.T, out=products)  # `out=` escapes autocast
    distances = products.mul_(-2).long()
    distances += reference_norms
    distances += squared_norms(queries)[:, None]
    return distances


def squared_norms(rows: Tensor) -> Tensor:
    return rows.square().sum(dim=1).long()


def k_smallest(distances: Tensor, k: int) -> Neighbors:
    """Of equal distances, the first wins. `topk` has no such rule, so the index joins the key."""
    n = distances.shape[1]
    keys = torch.arange(n, device=distances.device).add(distances, alpha=n)
    keys = keys.topk(min(k, n), dim=1, largest=False).values
    return Neighbors(distances=keys // n, indices=keys % n)


class PlainSearch:
    """The `torch` back end: those two steps, on a few thousand references at a time."""

    def __init__(self, references: Tensor, p: float) -> None:
        self.steps = [_as_floats(step) for step in references.split(REFERENCES_PER_STEP)]
        self.norms = [squared_norms(step) for step in self.steps]

    def search(self, queries: Tensor, k: int) -> Neighbors:
        best: list[Neighbors] = []
        queries = _as_floats(queries)
        for n, (references, norms) in enumerate(zip(self.steps, self.norms, strict=True)):
            distances, indices = k_smallest(squared_distances(queries, references, norms), k)
            best = [merge([*best, Neighbors(distances, indices + n * REFERENCES_PER_STEP)], k)]
        return best[0]

    def bytes_per_query(self, k: int) -> int:
        needed = 32 * (REFERENCES_PER_STEP + 4 * k) + 16 * self.steps[0].shape[1]
        return 3 * needed if self.steps[0].is_cpu else needed  # a smaller batch stays in the cache

    def prepare(self, n_queries: int, k: int) -> None:
        """There is nothing to set up."""


def _as_floats(rows: Tensor) -> Tensor:
    """Bytes less 128 are smaller, and just as far apart. Their products are then exact."""
    return rows.to(torch.float32 if rows.shape[1] <= FLOAT32_WIDTH else torch.float64) - 128
