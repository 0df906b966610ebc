"""The `real` back end in plain torch: float64 values and any power p, on any device.

Its neighbours are those of direct float64 differences. A library call first names a few
candidates (a matrix product for p=2, else `cdist`), and only those are subtracted directly. A query
whose candidates cannot be proven enough is tried again in float64, and at last against everything.
"""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, merge

SPARE_CANDIDATES = 8
GROUP = 32
DIFFERENCES_PER_STEP = 1 << 22


class RealSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references.double(), p
        self.centre = self.references.mean(dim=0)
        radii = torch.linalg.vector_norm(self.references - self.centre, dim=1)
        self.radius = radii.max().clamp(min=1e-150)
        self.singles = self._in_unit_ball(self.references).float()
        self.single_norms = self.singles.square().sum(dim=1)

    def bytes_per_query(self, k: int) -> int:
        n, width = self.references.shape
        return 9 * n + 8 * (k + SPARE_CANDIDATES) * (width + 3 * GROUP)

    def prepare(self, n_queries: int, k: int) -> None:
        """There is nothing to set up."""

    def search(self, queries: Tensor, k: int) -> Neighbors:
        queries = queries.double()
        if k + SPARE_CANDIDATES >= len(self.references):
            return self._subtract_all(queries, k)
        library = torch.backends.cuda if queries.is_cuda else torch.backends.mkldnn
        is_full_float32 = library.matmul.fp32_precision in ("none", "ieee")  # not TF32
        if is_full_float32 or self.p != 2:
            return self._search(queries, k, [torch.float32, torch.float64])
        return self._search(queries, k, [torch.float64])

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

    def _distances(self, differences: Tensor) -> Tensor:
        return differences.abs_().pow_(self.p).sum(dim=2)

    def _subtract_all(self, queries: Tensor, k: int) -> Neighbors:
        step = max(k, DIFFERENCES_PER_STEP // queries.numel())
        indices = torch.arange(len(self.references), device=queries.device)
        best: list[Neighbors] = []
        for start in range(0, len(indices), step):
            distances = self._distances(self.references[start : start + step] - queries[:, None])
            part = Neighbors(distances, indices[start : start + step].expand(len(queries), -1))
            best = [merge([*best, part], k)]
        return best[0]

    def _subtract_candidates(
        self, queries: Tensor, k: int, dtype: torch.dtype
    ) -> tuple[Neighbors, Tensor]:
        """The best candidates, and for each query whether no other reference can beat them."""
        left = self._in_unit_ball(queries).to(dtype)
        right = self.singles if dtype == torch.float32 else self._in_unit_ball(self.references)
        rounding = 4 * (queries.shape[1] + 4) * torch.finfo(dtype).eps
        filter_ = self._filter_by_product if self.p == 2 else self._filter_by_cdist
        candidates, floor = filter_(left, right, k + SPARE_CANDIDATES, rounding)
        candidates = candidates.sort(dim=1).values
        distances = self._distances(self.references[candidates].sub_(queries[:, None]))
        found = merge([Neighbors(distances, candidates)], k)
        within_range = (floor > 1e-25) & (floor < 1e25)  # else float32 under- or overflowed
        return found, within_range & (found.distances[:, -1] < floor * self.radius**self.p)

    def _filter_by_product(
        self, left: Tensor, right: Tensor, count: int, rounding: float
    ) -> tuple[Tensor, Tensor]:
        """Candidates, and a floor under the distance of every other reference."""
        # Rounding moves |q|² + |r|² - 2 q·r by less than its share of |q|² + |r|².
        norms = self.single_norms if right is self.singles else right.square().sum(dim=1)
        floors = left.new_empty(len(left), len(right))
        torch.addmm(norms, left, right.T, beta=1 - rounding, alpha=-2, out=floors)
        floors, candidates = _smallest(floors, count)
        own = left.double().square().sum(dim=1) * (1 - rounding)
        return candidates, floors[:, -1].double() + own

    def _filter_by_cdist(
        self, left: Tensor, right: Tensor, count: int, rounding: float
    ) -> tuple[Tensor, Tensor]:
        roots, candidates = _smallest(torch.cdist(left, right, self.p), count)
        # Rounding moved each point by a share of its length, which for a reference is at most this.
        longest = max(1, left.shape[1] ** (1 / self.p - 1 / 2))
        lengths = torch.linalg.vector_norm(left, self.p, dim=1).double() + longest
        floor = roots[:, -1].double() * (1 - rounding) - lengths * 4 * torch.finfo(left.dtype).eps
        return candidates, floor.clamp_(min=0) ** self.p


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
