"""`Index`: validation and batching, written once above the back ends."""

import functools
import math
import numbers
from typing import Any

import torch
from torch import Tensor

from digitknn._utils.tensors import as_tensor
from digitknn.devices import DeviceLike, resolve_device
from digitknn.errors import InputError
from digitknn.search.backends import NAMES, Backends
from digitknn.search.contract import Neighbors
from digitknn.search.quantization import Disguise, find_bytes

CPU_WORKING_BYTES = 64 << 20
CUDA_WORKING_BYTES = 512 << 20


class Index:
    """Exact nearest neighbours among a copy of `references`, (n_references, ...), on a device.

    `p` is the Minkowski power. `backend` is "auto", or one of "triton", "int8", "torch" and
    "real"; a back end asked for by name raises where it cannot serve. An index never changes,
    and threads may share it.

    Attributes:
        references: (n_references, width), uint8 if the data are really bytes, else float64.
        backend: the name of the back end that served the latest search.
    """

    def __init__(
        self, references: Any, p: float = 2, device: DeviceLike = "auto", backend: str = "auto"
    ) -> None:
        _check_p(p)
        if backend not in NAMES:
            raise InputError(f"unknown back end {backend!r}: use one of {', '.join(NAMES)}")
        rows = _as_rows(references, "references")
        if rows.numel() == 0:
            raise InputError(f"references must not be empty, but have shape {tuple(rows.shape)}")
        self.p, self.device = p, resolve_device(device)
        self._asked_for = device, backend
        self._gives_integers = rows.dtype == torch.uint8 and p == 2
        found = find_bytes(rows) if p == 2 and backend != "real" else None
        if found is None and backend not in ("auto", "real"):
            raise InputError(f"the {backend} back end takes only bytes with p=2; use auto")
        self._disguise: Disguise | None
        rows, self._disguise = found or (rows, None)
        self.references = rows.to(self.device, torch.uint8 if found else torch.float64, copy=True)
        self._backends = Backends(self.references, p, backend)
        self.backend, _ = self._backends.choose(n_queries=0, k=1)
        self._working_bytes = _working_bytes(self.device)

    def __len__(self) -> int:
        return len(self.references)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data alone, so that the machine that loads it chooses its own back end."""
        rows = self.references.cpu()
        if self._gives_integers:
            rows = rows.byte()
        elif self._disguise:
            rows = self._disguise.put_on(rows)
        return Index, (rows, self.p, *self._asked_for)

    def prepare(self, n_queries: int = 1_000_000, k: int = 1) -> None:
        """Do now the set-up that so many queries will repay, instead of during a search."""
        self._backends.choose(n_queries, k)

    def search(self, queries: Any, k: int = 20) -> Neighbors:
        """The k nearest references of each of `queries`, (n_queries, ...).

        Returns distances and indices, both (n_queries, k), in (distance, index) order and on
        the queries' device. A distance is the sum of |difference|^p, without the root: int64
        if both sides are uint8 and p=2, else float64.
        """
        rows = _as_rows(queries, "queries")
        if rows.shape[1] != self.references.shape[1]:
            raise InputError(
                f"queries have {rows.shape[1]} values each, "
                f"but references have {self.references.shape[1]}"
            )
        check_k(k, len(self))
        if self._gives_integers and rows.dtype == torch.uint8:
            distances, indices = self._in_batches(self._backends, rows, int(k))
            return Neighbors(distances.long(), indices)
        return self._search_any_numbers(rows, int(k))

    def search_self(self, k: int = 20, rows: slice = slice(None)) -> Neighbors:
        """Leave-one-out: the k nearest other references of each reference, or of some `rows`."""
        check_k(k, len(self) - 1)
        distances, indices = self._in_batches(self._backends, self.references[rows], k + 1)
        own = indices == torch.arange(len(self), device=self.device)[rows, None]
        # Among more than k duplicates a row may miss itself. It then drops its last neighbour.
        others = own.byte().argsort(dim=1, stable=True)[:, :k]
        distances = distances.gather(1, others)
        if self._gives_integers:
            distances = distances.long()
        elif self._disguise:
            distances = distances.double() / self._disguise.divisor**2
        return Neighbors(distances, indices.gather(1, others))

    def _search_any_numbers(self, rows: Tensor, k: int) -> Neighbors:
        if self._disguise is None:
            return self._in_batches(self._backends, rows, k)
        nearest_bytes, exact = self._disguise.remove(rows)
        distances = rows.new_empty(len(rows), k, dtype=torch.float64)
        indices = rows.new_empty(len(rows), k, dtype=torch.int64)
        squares, indices[exact] = self._in_batches(self._backends, nearest_bytes[exact], k)
        distances[exact] = squares.double() / self._disguise.divisor**2
        if not exact.all():
            distances[~exact], indices[~exact] = self._in_batches(self._as_reals, rows[~exact], k)
        return Neighbors(distances, indices)

    @functools.cached_property
    def _as_reals(self) -> Backends:
        """For queries that are not bytes, although the references are."""
        assert self._disguise is not None
        if (wanted := self._backends.wanted) != "auto":
            raise InputError(f"the {wanted} back end takes only queries that are bytes; use auto")
        return Backends(self._disguise.put_on(self.references), self.p, "auto")

    def _in_batches(self, backends: Backends, rows: Tensor, k: int) -> Neighbors:
        dtype = backends.references.dtype
        if len(rows) == 0:
            indices = rows.new_empty(0, k, dtype=torch.int64)
            return Neighbors(indices.double(), indices)
        self.backend, backend = backends.choose(len(rows), k)
        parts, start = [], 0
        size = max(1, self._working_bytes // backend.bytes_per_query(k))
        while start < len(rows):
            try:
                found = backend.search(rows[start : start + size].to(self.device, dtype), k)
            except torch.OutOfMemoryError:  # the card has filled up since the index was built
                size = min(size, len(rows) - start) // 2
                if size == 0:
                    raise
            else:
                if dtype == torch.float64 and not found.distances[:, -1].isfinite().all():
                    raise InputError(f"distances overflow with p={self.p}: scale the data down")
                parts.append(Neighbors(*(tensor.to(rows.device) for tensor in found)))
                start += size
        return parts[0] if len(parts) == 1 else Neighbors(*map(torch.cat, zip(*parts, strict=True)))


def _check_p(p: Any) -> None:
    if not (isinstance(p, numbers.Real) and 1 <= float(p) < math.inf):
        raise InputError(f"p must be a finite number of at least 1, not {p!r}")


def check_k(k: Any, n_references: int) -> None:
    if not isinstance(k, numbers.Integral) or int(k) < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}")
    if int(k) > n_references:
        raise InputError(f"k is {k}, but there are only {n_references} references to choose from")


def _as_rows(data: Any, name: str) -> Tensor:
    tensor = as_tensor(data, name)
    if tensor.ndim < 2:
        raise InputError(f"{name} must have shape (n, ...), not {tuple(tensor.shape)}")
    if tensor.is_floating_point() and tensor.numel():
        low, high = map(float, tensor.aminmax())
        if not (math.isfinite(low) and math.isfinite(high)):
            raise InputError(f"{name} contain {'NaN' if math.isnan(low) else 'infinity'}")
    return tensor.flatten(1).contiguous()


def _working_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return CPU_WORKING_BYTES
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return min(CUDA_WORKING_BYTES, (torch.cuda.mem_get_info(device)[0] + cached) // 2)
