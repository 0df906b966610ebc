"""On a card where there is one. Elsewhere fake CUDA tensors check that devices are never mixed."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode

from digitknn import Index, Recognizer, shape
from digitknn.search import merge
from digitknn.search.plain import PlainSearch
from digitknn.search.real import RealSearch
from digitknn.voting import vote, weigh

CARD = torch.device("cuda", 0)


@pytest.fixture
def fake():
    """Makes tensors that claim to be on a card, and hold no values."""
    with FakeTensorMode(shape_env=ShapeEnv()):
        yield lambda *size, dtype=torch.uint8: torch.empty(size, dtype=dtype, device=CARD)
    shape.edges._coordinates.cache_clear()
    shape.pooling.tables.cache_clear()
    shape.matching.softened_gradients.cache_clear()


def test_fake_tensors_do_catch_mixed_devices(fake):
    with pytest.raises(RuntimeError, match="device"):
        fake(3) + torch.ones(3)


def test_placement_of_the_plain_search(fake):
    found = PlainSearch(fake(5000, 1100), 2).search(fake(7, 1100), 20)
    assert {tensor.device for tensor in merge([found, found], 20)} == {CARD}


@pytest.mark.parametrize("p", [1, 2])
def test_placement_of_the_real_search(fake, p):
    search = RealSearch(fake(500, 9, dtype=torch.float64), p)
    queries = fake(7, 9, dtype=torch.float64)
    found, proven = search._subtract_candidates(queries, 5, torch.float32)
    assert {t.device for t in (*found, proven, *search._subtract_all(queries, 5))} == {CARD}


def test_placement_of_features_and_matching(fake):
    features = shape.shape_features(fake(9, 28, 28))
    distances = fake(9, 40, dtype=torch.int64)
    candidates = fake(9, 40, 28, 28), fake(9, 40, shape.N_FEATURES)
    assert (
        features.device
        == shape.rerank_scores(fake(9, 28, 28), distances, *candidates, 0.3).device
        == CARD
    )


@pytest.mark.parametrize("weights", ["uniform", "distance", "margin"])
def test_placement_of_the_vote(fake, weights):
    numbers = fake(7, 20, dtype=torch.int64)
    assert {t.device for t in vote(numbers, weigh(numbers, weights), 10, "nearest")} == {CARD}


def test_the_tests_for_a_card_need_no_hypothesis():
    root = Path(__file__).parents[1]
    arguments = (root / "scripts/gpu").read_text().partition("-m pytest")[2].partition("2>")[0]
    program = "import sys, pytest; sys.modules['hypothesis'] = None; sys.exit(pytest.main())"
    options = ["--collect-only", "--assert=plain", "-p", "no:hypothesispytest", *arguments.split()]
    listed = subprocess.check_output([sys.executable, "-c", program, *options], cwd=root, text=True)
    assert "test_any_small_problem[triton cuda]" in listed


class HostCopies(TorchDispatchMode):
    largest = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        from_card = any(isinstance(arg, torch.Tensor) and arg.is_cuda for arg in args)
        if from_card and isinstance(result, torch.Tensor) and result.is_cpu:
            self.largest = max(self.largest, result.numel())
        return result


@pytest.mark.cuda
@pytest.mark.parametrize(("method", "may_differ"), [("pixels", 0), ("shape", 2)])
def test_predict_stays_on_the_card_and_agrees_with_the_cpu(mnist, method, may_differ):
    recognizer, images = Recognizer(method, device="cuda"), mnist[1].images
    with HostCopies() as copies:
        labels = recognizer.predict(images.cuda())
    assert labels.is_cuda and copies.largest <= 1
    assert (labels.cpu() != Recognizer(method, device="cpu").predict(images)).sum() <= may_differ


@pytest.mark.cuda
def test_the_last_card(mnist):
    device, images = f"cuda:{torch.cuda.device_count() - 1}", mnist[1].images
    found = Index(images, device=device).search(images[:100].to(device))
    assert str(found.indices.device) == device
    assert torch.equal(
        found.indices.cpu(), Index(images, device="cpu").search(images[:100]).indices
    )


@pytest.mark.cuda
def test_all_of_mnist_as_queries_in_under_a_gigabyte(mnist):
    torch.cuda.reset_peak_memory_stats()
    before, images = torch.cuda.memory_allocated(), mnist[0].images.cuda()
    assert not Index(images).search(images).distances[:, 0].any()
    assert torch.cuda.max_memory_allocated() - before < 1e9
