"""Whether `Index` or scikit-learn serves a search, and that the answer does not depend on it."""

import pickle

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from digitknn import Index, InputError, KNNClassifier, KNNRegressor, NearestNeighbors
from digitknn.estimators import costs, neighbors, searcher


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def whole(*shape, high=256, seed=0):
    return np.random.default_rng(seed).integers(0, high, shape)


@pytest.mark.parametrize(
    ("X", "n_queries", "options", "server"),
    [
        (normal(150, 4), 1, {}, "Index"),
        (normal(150, 4), 1, {"algorithm": "kd_tree", "n_jobs": 2}, "Index"),
        (normal(150, 4), 1, {"p": None, "metric_params": {"p": 3}}, "Index"),
        (normal(5000, 3), 200, {}, "scikit-learn"),
        (normal(5000, 3), 200, {"algorithm": "brute"}, "Index"),
        (normal(5000, 3), 200, {"metric": "cosine"}, "Index"),
        (normal(5000, 12), 200, {}, "Index"),
        (normal(1000, 64), 1, {}, "scikit-learn"),
        (normal(1000, 64), 200, {}, "scikit-learn"),
        (normal(1000, 64), 200, {"p": 1}, "Index"),
        (whole(1000, 64) / 255, 200, {}, "Index"),
        (whole(1000, 64).astype(np.uint8), 1, {}, "Index"),
        (csr_array(normal(150, 4)), 1, {}, "scikit-learn"),
        (normal(150, 4), 1, {"metric": "canberra"}, "scikit-learn"),
        (normal(150, 4), 1, {"p": np.inf}, "scikit-learn"),
        (normal(150, 4), 1, {"metric_params": {"w": np.ones(4)}}, "scikit-learn"),
    ],
)
def test_who_serves(X, n_queries, options, server):
    model = NearestNeighbors(device="cpu", **options).fit(X)
    model.kneighbors(X[:n_queries])
    assert model.served_by_ == server


def test_a_large_search_of_real_numbers_goes_to_index():
    assert costs.index_is_faster(np.broadcast_to(0.3, (100_000, 128)), 2, "cpu", 10_000, 0)


def test_sparse_and_radius_queries_go_to_scikit_learn():
    X = normal(50, 20)
    model = NearestNeighbors().fit(X)
    for search in (lambda: model.kneighbors(csr_array(X)), model.radius_neighbors_graph):
        model.kneighbors(X)
        assert model.served_by_ == "Index"
        search()
        assert model.served_by_ == "scikit-learn"


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_uniform_manhattan_vote_does_not_bypass_index(method):
    X = normal(50, 20)
    model = KNNClassifier(metric="manhattan").fit(X, whole(50, high=3))
    getattr(model, method)(X)
    assert model.index_ is not None


def test_single_queries_move_to_index_once_they_keep_coming():
    X = normal(1000, 64)
    model, servers = NearestNeighbors().fit(X), []
    for query in X[:10]:
        model.kneighbors([query])
        servers.append((model.served_by_, model.index_ is None))
    assert servers == [("scikit-learn", True)] * 6 + [("Index", False)] * 4


AWKWARD = {
    "plain": normal(330, 20),
    "float32": normal(330, 20).astype(np.float32),
    "ties": whole(330, 20, high=2),
    "ties in fractions": (whole(330, 20, high=4) / 255).astype(np.float32),
    "duplicates": np.tile(normal(110, 20), (3, 1)),
    "far from the origin": normal(330, 20) + 1e6,
    "very far": normal(330, 20) + 1e9,
    "a tree": whole(330, 6, high=9) * 0.1,
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("queries", [slice(280, None), None])
def test_scikit_learn_serves_the_neighbours_of_index(name, metric, queries, monkeypatch):
    monkeypatch.setattr(costs, "index_is_faster", lambda *_: False)
    X, queries = AWKWARD[name][:300], queries and AWKWARD[name][queries]
    index = Index(X, metric=metric, device="cpu")
    sums, expected = index.search_self(5) if queries is None else index.search(queries, 5)
    model = NearestNeighbors(metric=metric).fit(X)
    distances, indices = model.kneighbors(queries)
    np.testing.assert_array_equal(indices, expected)
    power = 2 if metric == "euclidean" else 1
    np.testing.assert_allclose(distances**power, sums, rtol=1e-5)
    assert name != "plain" or (model.served_by_, model.index_) == ("scikit-learn", None)


def test_an_exact_match_decides_where_scikit_learn_serves():
    X, y = normal(1000, 64) + 10, normal(1000, seed=1)
    model = KNNRegressor(weights="distance").fit(X, y)
    np.testing.assert_array_equal(model.predict(X[:50]), y[:50])
    assert model.served_by_ == "scikit-learn"


def test_a_pickle_holds_the_rows_once():
    X = normal(1000, 20)
    model = NearestNeighbors(p=1).fit(X)
    expected, saved = model.kneighbors(X), pickle.dumps(model)
    assert model.index_ is not None
    assert len(saved) < 1.1 * X.nbytes
    np.testing.assert_array_equal(pickle.loads(saved).kneighbors(X), expected)


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.cuda)])
def card(request, monkeypatch):
    if request.param == "pretended":
        monkeypatch.setattr(neighbors, "resolve_device", torch.device)
        monkeypatch.setattr(searcher, "Index", lambda X, p, _, *rest: Index(X, p, "cpu", *rest))
    return "cuda"


@pytest.mark.parametrize("X", [normal(5000, 2), normal(1000, 64)])
def test_a_named_card_always_means_index(X, card):
    model = NearestNeighbors(device=card).fit(X)
    assert model.kneighbors(X[7:8], 1, return_distance=False) == [[7]]
    assert model.served_by_ == "Index"


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda model, X: model.fit(csr_array(X)), "not a dense table"),
        (lambda model, X: model.set_params(metric="canberra").fit(X), "the metric 'canberra'"),
        (lambda model, X: model.fit(X).kneighbors(csr_array(X)), "sparse queries"),
        (lambda model, X: model.fit(X).radius_neighbors_graph(X), "radius queries"),
    ],
)
def test_a_named_card_refuses_what_it_cannot_serve(use, cause, card):
    with pytest.raises(InputError, match=f"cannot use cuda for .*{cause}"):
        use(NearestNeighbors(device=card), normal(50, 20))
