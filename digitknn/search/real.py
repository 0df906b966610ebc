"""The `real` back end in plain torch: float64 values and any power p, on any device.

Its neighbours are those of direct float64 differences. For p=2 a matrix product first names
a few candidates, and only those are subtracted directly.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, merge

SPARE_CANDIDATES = 8
DIFFERENCES_PER_STEP = 1 << 22


class RealSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references, p
        if p == 2:
            self.centre = references.mean(dim=0)
            self.centred = references - self.centre
            self.norms = self.centred.square().sum(dim=1)

    def bytes_per_query(self, k: int) -> int:
        n, width = self.references.shape
        return 16 * n + 24 * (k + SPARE_CANDIDATES) * width

    def expect(self, n_queries: int, k: int) -> None:
        pass

    def search(self, queries: Tensor, k: int) -> Neighbors:
        if self.p != 2 or k + SPARE_CANDIDATES >= len(self.references):
            return self._subtract_all(queries, k)
        found, proven = self._subtract_candidates(queries, k)
        if not proven.all():
            found.distances[~proven], found.indices[~proven] = self._subtract_all(
                queries[~proven], k
            )
        return found

    def _distances(self, queries: Tensor, references: Tensor) -> Tensor:
        return (queries[:, None] - references).abs_().pow_(self.p).sum(dim=2)

    def _subtract_all(self, queries: Tensor, k: int) -> Neighbors:
        step = max(k, DIFFERENCES_PER_STEP // queries.numel())
        indices = torch.arange(len(self.references), device=queries.device)
        best: list[Neighbors] = []
        for rows, numbers in zip(self.references.split(step), indices.split(step), strict=True):
            part = Neighbors(self._distances(queries, rows), numbers.expand(len(queries), -1))
            best = [merge([*best, part], k)]
        return best[0]

    def _subtract_candidates(self, queries: Tensor, k: int) -> tuple[Neighbors, Tensor]:
        """The best candidates, and for each query whether no other reference can beat them."""
        centred = queries - self.centre
        norms = centred.square().sum(dim=1)
        # Rounding moves |q|² + |r|² - 2 q·r by less than this share of |q|² + |r|².
        keep = 1 - 4 * (queries.shape[1] + 4) * torch.finfo(torch.float64).eps
        floors = torch.addmm(self.norms * keep, centred, self.centred.T, alpha=-2)
        floors, candidates = floors.topk(k + SPARE_CANDIDATES, dim=1, largest=False)
        candidates = candidates.sort(dim=1).values
        distances = self._distances(queries, self.references[candidates])
        found = merge([Neighbors(distances, candidates)], k)
        return found, found.distances[:, -1] < floors[:, -1] + norms * keep
