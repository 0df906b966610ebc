"""Which back end serves a request: the first one that is able to and passes its self-check."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from digitknn._utils.notices import SLOWER, say_once
from digitknn.errors import InputError
from digitknn.search.contract import Backend, Unavailable, self_check
from digitknn.search.plain import PlainSearch
from digitknn.search.product import ProductSearch
from digitknn.search.real import RealSearch

# Numba and Triton are slow to load, so each is imported when it is first tried.


def _triton(references: Tensor, p: float) -> Backend:
    from digitknn.search.cuda.fused import FusedSearch

    return FusedSearch(references, p)


def _numba(references: Tensor, p: float) -> Backend:
    from digitknn.search.cpu.backend import CpuSearch

    return CpuSearch(references, p)


class Candidate(NamedTuple):
    name: str
    build: Callable[[Tensor, float], Backend]
    devices: tuple[str, ...]
    dtype: torch.dtype
    powers: tuple[int, ...] | None  # None is any
    remedy: str | None  # what usually brings a fast path back; None marks a path that cannot fail

    def suits(self, references: Tensor, p: float) -> bool:
        is_here = references.device.type in self.devices and references.dtype == self.dtype
        return is_here and (self.powers is None or p in self.powers)


_BOTH = ("cpu", "cuda")
_FIX_TRITON = "install Triton (triton-windows on Windows) and a C compiler"
_FIX_NUMBA = "run pip install --upgrade numba"
CANDIDATES = (
    Candidate("triton", _triton, ("cuda",), torch.uint8, (2,), _FIX_TRITON),
    Candidate("int8", ProductSearch, ("cuda",), torch.uint8, (2,), "update torch and the driver"),
    Candidate("int8", _numba, ("cpu",), torch.uint8, (1, 2), _FIX_NUMBA),
    Candidate("torch", PlainSearch, _BOTH, torch.uint8, (2,), None),
    Candidate("real", RealSearch, _BOTH, torch.uint8, (1,), None),
    Candidate("real", _numba, ("cpu",), torch.float64, None, _FIX_NUMBA),
    Candidate("real", RealSearch, _BOTH, torch.float64, None, None),
)
NAMES = ("auto", *dict.fromkeys(candidate.name for candidate in CANDIDATES))


class Backends:
    """The back ends for one tensor of references. Each is built when it is first needed."""

    def __init__(self, references: Tensor, p: float, wanted: str) -> None:
        self.references, self.p, self.wanted = references, p, wanted
        self._built: dict[Candidate, Backend | Unavailable] = {}
        self._lock = threading.Lock()

    def choose(self, n_queries: int, k: int) -> tuple[str, Backend]:
        failures: dict[Candidate, Unavailable] = {}
        for candidate in CANDIDATES:
            if candidate.suits(self.references, self.p) and self.wanted in ("auto", candidate.name):
                try:
                    with self._lock:
                        backend = self._get(candidate)
                        backend.prepare(n_queries, k)
                except Unavailable as error:
                    failures[candidate] = error
                    continue
                for failed, failure in failures.items():
                    say_once(f"{SLOWER}: {_explain(failed, failure)}.")
                return candidate.name, backend
        if failures:
            raise InputError(f"{_explain(*failures.popitem())}; or use auto")
        where = f"on {self.references.device.type} with p={self.p}"
        raise InputError(f"the {self.wanted} back end does not run {where}; use auto")

    def _get(self, candidate: Candidate) -> Backend:
        if candidate not in self._built:
            try:
                if candidate.remedy:
                    self_check(candidate.build, self.references, 1 if self.p == 1 else 2)
                self._built[candidate] = candidate.build(self.references, self.p)
            except Unavailable as error:
                self._built[candidate] = error
        built = self._built[candidate]
        if isinstance(built, Unavailable):
            raise built.with_traceback(None)
        return built


def _explain(candidate: Candidate, failure: Unavailable) -> str:
    remedy = failure.remedy or candidate.remedy
    return f"the {candidate.name} back end cannot be used, as {failure}. To get it, {remedy}"
