"""The CPU back end. It scans directly until a faster scan will repay its set-up."""

import torch
from torch import Tensor

from digitknn._utils.notices import SLOWER, say_once
from digitknn.search.contract import (
    REPORT_IT,
    Neighbors,
    Scan,
    Unavailable,
    concatenate,
    self_check,
)
from digitknn.search.cpu.direct import DirectScan
from digitknn.search.cpu.pruned import PrunedScan
from digitknn.search.cpu.sketch import MAX_WIDTH, Sketcher
from digitknn.search.product import ProductSearch, has_vnni

# Sketching the references costs about 400 direct scans of them, plus a fixed part that is
# worth 4 GB of scanning (0.35 s and 1 ms a query on MNIST, with AVX2 on 2 cores).
QUERIES_TO_REPAY = 400
BYTES_TO_REPAY = 4_000_000_000
MIN_REFERENCES = 2048
# Whoever searches four times is likely to go on, so a small search counts as this many queries.
QUERIES_PER_CALL = 100
MIN_PRODUCT_QUERIES = 16  # the product rearranges all references in each call
PRODUCT_BYTES = 64 << 20


class CpuSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references = references
        self.scan: Scan = DirectScan(references, p)
        self.product: ProductSearch | None = None
        n, width = references.shape
        self._may_upgrade = p == 2 and n >= MIN_REFERENCES and width <= MAX_WIDTH
        self._n_queries = 0

    def bytes_per_query(self, k: int) -> int:
        return 16 * k + self.references.shape[1] * (2 + self.references.element_size())

    def prepare(self, n_queries: int, k: int) -> None:
        if not self._may_upgrade or n_queries == 0:
            return
        self._n_queries += max(n_queries, QUERIES_PER_CALL)
        scanned = self._n_queries * (self.references.nbytes + 64 * len(self.references))
        if self._n_queries >= QUERIES_TO_REPAY and scanned >= BYTES_TO_REPAY:
            self._upgrade()
            self._may_upgrade = False

    def search(self, queries: Tensor, k: int) -> Neighbors:
        if self.product is None or len(queries) < MIN_PRODUCT_QUERIES:
            return self.scan.search(queries, k)
        size = max(1, PRODUCT_BYTES // self.product.bytes_per_query(k))
        return concatenate([self.product.search(batch, k) for batch in queries.split(size)])

    def _upgrade(self) -> None:
        sketcher = Sketcher(self.references)
        if not sketcher.prunes and self.references.dtype == torch.uint8 and has_vnni():
            try:
                self_check(ProductSearch, self.references)
                self.product = ProductSearch(self.references, 2)
                return
            except Unavailable as error:
                _say("the int8 product", error)
        try:
            self_check(PrunedScan, self.references)
            self.scan = PrunedScan(self.references, 2, sketcher)
        except Unavailable as error:
            _say("pruning", error)


def _say(what: str, failure: Unavailable) -> None:
    remedy = failure.remedy or REPORT_IT
    say_once(f"{SLOWER}: {what} cannot be used, as {failure}. To get it, {remedy}.")
