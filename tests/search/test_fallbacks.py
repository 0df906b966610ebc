"""Each way in which a fast path cannot serve: `auto` goes on and says so, and a name raises."""

import sys

import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index, InputError
from digitknn._utils.notices import say_once
from digitknn.devices import resolve_device, why_no_cuda
from digitknn.search import backends, contract
from digitknn.search.contract import Neighbors
from digitknn.search.product import ProductSearch

REFERENCES, QUERIES = random_bytes(300, 40), random_bytes(2, 40, seed=1)


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    say_once.cache_clear()
    monkeypatch.setattr(contract, "_first_self_check", contract._first_self_check.__wrapped__)


@pytest.fixture
def trusted(monkeypatch):
    """A self-check takes seconds in Triton's interpreter."""
    monkeypatch.setattr(backends, "self_check", lambda *_: None)


@pytest.fixture
def falls_back(caplog):
    def check(name, to, cause, remedy, references=REFERENCES, k=5):
        index = Index(references, device="cpu")
        for _ in range(2):
            assert_exact(index, references, references[:2], k)
        assert index.backend == to
        (message,) = caplog.messages
        assert f"the {name} back end" in message and cause in message and remedy in message
        with pytest.raises(InputError, match=cause):
            Index(references, device="cpu", backend=name).search(references[:2], k)

    return check


def spoil(monkeypatch, scan):
    search = scan.search

    def off_by_one(self, queries, k):
        distances, indices = search(self, queries, k)
        return Neighbors(distances + 1, indices)

    monkeypatch.setattr(scan, "search", off_by_one)


def test_numba_gives_wrong_sums(monkeypatch, falls_back):
    spoil(monkeypatch, pytest.importorskip("digitknn.search.cpu.direct").DirectScan)
    falls_back("int8", "torch", "wrong answer", "report this")


def test_numba_is_missing(monkeypatch, falls_back):
    monkeypatch.setitem(sys.modules, "digitknn.search.cpu.backend", None)
    falls_back("int8", "torch", "ModuleNotFoundError", "pip install")


def test_pruning_gives_wrong_sums(monkeypatch, always_prune, caplog):
    spoil(monkeypatch, pytest.importorskip("digitknn.search.cpu.pruned").PrunedScan)
    assert_exact(Index(REFERENCES, device="cpu"), REFERENCES, QUERIES, 5)
    assert "pruning cannot be used, as it gave a wrong answer" in caplog.text


def test_a_cpus_product_gives_wrong_sums(monkeypatch, always_prune, caplog):
    monkeypatch.setattr("digitknn.search.cpu.backend.has_vnni", lambda: True)
    spoil(monkeypatch, ProductSearch)
    noise = random_bytes(1000, 784)
    assert_exact(Index(noise, device="cpu"), noise, noise[:20], 5)
    assert "the int8 product cannot be used" in caplog.text


def test_a_cards_product_gives_wrong_sums(monkeypatch, product_on_cpu, falls_back):
    spoil(monkeypatch, ProductSearch)
    falls_back("int8", "torch", "wrong answer", "update torch")


def test_triton_is_preferred_without_a_word(triton_on_cpu, trusted, caplog):
    assert Index(REFERENCES[:9], device="cpu").backend == "triton"
    assert caplog.messages == []


def test_triton_is_not_installed(triton_on_cpu, monkeypatch, falls_back):
    monkeypatch.setitem(sys.modules, "digitknn.search.cuda.fused", None)
    falls_back("triton", "int8", "ModuleNotFoundError", "install Triton")


def test_a_t4(triton_on_cpu, monkeypatch, falls_back):
    monkeypatch.setattr("digitknn.search.cuda.fused._capability", lambda device: (7, 5))
    falls_back("triton", "int8", "under 8.0", "RTX 30")


def test_no_c_compiler(triton_on_cpu, monkeypatch, falls_back):
    def launch(*_):
        raise RuntimeError("Failed to find C compiler.\nMore advice")

    monkeypatch.setattr("digitknn.search.cuda.fused.FusedSearch._pack", launch)
    falls_back("triton", "int8", "Failed to find C compiler. To", "and a C compiler")


def test_triton_gives_wrong_sums(triton_on_cpu, monkeypatch, falls_back):
    spoil(monkeypatch, pytest.importorskip("digitknn.search.cuda.fused").FusedSearch)
    falls_back("triton", "int8", "wrong answer", "report this")


def test_k_past_the_limit(triton_on_cpu, trusted, falls_back):
    falls_back("triton", "int8", "k up to 256", "smaller k", k=257)


def test_width_past_the_limit(triton_on_cpu, trusted, falls_back):
    falls_back("triton", "int8", "at most 1024", "narrower", random_bytes(10, 1025))


def test_triton_on_the_cpu():
    with pytest.raises(InputError, match="does not run on cpu"):
        Index(REFERENCES, device="cpu", backend="triton")


def pretend_cards(monkeypatch, built, *capabilities):
    answers = {
        "is_available": lambda: True,
        "current_device": lambda: 0,
        "device_count": lambda: len(capabilities),
        "get_arch_list": built.split,
        "get_device_capability": capabilities.__getitem__,
        "get_device_name": lambda card: "Tesla P100",
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)


def test_a_card_without_kernels(monkeypatch, caplog):
    pretend_cards(monkeypatch, "sm_70 sm_75 sm_120 compute_120", (6, 0))
    assert Index(REFERENCES).device == resolve_device() == torch.device("cpu")
    (message,) = caplog.messages
    assert message.startswith("Using the CPU: this torch has no kernels for the Tesla P100")
    with pytest.raises(InputError, match=r"^cannot use cuda: .*capability 6\.0.*pytorch.org\S*$"):
        Index(REFERENCES, device="cuda")


@pytest.mark.parametrize(
    ("built", "cards", "chosen"),
    [
        ("sm_80 sm_86", [(8, 9)], "cuda:0"),
        ("sm_86 sm_90a", [(12, 0)], "cpu"),
        ("sm_86 compute_90", [(12, 0)], "cuda:0"),
        ("sm_75 sm_100", [(7, 0), (7, 5)], "cuda:1"),
        ("gfx942", [(9, 4)], "cuda:0"),
    ],
)
def test_which_cards_have_kernels(monkeypatch, built, cards, chosen):
    pretend_cards(monkeypatch, built, *cards)
    assert str(resolve_device()) == chosen


def test_a_mac_is_not_sent_to_install_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    assert "a Mac has no CUDA" in why_no_cuda() and "http" not in why_no_cuda()


@pytest.mark.parametrize(("cuda", "cause"), [(None, "built without CUDA"), ("13", "no CUDA card")])
def test_no_cuda(monkeypatch, cuda, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert Index(REFERENCES).device.type == "cpu"
    with pytest.raises(InputError, match=cause):
        Index(REFERENCES, device="cuda")
