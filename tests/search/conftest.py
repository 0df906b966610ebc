import math

import pytest
import torch

from digitknn import Index
from digitknn.search import backends
from digitknn.search.cpu import backend as cpu
from digitknn.search.product import has_vnni

cuda = pytest.mark.cuda
INT_MM = torch._int_mm


@pytest.fixture(autouse=True)
def always_compile(monkeypatch):
    """Else the first small searches of a process would test plain torch, and not the kernels."""
    monkeypatch.setattr(cpu, "PLAIN_PRODUCTS", 0)


@pytest.fixture
def never_compile(monkeypatch, always_compile):
    monkeypatch.setattr(cpu, "PLAIN_PRODUCTS", math.inf)


@pytest.fixture
def without_vnni(monkeypatch):
    monkeypatch.setattr("digitknn._utils.simd.multiplies_bytes", lambda: False)


@pytest.fixture
def always_coarse(monkeypatch):
    """Whatever the data. A CPU without VNNI takes portable code for the products."""
    monkeypatch.setattr("digitknn._utils.simd.multiplies_bytes", lambda: True)
    monkeypatch.setattr("digitknn.search.cpu.coarse._near_distance", lambda *_: math.inf)
    monkeypatch.setattr("digitknn.search.cpu.dots.MIN_QUERIES", 0)


@pytest.fixture
def always_prune(monkeypatch):
    for threshold in ("QUERIES_TO_REPAY", "BYTES_TO_REPAY", "MIN_REFERENCES"):
        monkeypatch.setattr(cpu, threshold, 0)
    monkeypatch.setattr(cpu, "has_vnni", lambda: False)


def int_mm_as_on_a_card(left, right):
    """Holds its arguments to CUDA's rules, down to a T4's. The sums are torch's own with VNNI."""
    assert left.dtype == right.dtype == torch.int8
    assert len(left) > 16 and left.shape[1] % 8 == 0 and right.shape[1] % 8 == 0
    assert left.is_contiguous() and right.T.is_contiguous()
    return INT_MM(left, right) if has_vnni() else (left.double() @ right.double()).int()


def offer_on_the_cpu(monkeypatch, *left_out):
    on_cuda = [c for c in backends.CANDIDATES if "cuda" in c.devices and c.name not in left_out]
    monkeypatch.setattr(backends, "CANDIDATES", [c._replace(devices=("cpu",)) for c in on_cuda])
    monkeypatch.setattr(torch, "_int_mm", int_mm_as_on_a_card)


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """The CPU takes a card's back ends. Triton's kernels run in the interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("the interpreter is off where there is a card")
    offer_on_the_cpu(monkeypatch)


@pytest.fixture
def product_on_cpu(monkeypatch):
    """The CPU takes the back ends of a card without Triton."""
    offer_on_the_cpu(monkeypatch, "triton")


@pytest.fixture
def no_fast_paths(monkeypatch):
    monkeypatch.setattr(backends, "CANDIDATES", [c for c in backends.CANDIDATES if not c.remedy])


def builder(request):
    backend, device, *fixtures = request.param.split()
    for fixture in fixtures:
        request.getfixturevalue(fixture)
    return lambda references, p=2: Index(references, p, device, backend)


REAL = [
    "real cpu",
    "real cpu always_prune",
    "real cpu no_fast_paths",
    pytest.param("real cuda", marks=cuda),
]
BYTES = [
    "torch cpu",
    "int8 cpu",
    "int8 cpu never_compile",
    "int8 cpu always_prune without_vnni",
    "int8 cpu always_prune always_coarse",
    "int8 cpu product_on_cpu",
    "triton cpu triton_on_cpu",
    pytest.param("torch cuda", marks=cuda),
    pytest.param("int8 cuda", marks=cuda),
    pytest.param("triton cuda", marks=cuda),
]


@pytest.fixture(params=BYTES + REAL)
def build(request):
    return builder(request)


@pytest.fixture(params=REAL)
def build_real(request):
    return builder(request)
