"""What every back end promises, and the known answer that holds it to that."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from digitknn.devices import first_line, is_out_of_memory

REPORT_IT = "update torch, and report this as a bug if it stays"


class Neighbors(NamedTuple):
    """Each query's nearest references, in (distance, index) order. Both are (n_queries, k)."""

    distances: Tensor
    indices: Tensor


class Unavailable(Exception):
    """A back end cannot serve this machine or this request. The message says why."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy  # what would bring it back, if that is known


def why_lost(error: Exception, remedy: str | None = None) -> Unavailable:
    """What a back end raised, without the traceback, which would keep its tensors alive."""
    if isinstance(error, Unavailable):
        return Unavailable(str(error), error.remedy)
    if is_out_of_memory(error):
        return Unavailable("it ran out of memory", "free some memory, or use fewer references")
    return Unavailable(f"it raised {type(error).__name__}: {first_line(error)}", remedy)


class Scan(Protocol):
    """Built from references (n, width) and the power p. Rows are contiguous, uint8 or float64."""

    def search(self, queries: Tensor, k: int) -> Neighbors:
        """Distances are sums of |difference|^p: int64 for bytes, else float64."""


class Backend(Scan, Protocol):
    def bytes_per_query(self, k: int) -> int:
        """The working memory that one more query in a batch needs."""

    def prepare(self, n_queries: int, k: int) -> None:
        """Get ready for a search of this size, or raise `Unavailable`."""


def concatenate(parts: Sequence[Neighbors]) -> Neighbors:
    """The results of several batches of queries, as one."""
    if len(parts) == 1:
        return parts[0]
    distances, indices = [part.distances for part in parts], [part.indices for part in parts]
    return Neighbors(torch.cat(distances), torch.cat(indices))


def merge(parts: Sequence[Neighbors], k: int) -> Neighbors:
    """The k nearest of several results, which come in the order of their indices."""
    distances = torch.cat([part.distances for part in parts], dim=1)
    indices = torch.cat([part.indices for part in parts], dim=1)
    distances, order = distances.sort(dim=1, stable=True)
    return Neighbors(distances[:, :k], indices.gather(1, order[:, :k]))


def self_check(build: Callable[[Tensor, float], Scan], like: Tensor, p: float = 2) -> None:
    """Raise `Unavailable` unless a back end finds a known answer, for references `like` these."""
    if failure := _first_self_check(build, like.device, like.dtype, p):
        raise failure.with_traceback(None)


@functools.cache
def _first_self_check(
    build: Callable[[Tensor, float], Scan], device: torch.device, dtype: torch.dtype, p: float
) -> Unavailable | None:
    # The rows span the whole range of a byte, since that is where int8 arithmetic saturates.
    rows = np.random.default_rng(0).integers(0, 256, (190, 176))
    rows[::7], rows[1::7], rows[2::7] = 0, 255, rows[2::7] // 128 * 255
    references, queries, k = rows[:150], rows[150:], 25
    distances = np.stack([(np.abs(references - query) ** p).sum(axis=1) for query in queries])
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(distances, indices, axis=1)
    try:
        scan = build(torch.tensor(references, dtype=dtype, device=device), p)
        for count in (1, len(queries)):  # few and many queries may take different kernels
            found = scan.search(torch.tensor(queries[:count], dtype=dtype, device=device), k)
            expected = distances[:count].tolist(), indices[:count].tolist()
            if (found.distances.tolist(), found.indices.tolist()) != expected:
                return Unavailable("it gave a wrong answer in its self-check", REPORT_IT)
    except Exception as error:  # an import, a compiler or a driver can fail in any way at all
        return why_lost(error)
    return None
