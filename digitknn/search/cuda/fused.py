"""Lays out the references for the kernels, and launches them."""

import torch
from torch import Tensor

from digitknn.search.contract import Neighbors, Unavailable, merge
from digitknn.search.cuda import kernels

GROUP = kernels.GROUP.value
SHARD = GROUP * kernels.MAX_GROUPS.value
BAND = 1024  # references
MAX_WIDTH = 1024  # wider rows overflow a key
MAX_K = 256  # past this, most neighbours need their group scanned again
FEW_QUERIES = 32

# Every configuration that can be launched. All fit the 99 KB of shared memory of sm_86.
MANY = {"QUERIES": 128, "REFERENCES": 128, "DEPTH": 128, "num_warps": 8, "num_stages": 3}
FEW = {"QUERIES": 16, "REFERENCES": 128, "DEPTH": 128, "num_warps": 4, "num_stages": 4}
PICK = {"DEPTH": 64, "MAX_WIDTH": MAX_WIDTH, "num_warps": 2, "num_stages": 1}


class FusedSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        if _capability(references.device) < (8, 0):
            raise Unavailable("it needs a card of compute capability 8.0 or later")
        if references.shape[1] > MAX_WIDTH:
            raise Unavailable(f"it takes at most {MAX_WIDTH} values a row")
        self.shards = [_Shard(rows) for rows in references.split(SHARD)]

    def bytes_per_query(self, k: int) -> int:
        return 8 * self.shards[0].n_groups + 3 * MAX_WIDTH + 16 * k * (6 if self.shards[1:] else 1)

    def prepare(self, n_queries: int, k: int) -> None:
        if k > MAX_K:
            raise Unavailable(f"it takes k up to {MAX_K}")

    def search(self, queries: Tensor, k: int) -> Neighbors:
        queries = _signed(queries)
        with torch.cuda.device_of(queries):  # Triton launches on the current card
            found = self.shards[0].search(queries, k)
            for number, shard in enumerate(self.shards[1:], start=1):
                distances, indices = shard.search(queries, k)
                found = merge([found, Neighbors(distances, indices + number * SHARD)], k)
        return found


def _capability(device: torch.device) -> tuple[int, int]:
    """Triton's interpreter runs on the CPU, and can do what the newest card can."""
    return torch.cuda.get_device_capability(device) if device.type == "cuda" else (9, 0)


def _signed(rows: Tensor) -> Tensor:
    """Bytes minus 128, in rows that are padded to allow 16-byte loads."""
    signed = (rows ^ 128).view(torch.int8)
    padding = -rows.shape[1] % 16
    return torch.nn.functional.pad(signed, (0, padding)) if padding else signed


class _Shard:
    """As many references as one program of `pick_nearest` can choose from."""

    def __init__(self, rows: Tensor) -> None:
        self.size = len(rows)
        self.n_groups = -(-self.size // BAND) * BAND // GROUP
        slots = torch.arange(self.n_groups * GROUP, device=rows.device)
        positions = slots % GROUP
        interleaved = positions * self.n_groups + slots // GROUP
        empty = interleaved >= self.size
        self.references = _signed(rows)[interleaved.clamp(max=self.size - 1)].masked_fill_(
            empty[:, None], 0
        )
        norms = torch.cat([part.int().square().sum(dim=1) for part in self.references.split(8192)])
        keys = (norms - kernels.SCORE_SHIFT.value) * GROUP + positions
        self.base_keys = keys.masked_fill_(empty, kernels.NO_KEY.value).int()

    def search(self, queries: Tensor, k: int) -> Neighbors:
        (n_queries, width), k = queries.shape, min(k, self.size)
        kept = self.base_keys.new_empty(n_queries, self.n_groups, 2)
        distances = queries.new_empty(n_queries, k, dtype=torch.int64)
        indices = torch.empty_like(distances)
        inputs = queries, self.references, self.base_keys, kept
        tiles = FEW if n_queries <= FEW_QUERIES else MANY
        n_bands = len(self.references) // BAND
        grid = BAND // tiles["REFERENCES"], -(-n_queries // tiles["QUERIES"]), n_bands
        kernels.keep_two_per_group[grid](*inputs, n_queries, self.n_groups, width, **tiles)
        kernels.pick_nearest[(n_queries,)](
            *inputs, distances, indices, k, self.n_groups, width, **PICK
        )
        return Neighbors(distances, indices)
