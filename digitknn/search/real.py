"""The `real` back end in plain torch: float64 values and any power p, on any device.

Its neighbours are those of direct float64 differences. For p=2 a matrix product first names
a few candidates, and only those are subtracted directly. A query whose candidates cannot be
proven enough is tried again in float64, and at last against every reference.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, merge

SPARE_CANDIDATES = 8
GROUP = 32
DIFFERENCES_PER_STEP = 1 << 22


class RealSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references, p
        if p == 2:
            self.centre = references.mean(dim=0)
            self.radius = (references - self.centre).norm(dim=1).max().clamp(min=1e-150)
            self.singles = self._in_unit_ball(references).float()

    def bytes_per_query(self, k: int) -> int:
        n, width = self.references.shape
        return 9 * n + 24 * (k + SPARE_CANDIDATES) * (width + GROUP)

    def prepare(self, n_queries: int, k: int) -> None:
        pass

    def search(self, queries: Tensor, k: int) -> Neighbors:
        if self.p != 2 or k + SPARE_CANDIDATES >= len(self.references):
            return self._subtract_all(queries, k)
        library = torch.backends.cuda if queries.is_cuda else torch.backends.mkldnn
        is_full_float32 = library.matmul.fp32_precision in ("none", "ieee")  # not TF32
        return self._search(queries, k, [torch.float32] * is_full_float32 + [torch.float64])

    def _search(self, queries: Tensor, k: int, precisions: list[torch.dtype]) -> Neighbors:
        if not precisions:
            return self._subtract_all(queries, k)
        found, proven = self._subtract_candidates(queries, k, precisions[0])
        if not proven.all():
            again = self._search(queries[~proven], k, precisions[1:])
            found.distances[~proven], found.indices[~proven] = again
        return found

    def _in_unit_ball(self, rows: Tensor) -> Tensor:
        return (rows - self.centre).div_(self.radius)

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

    def _subtract_candidates(
        self, queries: Tensor, k: int, dtype: torch.dtype
    ) -> tuple[Neighbors, Tensor]:
        """The best candidates, and for each query whether no other reference can beat them."""
        left = self._in_unit_ball(queries).to(dtype)
        right = self.singles if dtype == torch.float32 else self._in_unit_ball(self.references)
        # Rounding moves |q|² + |r|² - 2 q·r by less than this share of |q|² + |r|².
        keep = 1 - 4 * (queries.shape[1] + 4) * torch.finfo(dtype).eps
        floors = left.new_empty(len(left), len(right))
        torch.addmm(right.square().sum(dim=1) * keep, left, right.T, alpha=-2, out=floors)
        floors, candidates = _smallest(floors, k + SPARE_CANDIDATES)
        candidates = candidates.sort(dim=1).values
        distances = self._distances(queries, self.references[candidates])
        found = merge([Neighbors(distances, candidates)], k)
        floor = floors[:, -1].double() + left.double().square().sum(dim=1) * keep
        within_range = (floor > 1e-25) & (floor < 1e25)  # else float32 under- or overflowed
        return found, within_range & (found.distances[:, -1] < floor * self.radius**2)


def _smallest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk` in one pass over `values`: the smallest lie in the groups with the smallest minima."""
    n = values.shape[1]
    whole = n // GROUP * GROUP
    minima = values[:, :whole].unflatten(1, (whole // GROUP, GROUP)).amin(dim=2)
    groups = minima.topk(min(count, whole // GROUP), dim=1, largest=False).indices
    members = (groups[:, :, None] * GROUP + torch.arange(GROUP, device=values.device)).flatten(1)
    leftovers = torch.arange(whole, n, device=values.device).expand(len(values), -1)
    columns = torch.cat([members, leftovers], dim=1)
    smallest, places = values.gather(1, columns).topk(count, dim=1, largest=False)
    return smallest, columns.gather(1, places)
