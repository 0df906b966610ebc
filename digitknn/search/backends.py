"""Which back end serves a request: the first one that is able to and passes its self-check."""

import importlib
import threading
from typing import NamedTuple

import torch
from torch import Tensor

from digitknn.errors import InputError
from digitknn.search.contract import Backend, Unavailable, self_check


class Candidate(NamedTuple):
    name: str
    dtype: torch.dtype
    devices: tuple[str, ...]
    where: str  # imported only when it is tried: Numba and Triton are slow to load
    fast_path: bool


CANDIDATES = (
    Candidate("triton", torch.uint8, ("cuda",), "cuda.fused:FusedSearch", fast_path=True),
    Candidate("int8", torch.uint8, ("cpu",), "cpu.backend:CpuSearch", fast_path=True),
    Candidate("torch", torch.uint8, ("cpu", "cuda"), "plain:PlainSearch", fast_path=False),
    Candidate("real", torch.float64, ("cpu",), "cpu.backend:CpuSearch", fast_path=True),
    Candidate("real", torch.float64, ("cpu", "cuda"), "real:RealSearch", fast_path=False),
)
NAMES = ("auto", *dict.fromkeys(candidate.name for candidate in CANDIDATES))


class Backends:
    """The back ends for one tensor of references. Each is built when it is first needed."""

    def __init__(self, references: Tensor, p: float, wanted: str) -> None:
        self.references, self.p, self.wanted = references, p, wanted
        self._built: dict[Candidate, Backend] = {}
        self._refused: dict[Candidate, str] = {}
        self._lock = threading.Lock()

    def choose(self, n_queries: int, k: int) -> tuple[str, Backend]:
        device, dtype = self.references.device, self.references.dtype
        reason = f"it does not run on {device.type}"
        for candidate in CANDIDATES:
            suits = candidate.dtype == dtype and device.type in candidate.devices
            if suits and self.wanted in ("auto", candidate.name):
                try:
                    with self._lock:
                        backend = self._get(candidate)
                        backend.prepare(n_queries, k)
                    return candidate.name, backend
                except Unavailable as error:
                    reason = str(error)
        raise InputError(f"the {self.wanted} back end cannot be used: {reason}; use auto")

    def _get(self, candidate: Candidate) -> Backend:
        if candidate not in self._built and candidate not in self._refused:
            try:
                self._built[candidate] = self._build(candidate)
            except (ImportError, Unavailable) as error:
                self._refused[candidate] = str(error)
        if candidate in self._refused:
            raise Unavailable(self._refused[candidate])
        return self._built[candidate]

    def _build(self, candidate: Candidate) -> Backend:
        module, _, name = candidate.where.partition(":")
        build = getattr(importlib.import_module(f"digitknn.search.{module}"), name)
        device = self.references.device
        if candidate.fast_path and (failure := self_check(build, device, candidate.dtype)):
            raise Unavailable(failure)
        backend: Backend = build(self.references, self.p)
        return backend
