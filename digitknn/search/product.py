"""The `int8` back end on CUDA: one int8 matrix product, in torch alone.

It runs on the tensor cores of every card from the T4 on, and needs no compiler. A CPU with VNNI
uses it too, for data that cannot be pruned.

With bytes shifted to int8, |q - r|² = |q|² + |r|² % 2 - 2 (q·r - |r|² // 2). Spare columns fold
|r|² // 2 into the product, so the product itself is a *score*: the higher, the nearer. The k best
scores lie in the k groups with the best maxima, so the matrix is written once and read once.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from digitknn.search.contract import Neighbors, Unavailable

GROUP = 64
MAX_WIDTH = 1 << 15  # scores then fit an int32, with room below them for LOWEST
LOWEST = -(1 << 31)
# cuBLAS wants more than 16 rows, and is fastest when rows and columns come in such multiples.
ROW_MULTIPLE, WIDTH_MULTIPLE = 32, 16
LARGEST = 127


class ProductSearch:
    def __init__(self, references: Tensor, p: float) -> None:
        self.size, self.width = references.shape
        if references.is_cuda and torch.cuda.get_device_capability(references.device) < (7, 5):
            raise Unavailable("this card has no int8 tensor cores", "use a T4 or a newer card")
        if self.width > MAX_WIDTH:
            raise Unavailable(f"it takes at most {MAX_WIDTH:,} values a row", "use narrower rows")
        signed = _signed(references)
        norms = torch.cat([_squared_norms(part) for part in signed.split(4096)])
        # An odd norm adds 1 to the distance, so even ones come first. Of equal scores, the
        # first is then always the one to take.
        parities, order = (norms % 2).sort(stable=True)
        middle = int(norms.min() + norms.max()) // 4
        extra, factors = _as_columns(middle - norms // 2)
        spare = -(self.width + len(factors)) % WIDTH_MULTIPLE
        filler = -self.size % GROUP
        self.references = pad(torch.cat([signed, extra], dim=1)[order], (0, spare, 0, filler))
        self.blank_query = pad(factors, (self.width, spare))
        # A key, (distance - |q|²) * size + index, is its base less 2 * size * score.
        base_keys = (parities + 2 * middle) * self.size + order
        self.base_keys = pad(base_keys, (0, filler)).view(-1, GROUP)
        self.groups = torch.arange(len(self.base_keys), device=references.device)

    def bytes_per_query(self, k: int) -> int:
        members = min(k, len(self.groups)) * GROUP
        return 4 * len(self.references) + 12 * len(self.groups) + 20 * members + 16 * self.width

    def prepare(self, n_queries: int, k: int) -> None:
        """There is nothing to set up."""

    def search(self, queries: Tensor, k: int) -> Neighbors:
        n, n_groups, signed = len(queries), len(self.groups), _signed(queries)
        rows = self.blank_query.repeat(n + -n % ROW_MULTIPLE, 1)
        rows[:n, : self.width] = signed
        scores = torch._int_mm(rows, self.references.T)[:n]  # the one layout that a T4 takes
        scores[:, self.size :].fill_(LOWEST)
        scores = scores.view(n, n_groups, GROUP)

        group_keys = self.groups.sub(scores.amax(dim=2), alpha=n_groups)
        best = group_keys.topk(min(k, n_groups), dim=1, largest=False, sorted=False).indices
        members = scores.gather(1, best[:, :, None].expand(-1, -1, GROUP))
        keys = self.base_keys[best].sub_(members, alpha=2 * self.size).flatten(1)
        keys = keys.topk(k, dim=1, largest=False).values
        return Neighbors(
            (keys // self.size).add_(_squared_norms(signed)[:, None]), keys % self.size
        )


def has_vnni() -> bool:
    """On a CPU without these instructions, the int8 product is slower than a float32 one."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_vnni_supported()


def _signed(rows: Tensor) -> Tensor:
    """Bytes minus 128."""
    return (rows ^ 128).view(torch.int8)


def _squared_norms(signed: Tensor) -> Tensor:
    return signed.short().square_().sum(dim=1)


def _as_columns(values: Tensor) -> tuple[Tensor, Tensor]:
    """int8 columns and int8 factors, such that columns @ factors == values."""
    coarse, fine = values // LARGEST, values % LARGEST
    count = int(coarse.abs().max()) // LARGEST + 1
    # (x + 0) // n + ... + (x + n - 1) // n == x, which is Hermite's identity.
    parts = (coarse[:, None] + torch.arange(count, device=values.device)) // count
    columns = torch.cat([fine[:, None], parts], dim=1).to(torch.int8)
    return columns, columns.new_tensor([1, *[LARGEST] * count])
