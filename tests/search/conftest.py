import pytest
import torch

from digitknn import Index
from digitknn.search import backends
from digitknn.search.cpu import backend as cpu

cuda = pytest.mark.cuda


@pytest.fixture
def always_prune(monkeypatch):
    for threshold in ("QUERIES_TO_REPAY", "BYTES_TO_REPAY", "MIN_REFERENCES"):
        monkeypatch.setattr(cpu, threshold, 0)


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """Offer the Triton back end on the CPU, where its kernels run in the interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("the interpreter is off where there is a card")
    first, *rest = backends.CANDIDATES
    others = [candidate for candidate in rest if candidate.name != "int8"]
    monkeypatch.setattr(backends, "CANDIDATES", (first._replace(devices=("cpu",)), *others))


@pytest.fixture
def no_fast_paths(monkeypatch):
    plain = tuple(candidate for candidate in backends.CANDIDATES if not candidate.fast_path)
    monkeypatch.setattr(backends, "CANDIDATES", plain)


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
    "int8 cpu always_prune",
    "triton cpu triton_on_cpu",
    pytest.param("torch cuda", marks=cuda),
    pytest.param("triton cuda", marks=cuda),
]


@pytest.fixture(params=BYTES + REAL)
def build(request):
    return builder(request)


@pytest.fixture(params=REAL)
def build_real(request):
    return builder(request)
