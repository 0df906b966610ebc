"""Each way in which a fast path cannot serve: `auto` goes on and says so, and a name raises."""

import sys
import warnings

import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index, InputError, Recognizer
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
    monkeypatch.setitem(sys.modules, "digitknn.search.cpu.direct", None)
    falls_back("int8", "torch", "ModuleNotFoundError", "pip install")


def test_pruning_gives_wrong_sums(monkeypatch, always_prune, caplog):
    spoil(monkeypatch, pytest.importorskip("digitknn.search.cpu.pruned").PrunedScan)
    assert_exact(Index(REFERENCES, device="cpu"), REFERENCES, QUERIES, 5)
    assert "pruning cannot be used, as it gave a wrong answer" in caplog.text


def test_pruning_runs_out_of_memory(monkeypatch, always_prune, caplog):
    pruned = pytest.importorskip("digitknn.search.cpu.pruned")
    fail_at_full_size(monkeypatch, pruned.PrunedScan, "__init__", MemoryError())
    index = Index(REFERENCES, device="cpu")
    assert_exact(index, REFERENCES, QUERIES, 5)
    assert index.backend == "int8"
    assert "pruning cannot be used, as it ran out of memory" in caplog.text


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


@pytest.mark.parametrize("has_triton", [True, False])
def test_a_t4(triton_on_cpu, monkeypatch, falls_back, has_triton):
    monkeypatch.setattr("digitknn.search.cuda.tiles.capability", lambda device: (7, 5))
    if not has_triton:
        monkeypatch.setitem(sys.modules, "digitknn.search.cuda.fused", None)
    falls_back("triton", "int8", "under 8.0", "RTX 30")


def fail_at_full_size(monkeypatch, scan, method, error):
    """The self-check's rows are wider than those of these tests."""
    works = getattr(scan, method)

    def fails(self, rows, *others):
        if rows.shape[1] == REFERENCES.shape[1]:
            raise error
        return works(self, rows, *others)

    monkeypatch.setattr(scan, method, fails)


@pytest.mark.parametrize("method", ["__init__", "search"])
@pytest.mark.parametrize(
    ("error", "cause", "remedy"),
    [
        (torch.OutOfMemoryError(), "ran out of memory", "free some"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "ran out of memory", "free some"),
        (RuntimeError("CUBLAS_STATUS_NOT_SUPPORTED\nAdvice"), "NOT_SUPPORTED. To", "report this"),
    ],
)
def test_a_failure_at_full_size(
    product_on_cpu, monkeypatch, falls_back, method, error, cause, remedy
):
    fail_at_full_size(monkeypatch, ProductSearch, method, error)
    falls_back("int8", "torch", cause, remedy)


def test_a_recognizer_outlives_its_back_end(product_on_cpu, trusted, monkeypatch, mnist, caplog):
    references, images = mnist[0][:500], mnist[1].images[:20]
    recognizer = Recognizer(references=references, device="cpu")
    expected = recognizer.predict(images)
    monkeypatch.setattr(ProductSearch, "search", out_of_memory)
    assert torch.equal(recognizer.predict(images), expected)
    assert recognizer.backend == "torch" and len(caplog.messages) == 1


def out_of_memory(*_):
    raise torch.OutOfMemoryError


class OnAFullCard(torch.Tensor):
    """It can be copied to the host, and any other operation runs out of memory."""

    device = torch.device("cuda", 0)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function.__name__ not in ("cpu", "__get__", "__len__"):
            out_of_memory()
        with torch._C.DisableTorchFunctionSubclass():
            return function(args[0].as_subclass(torch.Tensor))


def test_the_cpu_is_the_last_back_end_of_a_card(trusted, monkeypatch, caplog):
    pretend_cards(monkeypatch, "sm_75", (7, 5))
    on_card = torch.from_numpy(REFERENCES).as_subclass(OnAFullCard)
    monkeypatch.setattr("digitknn.search.index._copy", lambda *_: on_card)
    index = Index(REFERENCES)
    assert_exact(index, REFERENCES, QUERIES, 5)
    assert index.backend == "int8 on the CPU"
    (message,) = caplog.messages
    assert message.startswith("Searching on the CPU") and "ran out of memory" in message


def test_references_that_do_not_fit_on_the_card(monkeypatch, caplog):
    pretend_cards(monkeypatch, "sm_75", (7, 5))
    monkeypatch.setattr(
        "digitknn.search.index._copy",
        lambda rows, device, _: rows if device.type == "cpu" else out_of_memory(),
    )
    assert_exact(Index(REFERENCES), REFERENCES, QUERIES, 5)
    assert caplog.messages == ["Using the CPU: cuda:0 ran out of memory."]
    with pytest.raises(InputError, match="cuda:0 ran out of memory"):
        Index(REFERENCES, backend="int8")


@pytest.mark.parametrize(
    ("ask", "cause"),
    [(lambda _: (10**8, 10**10), "less than 1 GB"), (out_of_memory, "does not start")],
)
def test_a_recognizer_leaves_a_full_card_alone(monkeypatch, mnist, caplog, ask, cause):
    pretend_cards(monkeypatch, "sm_75", (7, 5))
    monkeypatch.setattr(torch.cuda, "mem_get_info", ask)
    assert Recognizer(references=mnist[0][:50]).device.type == "cpu"
    (message,) = caplog.messages
    assert message.startswith("Using the CPU: cuda:0") and cause in message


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
        "mem_get_info": lambda card: (16 << 30, 16 << 30),
        "memory_reserved": lambda card: 0,
        "memory_allocated": lambda card: 0,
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


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("The NVIDIA driver on your system is too old (found version 12040).", "runs CUDA 12.4, "),
        ("Error 803: system has unsupported display driver", "does not start .Error 803"),
    ],
)
def test_a_driver_that_torch_cannot_use(monkeypatch, caplog, said, cause):
    def init():
        raise RuntimeError(said)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(said, stacklevel=1))
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr("platform.system", lambda: "Linux")
    assert Index(REFERENCES).device.type == "cpu"
    assert caplog.messages == [f"Using the CPU: {why_no_cuda()}."]
    with pytest.raises(InputError, match=cause):
        Index(REFERENCES, device="cuda")
