import pickle
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
import torch
from oracle import assert_exact, oracle, random_bytes

from digitknn import Index, InputError
from digitknn._utils import threads
from digitknn.search import index as index_module
from digitknn.search.plain import PlainSearch

REFERENCES, QUERIES = random_bytes(400, 100), random_bytes(20, 100, seed=1)
CPU_BACKENDS = pytest.mark.parametrize("backend", ["torch", "int8", "real"])


@pytest.mark.parametrize(
    "view",
    [
        np.asfortranarray,
        lambda rows: rows[::-1],
        lambda rows: rows[:1][::-1],
        lambda rows: rows[::2, ::3],
        lambda rows: np.broadcast_to(rows[:1], rows.shape),
        lambda rows: torch.from_numpy(rows.T.copy()).T,
    ],
)
def test_any_stride(view):
    assert_exact(Index(view(REFERENCES)), view(REFERENCES), view(QUERIES), 1)


@CPU_BACKENDS
def test_keeps_its_own_copy(backend):
    mine = REFERENCES.copy()
    index = Index(mine, device="cpu", backend=backend)
    mine[:] = 0
    assert_exact(index, REFERENCES, QUERIES, 5)


@CPU_BACKENDS
def test_batch_size_changes_nothing(backend, monkeypatch):
    monkeypatch.setattr(index_module, "CPU_WORKING_BYTES", 1)
    assert_exact(Index(REFERENCES, device="cpu", backend=backend), REFERENCES, QUERIES, 5)


def test_halves_a_batch_that_does_not_fit(monkeypatch):
    search = PlainSearch.search

    def cramped(self, queries, k):
        if len(queries) > 3:
            raise torch.OutOfMemoryError
        return search(self, queries, k)

    monkeypatch.setattr(PlainSearch, "search", cramped)
    assert_exact(Index(REFERENCES, backend="torch"), REFERENCES, QUERIES, 5)


@pytest.fixture
def low_precision():
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


def test_autocast_tf32_and_inference_mode(build, low_precision):
    with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"), torch.inference_mode():
        index = build(REFERENCES)
        assert_exact(index, REFERENCES, QUERIES[:3], 5)
    assert_exact(index, REFERENCES, QUERIES[:3], 5)


@CPU_BACKENDS
def test_threads_share_an_index(backend, always_prune):
    index = Index(REFERENCES, device="cpu", backend=backend)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: assert_exact(index, REFERENCES, QUERIES, k), range(1, 17)))


