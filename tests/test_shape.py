"""The shape method gives the same numbers in torch and in its compiled loops."""

import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from digitknn._utils.notices import say_once
from digitknn.shape import kernels, matching, pooling, rerank_scores, shape_features
from digitknn.shape.edges import edge_codes
from digitknn.shape.reranking import elastic_distances


@pytest.fixture(scope="module")
def images(mnist):
    """Digits, and the images with the least and the most edge."""
    extremes = torch.zeros(4, 28, 28, dtype=torch.uint8)
    extremes[1], extremes[2, ::4], extremes[2, 1::4], extremes[3, 0, 0] = 255, 255, 255, 255
    noise = torch.randint(2, (12, 28, 28), generator=torch.Generator().manual_seed(0)) * 255
    return torch.cat([extremes, noise.byte(), mnist[1].images[:640]])


def test_compiled_pooling_is_that_of_torch(images):
    codes = edge_codes(images)
    torch.testing.assert_close(kernels.pool(codes), pooling.pool(codes), rtol=0, atol=0)


@pytest.mark.parametrize("n_images", [2, 16, 41])
def test_compiled_matching_is_that_of_torch(images, n_images):
    codes = edge_codes(images).view(-1, n_images, 28, 28)
    torch.testing.assert_close(kernels.match(codes), matching.match(codes), rtol=0, atol=0)


def test_elastic_matching_finds_a_digit_itself(images):
    digits = images[-20:]
    distances = elastic_distances(digits, digits.expand(20, -1, -1, -1))
    assert torch.equal(distances == 0, torch.eye(20, dtype=torch.bool))


class Products(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.overloadpacket.__name__ in ("mm", "bmm", "addmm", "baddbmm", "mv", "dot"):
            self.types.add(result.dtype)
        return result


def test_no_product_is_in_float64(images):
    """Consumer cards run it at 1/32 of the rate, or less."""
    few, distances = images[:8], torch.ones(1, 8)
    with Products() as products:
        rerank_scores(few[:1], distances, few[None], shape_features(few)[None], 0.3)
    assert products.types == {torch.float32}


def test_without_numba(images, monkeypatch, caplog):
    expected = shape_features(images)
    say_once.cache_clear()
    monkeypatch.setitem(sys.modules, "digitknn.shape.kernels", None)
    assert torch.equal(shape_features(images), expected)
    (message,) = caplog.messages
    assert "more slowly" in message and "numba" in message
