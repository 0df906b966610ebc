"""One contract for every back end: the oracle's answer, to the last tie."""

import numpy as np
import pytest
from oracle import assert_exact, oracle, random_bytes

WIDTHS = [1, 2, 15, 16, 31, 32, 33, 129, 784, 1024]
VALUES = [range(256), (0, 255), (127, 128), (7,)]


def small_problem(seed):
    """Drawn without Hypothesis, which a bare GPU host lacks."""
    rng = np.random.default_rng(seed)
    n, n_queries = int(300 ** rng.random()), rng.integers(0, 7)
    width, values = WIDTHS[seed % len(WIDTHS)], VALUES[rng.integers(len(VALUES))]
    rows = rng.choice(values, (n + n_queries, width)).astype(np.uint8)
    rows[rng.random(len(rows)) < 0.1] = 0
    rows[rng.random(len(rows)) < 0.1] = 255
    rows = rows[rng.integers(0, len(rows), len(rows))]
    return rows[:n], rows[n:], int(rng.integers(1, min(n, 24) + 1))


def test_any_small_problem(build):
    for references, queries, k in map(small_problem, range(30)):
        assert_exact(build(references), references, queries, k)


@pytest.mark.parametrize("k", [3, np.uint8(255)], ids=repr)
def test_leave_one_out_with_strided_rows_and_any_integer(build, k):
    references, rows = random_bytes(260, 40), slice(1, None, 130)
    found = build(references).search_self(k, rows).indices.cpu()
    np.testing.assert_array_equal(found, oracle(references, references[rows], int(k) + 1)[1][:, 1:])


@pytest.mark.parametrize("k", [1, 2, 70])
def test_distances_that_differ_by_one(build, k):
    """The int8 product gives both the same score. The farther ones fill the first groups."""
    references = np.zeros((400, 8), np.uint8)
    references[:300, 0] = 1
    assert_exact(build(references), references, references[[0, -1]], k)


@pytest.mark.parametrize(("n", "n_queries"), [(1025, 33), (2100, 131)])
def test_ragged_sizes(build, n, n_queries):
    references = random_bytes(n, 50)
    assert_exact(build(references), references, random_bytes(n_queries, 50, seed=1), 3)


@pytest.mark.parametrize("n", [1, 97])
def test_k_is_every_reference(build, n):
    references = random_bytes(n, 9)
    assert_exact(build(references), references, random_bytes(2, 9, seed=1), n)


def test_no_queries(build):
    references = random_bytes(5, 9)
    assert_exact(build(references), references, references[:0], 3)


def test_largest_possible_distances(build):
    references = np.repeat(np.uint8([0, 255, 0, 255, 1, 254, 128]), 1024).reshape(-1, 1024)
    assert_exact(build(references), references, references, len(references))


@pytest.mark.parametrize("width", [1025, 32_768, 40_000])
def test_wide_rows(build, width, request):
    references = random_bytes(12, width)
    references[:2], references[2:4] = 0, 255
    if "triton" in request.node.name:
        with pytest.raises(ValueError, match="at most 1024 values"):
            build(references)
    elif width > 32_768 and ("product" in request.node.name or "int8 cuda" in request.node.name):
        with pytest.raises(ValueError, match="at most 32,768 values"):
            build(references)
    else:
        assert_exact(build(references), references, references[:5], 12)


@pytest.mark.parametrize("group", [slice(5, None, 32), slice(64, 128)])
def test_all_neighbours_in_one_group(build, group):
    references = random_bytes(2048, 20) | 128
    references[group] &= 3
    assert_exact(build(references), references, np.zeros((2, 20), np.uint8), 40)


def test_columns_in_which_all_references_agree(build):
    references = random_bytes(70, 200)
    references[:, ::3], references[:, 1::3] = 0, 255
    assert_exact(build(references), references, random_bytes(3, 200, seed=1), 5)


def test_nothing_but_duplicates(build):
    references = np.full((1100, 40), 9, np.uint8)
    assert_exact(build(references), references, random_bytes(2, 40), 50)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 20])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_real_values(build_real, p, offset):
    rows = np.random.default_rng(0).normal(size=(520, 37)) + offset
    assert_exact(build_real(rows[:500], p), rows[:500], rows[480:], 7)


@pytest.mark.parametrize("p", [1, 3])
def test_ties_among_real_values(build_real, p):
    rows = random_bytes(400, 5) // 100 + 0.5
    assert_exact(build_real(rows[:380], p), rows[:380], rows[380:], 5)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_tight_real_clusters_far_apart(build_real, p):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 8)) * 1e-3 + rng.choice([-1e9, 1e9], (400, 1))
    assert_exact(build_real(rows[:380], p), rows[:380], rows[380:], 5)


@pytest.mark.parametrize("scale", [1e-140, 1e-30, 1e30, 1e140])
def test_real_values_beyond_float32(build_real, scale):
    rows = np.random.default_rng(0).normal(size=(300, 8)) * scale
    rows[0] *= 1e5
    assert_exact(build_real(rows[:290]), rows[:290], rows[280:], 5)
