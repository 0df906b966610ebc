"""Data made to break the lower bound, and the decision to prune."""

import os
import platform
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index
from digitknn.search.cpu.coarse import fit_grid
from digitknn.search.cpu.direct import DirectScan
from digitknn.search.cpu.grouped import GroupedScan
from digitknn.search.cpu.pruned import PrunedScan
from digitknn.search.cpu.sketch import COORDINATES, RADIUS, STAGE, Sketcher


def near_ties(rng):
    """Neighbours differ by far less than a sketch can resolve."""
    centres = rng.choice([3, 252], (8, 300))
    return (centres[rng.integers(0, 8, 900)] + (rng.random((900, 300)) < 0.01)).astype(np.uint8)


def on_a_line(rng):
    """The bound is tight, so only its slack saves a true neighbour."""
    return np.outer(rng.random(900), rng.normal(size=200))


def off_the_axes(rng):
    """The queries differ from the references only where no reference varies."""
    rows = np.zeros((900, 400), np.uint8)
    rows[:, :5], rows[850:, 5:] = rng.integers(0, 256, (900, 5)), 255
    return rows


def outliers(rng):
    return rng.normal(size=(900, 20)) * rng.choice(
        [1, 1e6, 1e140], (900, 1), p=[0.994, 0.003, 0.003]
    )


def far_queries(rng):
    return rng.normal(size=(900, 20)) * np.repeat([1, 50], [850, 50])[:, None]


def far_queries_and_outliers(rng):
    """An outlier seems near at first, and its bound then grows by as much as any can."""
    rows = rng.normal(size=(900, 400))
    rows[:6] *= 2.1
    rows[850:] = 100 * (rows[850:] + 0.04 * rows[0])
    return rows


def tiny(rng):
    return rng.normal(size=(900, 20)) * 1e-120


def uneven_columns(rng):
    return rng.normal(size=(900, 160)) * np.logspace(-6, 6, 160) + 1e9


HARD = [near_ties, on_a_line, off_the_axes, outliers, far_queries, far_queries_and_outliers]
HARD += [tiny, uneven_columns]
COARSE_WIDTH = 224  # the most columns that a coarse sketch can keep


def backend_of(index):
    return index._backends.serve(0, 1, lambda built: built.backend)[1]


def scan_of(index):
    return backend_of(index).scan


@pytest.mark.parametrize("make", HARD)
@pytest.mark.parametrize("k", [1, 20])
@pytest.mark.parametrize("sketches", ["without_vnni", "always_coarse"])
def test_nothing_true_is_lost(make, k, sketches, always_prune, request):
    request.getfixturevalue(sketches)
    rows = make(np.random.default_rng(0))[
        :, : COARSE_WIDTH if sketches == "always_coarse" else None
    ]
    index = Index(rows[:850], device="cpu")
    assert_exact(index, rows[:850], rows[840:], k)
    assert isinstance(scan_of(index), PrunedScan)
    assert (scan_of(index).grid is None) == (sketches == "without_vnni")


@pytest.mark.parametrize("make", HARD)
def test_the_coarse_bound_holds_after_every_stage(make, always_coarse):
    rows = make(np.random.default_rng(1))[::3, :COARSE_WIDTH].copy()
    sketcher = Sketcher(torch.from_numpy(rows[:250]))
    sketches, norms = sketcher.allocate(300)
    sketcher.fill(rows, sketches, norms, as_queries=False)
    grid = fit_grid(sketches[:250])
    theirs, ours = grid.coarsen(sketches, False), grid.coarsen(-sketches, True)
    coordinates = sketches[:, np.arange(sketches.shape[1]) % STAGE < COORDINATES].astype(float)
    reach = (
        np.linalg.norm(coordinates[:, None] - coordinates, axis=2) / grid.finest
        + ours.errors[:, None]
        + theirs.errors
    )
    sums = theirs.norms / 2
    for stage, size in enumerate(4**grid.doublings):
        q, r = (side.words[:, 8 * stage : 8 * stage + 8].copy() for side in (ours, theirs))
        products = q.view(np.int8)[:, :28].astype(int) @ r.view(np.uint8)[:, :28].T
        products += q.view(np.int16)[:, 14:].astype(int) @ r.view(np.int16)[:, 14:].T
        sums, still_to_go = sums + size * products, ours.words[:, 8 * len(grid.doublings) + stage]
        bounds = 2 * (sums - still_to_go[:, None]) + ours.norms[:, None]
        assert (bounds <= reach**2 + 1e-6).all()
    assert (bounds >= 0).all() and not bounds.diagonal().any()  # at last they are distances


def test_bytes_are_too_coarse_for_close_neighbours(mnist, monkeypatch):
    monkeypatch.setattr("digitknn._utils.simd.multiplies_bytes", lambda: True)
    assert PrunedScan(mnist[0].images[:3000].flatten(1), 2).grid is not None
    assert PrunedScan(torch.from_numpy(on_a_line(np.random.default_rng(0))), 2).grid is None


