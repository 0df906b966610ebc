"""Each way in which a fast path cannot serve: `auto` goes on, and a name raises."""

import sys

import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index, InputError
from digitknn.search.contract import Neighbors, self_check
from digitknn.search.cpu.direct import DirectScan
from digitknn.search.cpu.pruned import PrunedScan

REFERENCES, QUERIES = random_bytes(300, 40), random_bytes(2, 40, seed=1)


@pytest.fixture(autouse=True)
def fresh_self_checks():
    self_check.cache_clear()
    yield
    self_check.cache_clear()


def assert_falls_back(name, cause, references=REFERENCES, k=5):
    index = Index(references, device="cpu")
    assert_exact(index, references, references[:2], k)
    assert index.backend == "torch"
    with pytest.raises(InputError, match=cause):
        Index(references, device="cpu", backend=name).search(references[:2], k)


def spoil(monkeypatch, scan):
    search = scan.search

    def off_by_one(self, queries, k):
        distances, indices = search(self, queries, k)
        return Neighbors(distances + 1, indices)

    monkeypatch.setattr(scan, "search", off_by_one)


def test_int8_gives_wrong_sums(monkeypatch):
    spoil(monkeypatch, DirectScan)
    assert_falls_back("int8", "wrong answer")


def test_numba_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "digitknn.search.cpu.backend", None)
    assert_falls_back("int8", "cannot be used")


def test_pruning_gives_wrong_sums(monkeypatch, always_prune):
    spoil(monkeypatch, PrunedScan)
    assert_exact(Index(REFERENCES, device="cpu"), REFERENCES, QUERIES, 5)


def test_triton_is_preferred(triton_on_cpu):
    assert Index(REFERENCES, device="cpu").backend == "triton"


def test_triton_is_not_installed(triton_on_cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "digitknn.search.cuda.fused", None)
    assert_falls_back("triton", "cannot be used")


def test_an_older_card(triton_on_cpu, monkeypatch):
    monkeypatch.setattr("digitknn.search.cuda.fused._capability", lambda device: (7, 5))
    assert_falls_back("triton", "capability 8.0")


def test_no_c_compiler(triton_on_cpu, monkeypatch):
    def launch(*_):
        raise RuntimeError("Failed to find C compiler.\nMore advice")

    monkeypatch.setattr("digitknn.search.cuda.fused._Shard.search", launch)
    assert_falls_back("triton", "Failed to find C compiler.; use auto")


def test_triton_gives_wrong_sums(triton_on_cpu, monkeypatch):
    from digitknn.search.cuda.fused import FusedSearch

    spoil(monkeypatch, FusedSearch)
    assert_falls_back("triton", "wrong answer")


def test_k_past_the_limit(triton_on_cpu):
    assert_falls_back("triton", "k up to 256", k=257)


def test_width_past_the_limit(triton_on_cpu):
    assert_falls_back("triton", "at most 1024", random_bytes(10, 1025))


def test_triton_on_the_cpu():
    with pytest.raises(InputError, match="does not run on cpu"):
        Index(REFERENCES, device="cpu", backend="triton")


@pytest.mark.parametrize(("cuda", "cause"), [(None, "built without CUDA"), ("13", "no CUDA card")])
def test_no_cuda(monkeypatch, cuda, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert Index(REFERENCES).device.type == "cpu"
    with pytest.raises(InputError, match=cause):
        Index(REFERENCES, device="cuda")
