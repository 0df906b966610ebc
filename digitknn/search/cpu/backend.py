"""The CPU back end. It scans directly until pruning will repay its set-up."""

from torch import Tensor

from digitknn.search.contract import Neighbors, Scan, self_check
from digitknn.search.cpu.direct import DirectScan
from digitknn.search.cpu.pruned import PrunedScan
from digitknn.search.cpu.sketch import MAX_WIDTH

# Sketching the references costs about 400 direct scans of them, plus a fixed part that is
# worth 4 GB of scanning (0.35 s and 1 ms a query on MNIST, with AVX2 on 2 cores).
QUERIES_TO_REPAY = 400
BYTES_TO_REPAY = 4_000_000_000
MIN_REFERENCES = 4096
# Whoever searches four times is likely to go on, so a small search counts as this many queries.
QUERIES_PER_CALL = 100


class CpuSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.references = references
        self.scan: Scan = DirectScan(references, p)
        n, width = references.shape
        self._may_prune = p == 2 and n >= MIN_REFERENCES and width <= MAX_WIDTH
        self._n_queries = 0

    def bytes_per_query(self, k: int) -> int:
        return 32 * k + self.references.shape[1] * (2 + self.references.element_size())

    def prepare(self, n_queries: int, k: int) -> None:
        if not self._may_prune or n_queries == 0:
            return
        self._n_queries += max(n_queries, QUERIES_PER_CALL)
        scanned = self._n_queries * (self.references.nbytes + 64 * len(self.references))
        if self._n_queries >= QUERIES_TO_REPAY and scanned >= BYTES_TO_REPAY:
            if self_check(PrunedScan, self.references.device, self.references.dtype) is None:
                self.scan = PrunedScan(self.references, 2)
            self._may_prune = False

    def search(self, queries: Tensor, k: int) -> Neighbors:
        return self.scan.search(queries, k)
