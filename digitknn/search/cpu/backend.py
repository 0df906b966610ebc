"""The CPU back end. It takes a faster scan only when that will repay its set-up.

A process's first small searches need no Numba at all. Then it scans directly, and at last with
lower bounds. The scans are imported where they are built, since loading Numba is part of the cost.
"""

import torch
from torch import Tensor

from digitknn._utils.notices import SLOWER, say_once
from digitknn.search.contract import (
    REPORT_IT,
    Neighbors,
    Scan,
    Unavailable,
    concatenate,
    merge,
    self_check,
    why_lost,
)
from digitknn.search.plain import PlainSearch
from digitknn.search.product import ProductSearch, has_vnni

# So many products take plain torch about as long as loading Numba's cached code takes.
PLAIN_PRODUCTS = 8_000_000_000
QUERIES_PER_CONVERSION = 16  # plain torch turns the bytes into floats, at the cost of so many
MIN_PLAIN_SIZE = 2048, 256  # it is hardly quicker on fewer rows or columns
# Sketching the references costs about 400 direct scans of them, plus a fixed part that is
# worth 4 GB of scanning (0.35 s and 1 ms a query on MNIST, with AVX2 on 2 cores).
QUERIES_TO_REPAY = 400
BYTES_TO_REPAY = 4_000_000_000
MIN_REFERENCES = 2048
MAX_WIDTH = 1 << 16  # rounding lengthens a sketch by at most 128, and float32 holds a row's sum
MIN_GROUPED_WIDTH = 128  # narrower rows are compared about as quickly as their sums
# Whoever searches four times is likely to go on, so a small search counts as this many queries.
QUERIES_PER_CALL = 100
MIN_PRODUCT_QUERIES = 16  # the product rearranges all references in each call
PRODUCT_BYTES = 64 << 20


class CpuSearch:
    products_so_far = 0  # of all indexes, since they share the compiled code

    def __init__(self, references: Tensor, p: float) -> None:
        self.references, self.p = references, p
        self.scan: Scan | None = None
        self.product: ProductSearch | None = None
        (n, width), is_bytes = references.shape, references.dtype == torch.uint8
        has_bound = p == 2 or (is_bytes and width >= MIN_GROUPED_WIDTH)
        self._may_upgrade = has_bound and n >= MIN_REFERENCES and width <= MAX_WIDTH
        self._may_be_plain = is_bytes and p == 2
        self._n_queries = 0

    def bytes_per_query(self, k: int) -> int:
        return 16 * k + self.references.shape[1] * (2 + self.references.element_size())

    def prepare(self, n_queries: int, k: int) -> None:
        if n_queries == 0:
            return
        self._n_queries += max(n_queries, QUERIES_PER_CALL)
        if self.scan is None and self._stays_plain(n_queries):
            return
        lost = self._upgrade() if self._repays_upgrade() else {}
        if self.scan is None:
            self_check(_direct, self.references, 1 if self.p == 1 else 2)
            self.scan = _direct(self.references, self.p)
        for what, failure in lost.items():
            remedy = failure.remedy or REPORT_IT
            say_once(f"{SLOWER}: {what} cannot be used, as {failure}. To get it, {remedy}.")

    def search(self, queries: Tensor, k: int) -> Neighbors:
        if self.scan is None:
            return self._search_plainly(queries, k)
        if self.product is None or len(queries) < MIN_PRODUCT_QUERIES:
            return self.scan.search(queries, k)
        size = max(1, PRODUCT_BYTES // self.product.bytes_per_query(k))
        return concatenate([self.product.search(batch, k) for batch in queries.split(size)])

    def _stays_plain(self, n_queries: int) -> bool:
        n, width = map(max, self.references.shape, MIN_PLAIN_SIZE)
        CpuSearch.products_so_far += n * width * (n_queries + QUERIES_PER_CONVERSION)
        return self._may_be_plain and CpuSearch.products_so_far <= PLAIN_PRODUCTS

    def _search_plainly(self, queries: Tensor, k: int) -> Neighbors:
        """A few references at a time, so that their floats stay in the cache, and are not kept."""
        parts, step = [], MIN_PLAIN_SIZE[0]
        for start in range(0, len(self.references), step):
            found = PlainSearch(self.references[start : start + step], 2).search(queries, k)
            parts.append(Neighbors(found.distances, found.indices + start))
        return merge(parts, k)

    def _repays_upgrade(self) -> bool:
        if not self._may_upgrade or self._n_queries < QUERIES_TO_REPAY:
            return False
        scanned = self._n_queries * (self.references.nbytes + 64 * len(self.references))
        return scanned >= BYTES_TO_REPAY

    def _upgrade(self) -> dict[str, Unavailable]:
        """Returns the paths that were lost, with the reasons."""
        self._may_upgrade = False
        lost: dict[str, Unavailable] = {}
        try:
            if self.p == 1:
                from digitknn.search.cpu.grouped import GroupedScan

                self_check(GroupedScan, self.references, 1)
                self.scan = GroupedScan(self.references, 1)
                return lost
            from digitknn.search.cpu.pruned import PrunedScan
            from digitknn.search.cpu.sketch import Sketcher

            sketcher = Sketcher(self.references)
            if not sketcher.prunes and self.references.dtype == torch.uint8 and has_vnni():
                try:
                    self_check(ProductSearch, self.references)
                    self.product = ProductSearch(self.references, 2)
                    return lost
                except Exception as error:
                    lost["the int8 product"] = why_lost(error)
            self_check(PrunedScan, self.references)
            self.scan = PrunedScan(self.references, 2, sketcher)
        except Exception as error:  # the direct scan needs less memory, and less of the compiler
            lost["pruning"] = why_lost(error)
        return lost


def _direct(references: Tensor, p: float) -> Scan:
    from digitknn.search.cpu.direct import DirectScan

    return DirectScan(references, p)
