"""Which back end serves a request: the first that can, passes its self-check and does not fail."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from digitknn._utils.notices import SLOWER, say_once
from digitknn.errors import InputError
from digitknn.search.contract import REPORT_IT, Backend, Unavailable, self_check, why_lost
from digitknn.search.cpu.backend import CpuSearch
from digitknn.search.cuda import tiles
from digitknn.search.plain import PlainSearch
from digitknn.search.product import ProductSearch
from digitknn.search.real import RealSearch


def _triton(references: Tensor, p: float) -> Backend:
    # Before the slow import, so that nobody is sent to install Triton for too old a card.
    if tiles.capability(references.device) < tiles.OLDEST:
        raise Unavailable(
            "this card's compute capability is under 8.0", "use an RTX 30 or A100, or newer"
        )
    from digitknn.search.cuda.fused import FusedSearch

    return FusedSearch(references, p)


class Candidate(NamedTuple):
    name: str
    build: Callable[[Tensor, float], Backend]
    devices: tuple[str, ...]
    dtype: torch.dtype
    powers: tuple[int, ...] | None  # None is any
    remedy: str | None  # what usually brings a fast path back; None marks plain torch

    def suits(self, device: str, dtype: torch.dtype, p: float) -> bool:
        is_here = device in self.devices and dtype == self.dtype
        return is_here and (self.powers is None or p in self.powers)


_BOTH = ("cpu", "cuda")
_FIX_TRITON = "install Triton (triton-windows on Windows) and a C compiler"
_FIX_NUMBA = "run pip install --upgrade numba"
CANDIDATES = (
    Candidate("triton", _triton, ("cuda",), torch.uint8, (2,), _FIX_TRITON),
    Candidate("int8", ProductSearch, ("cuda",), torch.uint8, (2,), "update torch and the driver"),
    Candidate("int8", CpuSearch, ("cpu",), torch.uint8, (1, 2), _FIX_NUMBA),
    Candidate("torch", PlainSearch, _BOTH, torch.uint8, (2,), None),
    Candidate("real", RealSearch, _BOTH, torch.uint8, (1,), None),
    Candidate("real", CpuSearch, ("cpu",), torch.float64, None, _FIX_NUMBA),
    Candidate("real", RealSearch, _BOTH, torch.float64, None, None),
)
NAMES = ("auto", *dict.fromkeys(candidate.name for candidate in CANDIDATES))


class Option(NamedTuple):
    candidate: Candidate
    leaves_card: bool  # it searches a copy of the references on the CPU


class Built(NamedTuple):
    backend: Backend
    references: Tensor  # on the back end's device


class Backends:
    """The back ends for one tensor of references. Each is built when it is first needed."""

    def __init__(self, references: Tensor, p: float, wanted: str) -> None:
        self.references, self.p, self.wanted = references, p, wanted
        self._options = self._options_on(references.device.type, leaves_card=False)
        if not self._options:
            where = f"on {references.device.type} with p={p}"
            raise InputError(f"the {wanted} back end does not run {where}; use auto")
        if wanted == "auto" and references.device.type != "cpu":
            self._options += self._options_on("cpu", leaves_card=True)
        self._built: dict[Option, Built | Unavailable] = {}
        self._lock = threading.Lock()

    def serve[Result](
        self, n_queries: int, k: int, work: Callable[[Built], Result]
    ) -> tuple[str, Result]:
        """Do `work` with the first back end that gets through it. Returns its name too."""
        failures: dict[Option, Unavailable] = {}
        for option in self._options:
            try:
                result = work(self._prepared(option, n_queries, k))
            except InputError:
                raise
            except Unavailable as failure:
                failures[option] = failure
            except Exception as error:  # memory, a compiler or a driver can fail in any way
                failures[option] = self._built[option] = why_lost(error, REPORT_IT)
            else:
                _say_what_was_lost(failures, option)
                return option.candidate.name + " on the CPU" * option.leaves_card, result
        advice = "" if self.wanted == "auto" else "; or use auto"
        raise InputError(_explain(*failures.popitem()) + advice)

    def _options_on(self, device: str, leaves_card: bool) -> list[Option]:
        suitable = (c for c in CANDIDATES if c.suits(device, self.references.dtype, self.p))
        return [Option(c, leaves_card) for c in suitable if self.wanted in ("auto", c.name)]

    def _prepared(self, option: Option, n_queries: int, k: int) -> Built:
        with self._lock:
            if option not in self._built:
                self._built[option] = self._build(option)
            built = self._built[option]
            if isinstance(built, Unavailable):
                raise built.with_traceback(None)
            built.backend.prepare(n_queries, k)
        return built

    def _build(self, option: Option) -> Built | Unavailable:
        references = self.references.cpu() if option.leaves_card else self.references
        try:
            # The CPU's back end checks each of its scans when it first compiles it.
            if option.candidate.remedy and option.candidate.build is not CpuSearch:
                self_check(option.candidate.build, references, 1 if self.p == 1 else 2)
            return Built(option.candidate.build(references, self.p), references)
        except Unavailable as failure:
            return why_lost(failure)


def _say_what_was_lost(failures: dict[Option, Unavailable], serving: Option) -> None:
    if serving.leaves_card:  # what stopped the card's last back end says enough
        *_, last = (option for option in failures if not option.leaves_card)
        say_once(f"Searching on the CPU: {_explain(last, failures[last])}.")
    for option, failure in failures.items():
        if option.leaves_card == serving.leaves_card:
            say_once(f"{SLOWER}: {_explain(option, failure)}.")


def _explain(option: Option, failure: Unavailable) -> str:
    name, remedy = option.candidate.name, failure.remedy or option.candidate.remedy
    return f"the {name} back end cannot be used, as {failure}. To get it, {remedy}"