def repeated_columns(rng):
    """The Manhattan bound is tight, so only its slack saves a true neighbour."""
    return rng.integers(100, 103, (900, 1), np.uint8).repeat(300, 1) + (
        rng.random((900, 300)) < 0.1
    )


def rare_bright_rows(rng):
    """Their sums are beyond what the sample's step can hold."""
    rows = rng.integers(0, 4, (900, 200), np.uint8)
    rows[1::2] *= 80
    return rows


@pytest.mark.parametrize("make", [near_ties, off_the_axes, repeated_columns, rare_bright_rows])
@pytest.mark.parametrize("k", [1, 30, 850])
def test_no_manhattan_neighbour_is_lost(make, k, always_prune, monkeypatch):
    monkeypatch.setattr("digitknn.search.cpu.grouped.SAMPLE_ROWS", 425)  # the even rows
    rows = make(np.random.default_rng(0))
    index = Index(rows[:850], p=1, device="cpu")
    assert_exact(index, rows[:850], rows[840:], k)
    assert isinstance(scan_of(index), GroupedScan)


def test_a_few_small_searches_do_without_numba():
    program = """
import sys, digitknn
train, test = digitknn.load_mnist()
index = digitknn.Index(train.images, device="cpu")
for _ in range(5):
    print(int(index.search(test.images[:3]).distances.sum()), "numba" in sys.modules)
print(int(index.search(test.images[:300]).distances[:3].sum()), "numba" in sys.modules)
"""
    *small, large = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert large.endswith("True") and small == [large.replace("True", "False")] * 5


@pytest.mark.parametrize("make", HARD)
def test_the_bound_holds_after_every_stage(make):
    rows = make(np.random.default_rng(1))[::3].copy()
    sketcher = Sketcher(torch.from_numpy(rows[:250]))
    (references, norms), (queries, _) = sketcher.allocate(300), sketcher.allocate(300)
    sketcher.fill(rows, references, norms, as_queries=False)
    sketcher.fill(rows, queries, norms, as_queries=True)
    true = np.stack([np.linalg.norm(rows.astype(float) - row, axis=1) for row in rows])
    assert norms.max() <= (RADIUS + 128) ** 2
    for stop in range(STAGE, references.shape[1] + 1, STAGE):
        products = queries[:, :stop].astype(int) @ references[:, :stop].astype(int).T
        bound = np.sqrt((norms[:, None] + norms - 2 * products).clip(min=0))
        assert (bound <= sketcher.scale * true + sketcher.slack).all()


def test_digits_get_axes_and_noise_keeps_its_columns(mnist):
    assert Sketcher(mnist[0].images.flatten(1)).axes.size > 0
    assert Sketcher(torch.from_numpy(random_bytes(3000, 784))).axes.size == 0


def test_one_search_does_not_pay_for_pruning_but_repeated_ones_do(mnist):
    index = Index(mnist[0].images, device="cpu")
    first = index.search(mnist[1].images[:1])
    assert isinstance(scan_of(index), DirectScan)
    for _ in range(3):
        later = index.search(mnist[1].images[:1])
    assert isinstance(scan_of(index), PrunedScan)
    torch.testing.assert_close(later, first)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for x86")
def test_compiles_for_avx512():
    program = """
import numba, numpy
from digitknn.search.cpu import bounds
blocks = bounds.as_blocks(numpy.zeros((16, 8), "int32"), numpy.zeros(16, int), numpy.arange(16))
arguments = numpy.zeros((4, 8), "int32"), blocks, bounds.empty_worklist(1), 1
types = tuple(map(numba.typeof, arguments))
bounds.advance.compile(types)
print(bounds.advance.inspect_asm(types))
"""
    target = {
        "NUMBA_CPU_NAME": "icelake-server",
        "NUMBA_CPU_FEATURES": "+avx2,+avx512bw,+avx512vnni",
    }
    assembly = subprocess.check_output([sys.executable, "-c", program], env=os.environ | target)
    assert len(re.findall(rb"(vpmaddwd|vpdpwssd).*zmm", assembly)) >= 32
    assert len(re.findall(rb"vpdpbusd.*zmm", assembly)) >= 28


@pytest.mark.parametrize("k", [1, 300, 5000])
def test_many_cells_and_any_k(mnist, k, always_prune):
    references, queries = mnist[0].images[:5000].flatten(1), mnist[1].images[:7].flatten(1)
    assert_exact(Index(references, device="cpu"), references, queries, k)


def test_data_that_cannot_be_pruned_take_the_product(always_prune, monkeypatch):
    monkeypatch.setattr("digitknn.search.cpu.backend.has_vnni", lambda: True)
    monkeypatch.setattr("digitknn.search.cpu.backend.PRODUCT_BYTES", 200_000)
    noise = random_bytes(1000, 784)
    index = Index(noise, device="cpu")
    assert_exact(index, noise, random_bytes(40, 784, seed=1), 5)
    assert backend_of(index).product is not None
