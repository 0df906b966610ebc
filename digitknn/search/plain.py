"""Exact nearest neighbours in plain torch, on any device. Read this first.

The idea is two steps: every query's distance to every reference, then the k smallest. The other
back ends find the same neighbours sooner.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, merge

REFERENCES_PER_STEP = 4096
FLOAT32_WIDTH = 1024  # so many products of up to 2^14 add up to 2^24, which float32 holds exactly


def squared_distances(queries: Tensor, references: Tensor) -> Tensor:
    """Bytes (n, width) and (m, width) -> int64 (n, m), by |q - r|² = |q|² + |r|² - 2 q·r."""
    exact = torch.float32 if queries.shape[1] <= FLOAT32_WIDTH else torch.float64
    q, r = queries.to(exact) - 128, references.to(exact) - 128  # smaller, and just as far apart
    products = torch.mm(q, r.T, out=q.new_empty(len(q), len(r)))  # `out=` escapes autocast
    distances = products.long().mul_(-2)
    distances += q.square().sum(dim=1).long()[:, None]
    distances += r.square().sum(dim=1).long()
    return distances


def k_smallest(distances: Tensor, k: int) -> Neighbors:
    """Of equal distances, the first wins. `topk` has no such rule, so the index joins the key."""
    n = distances.shape[1]
    keys = torch.arange(n, device=distances.device).add(distances, alpha=n)
    keys = keys.topk(min(k, n), dim=1, largest=False).values
    return Neighbors(distances=keys // n, indices=keys % n)


class PlainSearch:
    """The `torch` back end: those two steps, on a few thousand references at a time."""

    def __init__(self, references: Tensor, p: float) -> None:
        self.references = references

    def search(self, queries: Tensor, k: int) -> Neighbors:
        best: list[Neighbors] = []
        for start in range(0, len(self.references), REFERENCES_PER_STEP):
            references = self.references[start : start + REFERENCES_PER_STEP]
            distances, indices = k_smallest(squared_distances(queries, references), k)
            best = [merge([*best, Neighbors(distances, indices + start)], k)]
        return best[0]

    def bytes_per_query(self, k: int) -> int:
        return 32 * (REFERENCES_PER_STEP + 4 * k) + 16 * self.references.shape[1]

    def prepare(self, n_queries: int, k: int) -> None:
        """There is nothing to set up."""
