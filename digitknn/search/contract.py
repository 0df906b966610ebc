"""What every back end promises, and the known answer that holds it to that."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor


class Neighbors(NamedTuple):
    """Each query's nearest references, in (distance, index) order. Both are (n_queries, k)."""

    distances: Tensor
    indices: Tensor


class Unavailable(Exception):
    """A back end cannot serve this machine or this request. The message says why."""


class Scan(Protocol):
    """Built from references (n, width) and the power p. Rows are contiguous, uint8 or float64."""

    def search(self, queries: Tensor, k: int) -> Neighbors:
        """Distances are sums of |difference|^p: int64 for bytes, else float64."""


class Backend(Scan, Protocol):
    def bytes_per_query(self, k: int) -> int:
        """The working memory that one more query in a batch needs."""

    def prepare(self, n_queries: int, k: int) -> None:
        """Get ready for a search of this size, or raise `Unavailable`."""


def merge(parts: Sequence[Neighbors], k: int) -> Neighbors:
    """The k nearest of several results, which come in the order of their indices."""
    distances = torch.cat([part.distances for part in parts], dim=1)
    indices = torch.cat([part.indices for part in parts], dim=1)
    distances, order = distances.sort(dim=1, stable=True)
    return Neighbors(distances[:, :k], indices.gather(1, order[:, :k]))


@functools.cache
def self_check(
    backend: Callable[[Tensor, float], Scan], device: torch.device, dtype: torch.dtype
) -> str | None:
    """Why `backend` must not be trusted here, or None. It runs once a process.

    The rows span the whole range of a byte, since that is where int8 arithmetic saturates.
    """
    rows = np.random.default_rng(0).integers(0, 256, (190, 176))
    rows[::7], rows[1::7], rows[2::7] = 0, 255, rows[2::7] // 128 * 255
    references, queries, k = rows[:150], rows[150:], 25
    distances = np.stack([((references - query) ** 2).sum(axis=1) for query in queries])
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    expected = np.take_along_axis(distances, indices, axis=1), indices
    try:
        candidate = backend(torch.tensor(references, dtype=dtype, device=device), 2)
        for count in (1, len(queries)):  # few and many queries may take different kernels
            found = candidate.search(torch.tensor(queries[:count], dtype=dtype, device=device), k)
            if any(a.tolist() != b[:count].tolist() for a, b in zip(found, expected, strict=True)):
                return "it gave a wrong answer in its self-check"
    except Unavailable as error:
        return str(error)
    except Exception as error:  # a compiler or a driver can fail in any way at all
        first_line = str(error).strip().partition("\n")[0]
        return f"its self-check raised {type(error).__name__}: {first_line}"
    return None
