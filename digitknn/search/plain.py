"""The `torch` back end: exact search over bytes in plain torch, on any device. Read this first.

|q - r|² = |q|² + |r|² - 2 q·r, so one matrix product gives every distance.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors

# Bytes minus 128 have products of at most 2^14. A sum of 1,024 of them stays within 2^24,
# where float32 holds every integer. TF32 and bfloat16 hold the inputs exactly, too.
EXACT_WIDTH = 1024
REFERENCES_PER_STEP = 4096


class PlainSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references = references
        self.norms = references.new_empty(len(references), dtype=torch.int64)
        for start in range(0, len(references), REFERENCES_PER_STEP):
            step = slice(start, start + REFERENCES_PER_STEP)
            self.norms[step] = _squared_norms(_centred(references[step]))

    def bytes_per_query(self, k: int) -> int:
        return 32 * (REFERENCES_PER_STEP + k) + 16 * self.references.shape[1]

    def expect(self, n_queries: int, k: int) -> None:
        pass

    def search(self, queries: Tensor, k: int) -> Neighbors:
        n = len(self.references)
        queries = _centred(queries)
        # A key, distance * n + index, sorts by distance and then by index. |q|² is the same
        # for all of a query's references, so it is added at the end.
        offsets = self.norms * n + torch.arange(n, device=queries.device)
        best = offsets.new_empty(len(queries), 0)
        for start in range(0, n, REFERENCES_PER_STEP):
            step = slice(start, start + REFERENCES_PER_STEP)
            products = _dot_products(queries, _centred(self.references[step]))
            keys = torch.cat([best, products.mul_(-2 * n).add_(offsets[step])], dim=1)
            best = keys.topk(min(k, keys.shape[1]), dim=1, largest=False).values
        return Neighbors(best // n + _squared_norms(queries)[:, None], best % n)


def _centred(rows: Tensor) -> Tensor:
    return rows.float().sub_(128)


def _squared_norms(rows: Tensor) -> Tensor:
    return rows.square().sum(dim=1, dtype=torch.float64).long()


def _dot_products(queries: Tensor, references: Tensor) -> Tensor:
    """(n_queries, n_references), as exact integers."""
    out = queries.new_empty(len(queries), len(references))
    slabs = zip(queries.split(EXACT_WIDTH, 1), references.split(EXACT_WIDTH, 1), strict=True)
    products = (torch.mm(q, r.T, out=out).long() for q, r in slabs)  # `out=` escapes autocast
    return sum(products, start=next(products))
