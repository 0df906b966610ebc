"""All of MNIST, against answers from float64 arithmetic."""

import hashlib
import os
import subprocess
import sys

import pytest
import torch

from digitknn import Index
from digitknn.voting import vote, weigh

DISTANCE_SUM = 345_059_984_009
INDEX_HASH = "1a21ba3a2f90bc09a740d018e0a995f205faceb9f3680d690d39ca7928c832d8"
ERRORS = {"nearest": [309, 283, 307, 369], "lowest": [309, 295, 312, 375]}
ON_CUDA = [pytest.param((name, "cuda"), marks=pytest.mark.cuda) for name in ("torch", "triton")]


@pytest.fixture(scope="module", params=[("int8", "cpu"), ("torch", "cpu"), *ON_CUDA], ids=str)
def searched(request, mnist):
    backend, device = request.param
    index = Index(mnist[0].images, device=device, backend=backend)
    return index, index.search(mnist[1].images, 20)


def test_distances_and_indices(searched):
    _, (distances, indices) = searched
    assert distances.sum() == DISTANCE_SUM
    assert hashlib.sha256(indices.numpy().astype("<i8").tobytes()).hexdigest() == INDEX_HASH


@pytest.mark.parametrize("ties", ERRORS)
def test_errors(searched, mnist, ties):
    (train, test), (distances, indices) = mnist, searched[1]
    labels, weights = train.labels[indices], weigh(distances, "uniform")
    winners = (vote(labels[:, :k], weights[:, :k], 10, ties).winners for k in (1, 3, 5, 20))
    assert [int((each != test.labels).sum()) for each in winners] == ERRORS[ties]


def test_a_single_query_with_odd_strides(searched, mnist):
    index, found = searched
    query = mnist[1].images[7].numpy().ravel()
    assert torch.equal(index.search(torch.from_numpy(query[None])).indices[0], found.indices[7])


@pytest.mark.parametrize(
    "limits",
    [
        {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"},
        {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},  # the product that Arm takes
    ],
    ids=["AVX2", "generic"],
)
def test_other_instruction_sets(limits):
    program = """
import hashlib, digitknn
train, test = digitknn.load_mnist()
index = digitknn.Index(train.images, device="cpu", backend="int8")
indices = index.search(test.images).indices
scan = type(index._backends.choose(0, 1)[1].scan).__name__
print(scan, hashlib.sha256(indices.numpy().tobytes()).hexdigest())
"""
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | limits)
    assert output.decode().split() == ["PrunedScan", INDEX_HASH]
