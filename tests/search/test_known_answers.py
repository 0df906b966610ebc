"""All of MNIST, against answers from float64 arithmetic."""

import hashlib
import os
import subprocess
import sys

import pytest
import torch

from digitknn import Index
from digitknn.search.product import has_vnni
from digitknn.voting import vote, weigh

DISTANCE_SUM = 345_059_984_009
INDEX_HASH = "1a21ba3a2f90bc09a740d018e0a995f205faceb9f3680d690d39ca7928c832d8"
ERRORS = {"nearest": [309, 283, 307, 369], "lowest": [309, 295, 312, 375]}
ON_CUDA = [
    pytest.param((name, "cuda"), marks=pytest.mark.cuda) for name in ("torch", "int8", "triton")
]


@pytest.fixture(scope="module", params=[("int8", "cpu"), *ON_CUDA], ids=str)
def searched(request, mnist):
    backend, device = request.param
    index = Index(mnist[0].images, device=device, backend=backend)
    return index, index.search(mnist[1].images, 20)


@pytest.mark.parametrize(("backend", "step"), [("torch", 20), ("int8", 1 if has_vnni() else 20)])
def test_a_cards_other_back_ends_on_the_cpu(searched, mnist, product_on_cpu, backend, step):
    found = Index(mnist[0].images, device="cpu", backend=backend).search(mnist[1].images[::step])
    torch.testing.assert_close(list(found), [each[::step] for each in searched[1]], rtol=0, atol=0)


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


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability()[:3] != "AVX", reason="needs AVX2")
@pytest.mark.parametrize(
    ("name", "features", "widest"),
    [("haswell", "+avx2", "ymm"), ("generic", "", "xmm")],  # the second is the code for Arm
)
def test_other_instruction_sets(name, features, widest, tmp_path):
    program = """
import hashlib, digitknn
from digitknn.search.cpu.bounds import advance
train, test = digitknn.load_mnist()
index = digitknn.Index(train.images, device="cpu", backend="int8")
indices = index.search(test.images).indices
code = "".join(advance.inspect_asm().values())
print(hashlib.sha256(indices.numpy().tobytes()).hexdigest())
print(*(kind for kind in ("xmm", "ymm", "zmm") if f"%{kind}" in code))
"""
    limits = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": tmp_path}
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | limits)
    found_hash, found_registers = output.decode().splitlines()
    assert found_hash == INDEX_HASH
    assert found_registers.split()[-1] == widest
