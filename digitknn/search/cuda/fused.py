"""Lays out the references for the kernels, and launches them."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from digitknn.search.contract import Neighbors, Unavailable, merge
from digitknn.search.cuda import kernels
from digitknn.search.cuda.tiles import FEW_QUERIES, FLAT, Tile, tile_for

GROUP, KEPT, MAX_WIDTH = kernels.GROUP.value, kernels.KEPT.value, kernels.MAX_WIDTH.value
SHARD = GROUP * kernels.MAX_GROUPS.value
BAND = 1024  # references
ALIGNMENT = 128  # bytes: a row is whole lines of the cache, and whole steps of any tile
MAX_K = 256  # past this, most neighbours need their group scanned again


class FusedSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        if references.shape[1] > MAX_WIDTH:
            raise Unavailable(f"it takes at most {MAX_WIDTH} values a row", "use narrower rows")
        self.tile = tile_for(references.device)
        # A column that is the same in all references stays out of the product. MNIST has 67.
        low, high = references.aminmax(dim=0)
        is_constant, columns = (low == high).byte().sort(stable=True)
        origins = low[columns].int().where(is_constant.bool(), 128)
        self.n_varying = int((is_constant == 0).sum())
        self.width = max(ALIGNMENT, self.n_varying + -self.n_varying % ALIGNMENT)
        room = 0, MAX_WIDTH - len(columns)
        self.columns, self.origins = pad(columns.int(), room), pad(origins, room)
        self.shards = [_Shard(self._pack(rows)[0]) for rows in references.split(SHARD)]

    def bytes_per_query(self, k: int) -> int:
        results = 16 * k if len(self.shards) == 1 else 96 * k
        return 4 * KEPT * self.shards[0].n_groups + 2 * MAX_WIDTH + results

    def prepare(self, n_queries: int, k: int) -> None:
        if k > MAX_K:
            raise Unavailable(f"it takes k up to {MAX_K}", "use a smaller k")

    def search(self, queries: Tensor, k: int) -> Neighbors:
        tile = FLAT if len(queries) <= FEW_QUERIES else self.tile
        packed, constants = self._pack(queries)
        found = self.shards[0].search(packed, constants, k, tile)
        for number, shard in enumerate(self.shards[1:], start=1):
            distances, indices = shard.search(packed, constants, k, tile)
            found = merge([found, Neighbors(distances, indices + number * SHARD)], k)
        return found

    def _pack(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Aligned int8 rows, and what each adds to all of its scores."""
        packed = rows.new_empty(len(rows), self.width, dtype=torch.int8)
        constants = rows.new_empty(len(rows), dtype=torch.int32)
        with torch.cuda.device_of(rows):  # Triton launches on the current card
            kernels.pack_queries[(len(rows),)](
                raw=rows,
                columns=self.columns,
                origins=self.origins,
                queries=packed,
                constants=constants,
                raw_width=rows.shape[1],
                n_varying=self.n_varying,
                width=self.width,
            )
        return packed, constants


class _Shard:
    """As many packed references as one program of `pick_nearest` can choose from."""

    def __init__(self, rows: Tensor) -> None:
        self.size = len(rows)
        self.n_groups = -(-self.size // BAND) * BAND // GROUP
        slots = torch.arange(self.n_groups * GROUP, device=rows.device)
        positions = slots % GROUP
        interleaved = positions * self.n_groups + slots // GROUP
        empty = interleaved >= self.size
        self.references = rows[interleaved.clamp(max=self.size - 1)].masked_fill_(empty[:, None], 0)
        norms = torch.cat([part.int().square().sum(dim=1) for part in self.references.split(8192)])
        keys = (norms - kernels.SCORE_SHIFT.value) * GROUP + positions
        self.base_keys = keys.masked_fill_(empty, kernels.NO_KEY.value).int()

    def search(self, queries: Tensor, constants: Tensor, k: int, tile: Tile) -> Neighbors:
        (n_queries, width), k = queries.shape, min(k, self.size)
        kept = self.base_keys.new_empty(n_queries, self.n_groups, KEPT)
        distances = queries.new_empty(n_queries, k, dtype=torch.int64)
        indices = torch.empty_like(distances)
        inputs = queries, self.references, self.base_keys, kept
        grid = BAND // tile.references, -(-n_queries // tile.queries), len(self.references) // BAND
        with torch.cuda.device_of(queries):
            kernels.keep_best_per_group[grid](
                *inputs,
                n_queries=n_queries,
                n_groups=self.n_groups,
                width=width,
                QUERIES=tile.queries,
                REFERENCES=tile.references,
                DEPTH=tile.depth,
                num_warps=tile.warps,
                num_stages=tile.stages,
            )
            # One warp needs no barriers, and at a depth of 32 a rescan fits its registers.
            kernels.pick_nearest[(n_queries,)](
                *inputs,
                constants=constants,
                distances=distances,
                indices=indices,
                k=k,
                n_groups=self.n_groups,
                width=width,
                DEPTH=32,
                num_warps=1,
                num_stages=1,
            )
        return Neighbors(distances, indices)
