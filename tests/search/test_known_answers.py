"""All of MNIST, against answers from float64 arithmetic."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from digitknn import Index
from digitknn._utils.notices import SLOWER
from digitknn.search.product import has_vnni
from digitknn.voting import vote, weigh

CPU_INFO = Path("/proc/cpuinfo")
DISTANCE_SUM = 345_059_984_009
INDEX_HASH = "1a21ba3a2f90bc09a740d018e0a995f205faceb9f3680d690d39ca7928c832d8"
ERRORS = {"nearest": [309, 283, 307, 369], "lowest": [309, 295, 312, 375]}
MANHATTAN_SUM = 115_766_135  # for the first 500 test images
needs_avx_vnni = pytest.mark.skipif(
    not (CPU_INFO.exists() and "avx_vnni" in CPU_INFO.read_text()), reason="needs AVX-VNNI"
)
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


def test_manhattan(mnist):
    found = Index(mnist[0].images, p=1, device="cpu").search(mnist[1].images[:500])
    assert found.distances.sum() == MANHATTAN_SUM


def test_a_single_query_with_odd_strides(searched, mnist):
    index, found = searched
    query = mnist[1].images[7].numpy().ravel()
    assert torch.equal(index.search(torch.from_numpy(query[None])).indices[0], found.indices[7])


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability()[:3] != "AVX", reason="needs AVX2")
@pytest.mark.parametrize(
    ("name", "features", "widest"),
    [
        ("haswell", "+avx2", "ymm"),
        ("generic", "", "xmm"),  # the code for Arm
        pytest.param("alderlake", "+avx2,+avxvnni", "ymm", marks=needs_avx_vnni),
    ],
)
def test_other_instruction_sets(name, features, widest, tmp_path):
    program = """
import hashlib, digitknn
from digitknn.search.cpu.bounds import advance
from digitknn.shape import edges, kernels, matching, pooling
train, test = digitknn.load_mnist()
index = digitknn.Index(train.images, device="cpu", backend="int8")
indices = index.search(test.images).indices
code = "".join(advance.inspect_asm().values())
print(hashlib.sha256(indices.numpy().tobytes()).hexdigest())
manhattan = digitknn.Index(train.images, p=1, device="cpu", backend="int8")
print(int(manhattan.search(test.images[:500]).distances.sum()))
codes = edges.edge_codes(test.images[:82])
assert kernels.pool(codes).equal(pooling.pool(codes))
codes = codes.view(2, 41, 28, 28)
assert kernels.match(codes).costs.equal(matching.match(codes).costs)
print(*(kind for kind in ("xmm", "ymm", "zmm") if f"%{kind}" in code))
"""
    limits = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": tmp_path}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    assert done.returncode == 0 and SLOWER not in done.stderr, done.stderr
    found_hash, manhattan_sum, found_registers = done.stdout.splitlines()
    assert (found_hash, int(manhattan_sum)) == (INDEX_HASH, MANHATTAN_SUM)
    assert found_registers.split()[-1] == widest