def test_obeys_and_keeps_torchs_thread_count(always_prune, monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.setattr(threads, "_pool", lambda _: pytest.fail("asked for another thread"))
    torch.set_num_threads(1)
    try:
        assert_exact(Index(REFERENCES, device="cpu"), REFERENCES, QUERIES, 5)
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("rows", [REFERENCES, REFERENCES / 255, REFERENCES + 0.5])
@pytest.mark.parametrize("p", [1, 2])
def test_pickling(rows, p):
    index = Index(rows, p)
    restored = pickle.loads(pickle.dumps(index))
    torch.testing.assert_close(restored.search(rows[:9]), index.search(rows[:9]), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("convert", "divisor"),
    [
        (lambda rows: rows.astype(np.int64), 1),
        (lambda rows: rows.astype(np.float32), 1),
        (lambda rows: rows / 255, 255),
        (lambda rows: torch.from_numpy(rows).float().div(255), 255),
        (lambda rows: rows * (1 / 255), 255),
    ],
)
def test_quantized_values_keep_the_ties_of_bytes(convert, divisor):
    references, queries = REFERENCES % 3 * 100, QUERIES % 3 * 100
    index = Index(convert(references), device="cpu")
    distances, indices = index.search(convert(queries), 30)
    expected = oracle(references, queries, 30)
    assert index.backend == "int8"
    np.testing.assert_array_equal(distances, expected[0] / divisor**2, strict=True)
    np.testing.assert_array_equal(indices, expected[1])


FRACTIONS = [
    lambda rows: rows / 255,
    lambda rows: rows * (1 / 255),
    lambda rows: torch.from_numpy(rows).float() / 255,
    lambda rows: torch.from_numpy(rows).float() * (1 / 255),
]


@pytest.mark.parametrize("references", FRACTIONS)
@pytest.mark.parametrize("queries", FRACTIONS)
def test_every_way_of_dividing_by_255_gives_the_same_bytes(references, queries):
    index = Index(references(REFERENCES), device="cpu")
    distances = index.search(queries(QUERIES), 5).distances
    assert index.backend == "int8"
    np.testing.assert_array_equal(distances, oracle(REFERENCES, QUERIES, 5)[0] / 255**2)


@pytest.mark.parametrize("width", [5, 64, 100, 40_000])
@pytest.mark.parametrize("fixture", [None, "no_fast_paths"])
def test_manhattan_on_bytes(width, fixture, request):
    if fixture:
        request.getfixturevalue(fixture)
    references = random_bytes(40, width)
    references[:2], references[2:4] = 0, 255
    index = Index(references, metric="manhattan", device="cpu")
    assert_exact(index, references, references[:5], 9)
    assert index.backend == ("real" if fixture == "no_fast_paths" else "int8")


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_cosine_is_one_less_the_cosine(scale):
    rows = np.array([[3, 0], [1, 1], [0, 0], [-2, 0], [0, 0]]) * scale
    index = pickle.loads(pickle.dumps(Index(rows, p=7, metric="cosine")))
    distances, indices = index.search(np.array([[5, 0], [0, 0]]) * scale, 5)
    np.testing.assert_allclose(distances, [[0, 1 - 0.5**0.5, 1, 1, 2], [1] * 5])
    assert indices[0].tolist() == [0, 1, 2, 4, 3]
    np.testing.assert_allclose(index.search_self(1).distances[2], [1])


@pytest.mark.parametrize(("p", "expected"), [(1, 0.2), (2, 0.04)])
def test_search_self_is_in_the_callers_units(p, expected):
    distances = Index(np.array([[0], [51]]) / 255, p).search_self(1).distances
    np.testing.assert_allclose(distances, [[expected]] * 2)


def test_underflow_is_refused_but_exact_matches_are_not():
    rows = np.random.default_rng(0).random((200, 4))
    assert Index(rows, p=100).search(rows, 1).indices[:, 0].tolist() == list(range(200))
    with pytest.raises(InputError, match="underflow with p=100"):
        Index(rows / 1000, p=100).search(rows / 1000, 2)


def test_ctrl_c_stops_the_other_threads_too(monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def work(part):
        if threading.current_thread() is threading.main_thread():
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        try:
            for _ in range(6000):
                threads.check_for_interrupt()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        threads.in_parallel(work, 2, 1)
    assert stopped.wait(60)


def test_a_direct_scan_in_many_short_calls(monkeypatch):
    monkeypatch.setattr("digitknn.search.cpu.direct.VALUES_PER_CALL", 5000)
    for rows in (REFERENCES, REFERENCES[:, :3] + 0.5):
        assert_exact(Index(rows, device="cpu"), rows, rows[:20], 5)


def test_a_query_that_is_not_bytes_is_never_rounded():
    references = np.array([[10], [12]]) / 255
    queries = np.array([[11], [11 + 1e-9], [300], [-1]]) / 255
    assert Index(references).search(queries, 1).indices.tolist() == [[0], [1], [1], [0]]


def test_search_self_leaves_out_the_row_and_not_its_duplicates():
    distances, indices = Index(np.uint8([[5], [5], [5], [9]]), device="cpu").search_self(1)
    assert indices.tolist() == [[1], [0], [0], [0]]
    assert distances.tolist() == [[0], [0], [0], [16]]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Index(REFERENCES).search(QUERIES, 401), "only 400 references"),
        (lambda: Index(REFERENCES).search(QUERIES, 0), "at least 1"),
        (lambda: Index(REFERENCES).search(QUERIES, 2.5), "whole number"),
        (lambda: Index(REFERENCES).search(QUERIES[:, :9]), "9 values each"),
        (lambda: Index(REFERENCES).search(QUERIES[0]), "must have shape"),
        (lambda: Index(REFERENCES[:0]), "must not be empty"),
        (lambda: Index([[1.0, np.nan]]), "NaN"),
        (lambda: Index([[1.0, -np.inf]]), "infinity"),
        (lambda: Index([["a"]]), "must be numbers"),
        (lambda: Index([[1e200]]).search([[-1e200]], 1), "overflow"),
        (lambda: Index(REFERENCES, p=0.5), "at least 1"),
        (lambda: Index(REFERENCES, metric="hamming"), "metric must be"),
        (lambda: Index(REFERENCES, backend="fast"), "unknown back end"),
        (lambda: Index([[0.5]], backend="torch"), "only bytes"),
        (lambda: Index(REFERENCES, device="tpu"), "unknown device"),
        (lambda: Index(REFERENCES, device="cuda:99"), "cannot use cuda:99"),
    ],
)
def test_errors_name_the_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
