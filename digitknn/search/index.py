"""`Index`: validation and batching, written once above the back ends."""

import functools
import numbers
from typing import Any

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.constants import Metric
from digitknn._utils.tensors import TensorLike, as_tensor
from digitknn.devices import DeviceLike, cpu_if_card_is_full, free_bytes, resolve_device
from digitknn.errors import InputError
from digitknn.search.backends import NAMES, Backends, Built
from digitknn.search.contract import Neighbors, concatenate
from digitknn.search.metrics import power_of, to_directions
from digitknn.search.quantization import Quantizer, find_bytes

CPU_WORKING_BYTES = 64 << 20
CUDA_WORKING_BYTES = 512 << 20
UNDERFLOW = 1e-290  # below this, terms of a distance may have been rounded to nothing


class Index:
    """Exact nearest neighbours among a copy of `references`, (n_references, ...), on a device.

    `metric` is "minkowski", with the power `p`, or "euclidean", "manhattan" or "cosine".
    `backend` is "auto", or one of "triton", "int8", "torch" and "real"; a back end asked for by
    name raises where it cannot serve. With "auto" the next one takes over, and the CPU is the last.
    An index never changes, and threads may share it.

    Attributes:
        references: (n_references, width), uint8 if the data are really bytes, else float64.
        backend: the name of the back end that served the latest search.
    """

    def __init__(
        self,
        references: TensorLike,
        p: float = 2,
        device: DeviceLike = "auto",
        backend: str = "auto",
        metric: Metric = "minkowski",
    ) -> None:
        self.metric, self.p = metric, power_of(metric, p)
        if backend not in NAMES:
            raise InputError(f"unknown back end {backend!r}: use one of {', '.join(NAMES)}")
        rows = _as_rows(references, "references")
        if rows.numel() == 0:
            raise InputError(f"references must not be empty, but have shape {tuple(rows.shape)}")
        chosen, self._asked_for = resolve_device(device), (device, backend)
        self._width = rows.shape[1]
        self._gives_integers = rows.dtype == torch.uint8 and self.p == 2 and metric != "cosine"
        may_be_bytes = self.p in (1, 2) and metric != "cosine" and backend != "real"
        found = find_bytes(rows) if may_be_bytes else None
        if found is None and backend not in ("auto", "real"):
            raise InputError(f"the {backend} back end takes only bytes with p=2; use auto")
        self._quantizer: Quantizer | None
        rows, self._quantizer = found or (rows, None)

        def store(device: torch.device) -> Tensor:
            if metric == "cosine":
                return to_directions(rows.to(device), are_queries=False)
            return _copy(rows, device, np.uint8 if found else np.float64)

        self.references = cpu_if_card_is_full(store, chosen, may_leave=backend == "auto")
        self.device = self.references.device
        self._backends = Backends(self.references, self.p, backend)
        self.backend, _ = self._backends.serve(n_queries=0, k=1, work=lambda _: None)
        self._card_bytes = _spare_card_bytes(self.device)

    def __len__(self) -> int:
        return len(self.references)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data alone, so that the machine that loads it chooses its own back end."""
        rows = self.references[:, : self._width].cpu()
        if self._gives_integers:
            rows = rows.byte()
        elif self._quantizer:
            rows = self._quantizer.dequantize(rows)
        return Index, (rows, self.p, *self._asked_for, self.metric)

    def prepare(self, n_queries: int = 1_000_000, k: int = 1) -> None:
        """Do now the set-up that so many queries will repay, instead of during a search."""
        self._backends.serve(n_queries, k, work=lambda _: None)

    def search(self, queries: TensorLike, k: int = 20) -> Neighbors:
        """The k nearest references of each of `queries`, (n_queries, ...).

        Returns distances and indices, both (n_queries, k), in (distance, index) order and on
        the queries' device. A distance is the sum of |difference|^p, without the root, or
        1 - cos. It is int64 if both sides are uint8 and p=2, else float64.
        """
        rows = _as_rows(queries, "queries")
        if rows.shape[1] != self._width:
            raise InputError(
                f"queries have {rows.shape[1]} values each, but references have {self._width}"
            )
        k = check_k(k, len(self))
        if self._quantizer is None or (rows.dtype == torch.uint8 and self._quantizer.divisor == 1):
            found = self._in_batches(self._backends, rows, k)
            return self._in_callers_units(found, as_integers=rows.dtype == torch.uint8)
        quantized, lossless = self._quantizer.quantize(rows)
        found = self._in_callers_units(self._in_batches(self._backends, quantized[lossless], k))
        if lossless.all():
            return found
        distances = found.distances.new_empty(len(rows), k)
        indices = found.indices.new_empty(len(rows), k)
        distances[lossless], indices[lossless] = found
        others = self._in_batches(self._as_reals, rows[~lossless], k)
        distances[~lossless], indices[~lossless] = others
        return Neighbors(distances, indices)

    def search_self(self, k: int = 20, rows: slice = slice(None)) -> Neighbors:
        """Leave-one-out: the k nearest other references of each reference, or of some `rows`."""
        k = check_k(k, len(self) - 1)
        queries = self.references[rows, : self._width]
        distances, indices = self._in_batches(self._backends, queries, k + 1)
        own = indices == torch.arange(len(self), device=self.device)[rows, None]
        # Among more than k duplicates a row may miss itself. It then drops its last neighbour.
        after_own = own[:, :k].cumsum(dim=1) > 0
        others = Neighbors(
            distances[:, 1:].where(after_own, distances[:, :k]),
            indices[:, 1:].where(after_own, indices[:, :k]),
        )
        return self._in_callers_units(others, as_integers=True)

    def _in_callers_units(self, found: Neighbors, as_integers: bool = False) -> Neighbors:
        if as_integers and self._gives_integers:
            return Neighbors(found.distances.long(), found.indices)
        unit = self._quantizer.divisor**self.p if self._quantizer else 1
        unit = 2 if self.metric == "cosine" else unit
        return Neighbors(found.distances.double() / unit, found.indices)

    @functools.cached_property
    def _as_reals(self) -> Backends:
        """For queries that are not bytes, although the references are."""
        assert self._quantizer is not None
        if (wanted := self._backends.wanted) != "auto":
            raise InputError(f"the {wanted} back end takes only queries that are bytes; use auto")
        dequantize = self._quantizer.dequantize  # to eight times the size
        reals = cpu_if_card_is_full(lambda to: dequantize(self.references.to(to)), self.device)
        return Backends(reals, self.p, "auto")

    def _in_batches(self, backends: Backends, rows: Tensor, k: int) -> Neighbors:
        if len(rows) == 0:
            indices = rows.new_empty(0, k, dtype=torch.int64)
            return Neighbors(indices.double(), indices)
        search = functools.partial(self._search_with, rows=rows, k=k)
        self.backend, found = backends.serve(len(rows), k, search)
        return found

    def _search_with(self, built: Built, rows: Tensor, k: int) -> Neighbors:
        backend, references = built
        parts, start = [], 0
        room = CPU_WORKING_BYTES if references.is_cpu else self._card_bytes
        size = max(1, room // backend.bytes_per_query(k))
        while start < len(rows):
            try:
                batch = rows[start : start + size].to(references).contiguous()
                if self.metric == "cosine":
                    batch = to_directions(batch, are_queries=True)
                found = backend.search(batch, k)
            except torch.OutOfMemoryError:  # the card has filled up since the index was built
                size = min(size, len(rows) - start) // 2
                if size == 0:
                    raise
            else:
                if batch.is_floating_point():
                    self._check_range(found, batch, references)
                parts.append(Neighbors(*(tensor.to(rows.device) for tensor in found)))
                start += size
        return concatenate(parts)

    def _check_range(self, found: Neighbors, queries: Tensor, references: Tensor) -> None:
        low, high = map(float, found.distances.aminmax())
        if not np.isfinite(high):
            raise InputError(f"distances overflow with p={self.p}: scale the data down")
        if low >= UNDERFLOW:
            return
        for distances, indices in zip(found.distances.T, found.indices.T, strict=True):
            tiny = (distances < UNDERFLOW).nonzero()[:, 0]
            if len(tiny) == 0:
                return
            if not torch.equal(queries[tiny], references[indices[tiny]]):
                raise InputError(f"distances underflow with p={self.p}: scale the data up")


def _copy(rows: Tensor, device: torch.device, dtype: type) -> Tensor:
    if device.type == "cuda":
        return rows.to(device, torch.uint8 if dtype is np.uint8 else torch.float64, copy=True)
    # NumPy asks for huge pages, which are quicker to fill and to read at random.
    return torch.from_numpy(np.empty(rows.shape, dtype)).copy_(rows)


def check_k(k: int, n_references: int) -> int:
    """Returns k as a plain int: Triton takes no NumPy integer, and a small one would overflow."""
    if not isinstance(k, numbers.Integral) or int(k) < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}")
    if int(k) > n_references:
        raise InputError(f"k is {k}, but there are only {n_references} references to choose from")
    return int(k)


def _as_rows(data: TensorLike, name: str) -> Tensor:
    tensor = as_tensor(data, name)
    if tensor.ndim < 2:
        raise InputError(f"{name} must have shape (n, ...), not {tuple(tensor.shape)}")
    if tensor.is_floating_point() and tensor.numel():
        low, high = map(float, tensor.aminmax())
        if not (np.isfinite(low) and np.isfinite(high)):
            raise InputError(f"{name} contain {'NaN' if np.isnan(low) else 'infinity'}")
    return tensor.flatten(1).contiguous()


def _spare_card_bytes(device: torch.device) -> int:
    return min(CUDA_WORKING_BYTES, free_bytes(device) // 2) if device.type == "cuda" else 0
