import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from digitknn import (
    InputError,
    KNNClassifier,
    KNNRegressor,
    KNNTransformer,
    NearestNeighbors,
    plots,
)
from digitknn.datasets.penguins import load_penguins


def penguins():
    table = load_penguins()
    return table.select_dtypes("number").to_numpy(), table.species.to_numpy()


def random():
    rng = np.random.default_rng(0)
    return rng.normal(size=(400, 30)), rng.integers(0, 4, 400)


@pytest.mark.parametrize("load", [lambda: load_wine(return_X_y=True), penguins, random])
@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_equal_to_scikit_learn(load, p, weights, offset):
    X, y = load()
    X, options = X + offset, {"p": p, "weights": weights}
    theirs = KNeighborsClassifier(algorithm="kd_tree", **options).fit(X[::2], y[::2])
    distances, _ = theirs.kneighbors(X, 6)
    queries = X[distances[:, 5] - distances[:, 4] > 1e-9]
    ours = KNNClassifier(**options).fit(X[::2], y[::2])
    assert len(queries) > 0.8 * len(X)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    targets = X[::2, :2] - offset
    theirs = KNeighborsRegressor(algorithm="kd_tree", **options).fit(X[::2], targets)
    ours = KNNRegressor(**options).fit(X[::2], targets)
    np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries))


def test_kneighbors_without_queries_leaves_each_row_out():
    ours, theirs = (
        model.fit(*random()).kneighbors() for model in (KNNClassifier(), KNeighborsClassifier())
    )
    np.testing.assert_allclose(ours, theirs)


def test_tensors_and_digits_as_fractions(mnist):
    train, test = mnist
    model = KNNClassifier(20, device="cpu").fit(train.images.flatten(1) / 255, train.labels)
    assert model.score(test.images.flatten(1) / 255, test.labels) == 0.9625
    assert model.index_.backend == "int8"


@pytest.mark.parametrize(
    ("X", "query", "cause"),
    [
        ([[np.nan]] * 6, [[0]], "NaN"),
        (np.ones((6, 1)), [[np.inf]], "infinity"),
        (pd.DataFrame({"island": ["Dream"] * 6}), [[0]], "'island' holds text"),
        (np.ones((6, 2)), torch.ones(1, 3), "3 features"),
        (np.ones((3, 1)), [[0]], "k is 5, but there are only 3"),
        (np.ones((6, 1)), pd.DataFrame([["Dream"]]), "column 0 holds text"),
        (np.ones((6, 2)), np.ones(2), "got 1D array instead: Reshape your data"),
        (np.ones((6, 2)), np.ones((0, 2)), "0 sample"),
        (np.ones((6, 2)), 7, "got scalar"),
        (np.ones((6, 2)) * 1j, [[0]], "Complex data not supported$"),
        (np.ones((600, 90)), np.full((1, 90), np.nan), "contains NaN.$"),
    ],
)
def test_errors_name_the_cause(X, query, cause):
    with pytest.raises(InputError, match=cause) as caught:
        KNNClassifier().fit(X, [0] * len(X)).predict(query)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", KNNClassifier().get_params())
def test_a_bad_parameter_is_named(name):
    with pytest.raises(InputError, match=name):
        KNNClassifier(**{name: "gpu"}).fit(*random())


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize(("k", "cause"), [(0, "at least 1"), (2.5, "whole"), (400, "only 399")])
def test_a_bad_number_of_neighbours(metric, k, cause):
    with pytest.raises(InputError, match=cause):
        NearestNeighbors(metric=metric).fit(random()[0]).kneighbors(n_neighbors=k)


def test_a_column_of_numerals_is_numbers():
    X = pd.DataFrame({"size": ["1", "9.5"]}, dtype=object)
    assert KNNClassifier(1).fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("estimator", [KNNClassifier, KNNRegressor])
def test_scoring_against_tensors_that_numpy_cannot_read(estimator):
    X = torch.eye(4, requires_grad=True)
    y = X @ torch.arange(4.0)
    assert estimator(1).fit(X, y).score(X, y, sample_weight=y) == 1


def test_text_as_a_regressors_target_is_refused():
    with pytest.raises(InputError, match="Adelie"):
        KNNRegressor().fit(*penguins())


def test_parameters_by_position():
    model = KNNClassifier(3, "distance", 1, "nearest", "cpu", "cosine")
    assert (model.p, model.ties, model.device, model.metric) == (1, "nearest", "cpu", "cosine")


@pytest.mark.parametrize("n_classes", [3, 150])
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
def test_several_outputs_and_any_weights(n_classes, weights):
    X, y = random()[0], np.random.default_rng(1).integers(0, n_classes, (400, 2))
    ours, theirs = (
        model(4, weights=weights).fit(X[:350], y[:350])
        for model in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_array_equal(ours.predict(X[300:]), theirs.predict(X[300:]))
    np.testing.assert_allclose(ours.predict_proba(X[350:])[1], theirs.predict_proba(X[350:])[1])


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


def test_decision_regions_mark_held_out_rows(ax):
    X, y = pd.DataFrame({"a": [0, 1, 8, 9], "b": [0, 1, 8, 9]}), ["low", "low", "high", "high"]
    plots.decision_regions(KNNClassifier(1).fit(X, y), X, y, X[:3], ["low", "high", "high"], ax)
    legend = [text.get_text() for text in ax.get_legend().texts]
    assert legend == ["high", "low", "held out, right (2)", "held out, wrong (1)"]
    assert ax.images[0].get_array()[[0, -1], [0, -1]].tolist() == [1, 0]


@pytest.mark.parametrize(("p", "radius"), [(1, 7), (2, 5)])
def test_the_circle_passes_through_the_last_neighbour(ax, p, radius):
    X, y = [[1, 0], [3, 4], [9, 9]], [0, 0, 1]
    plots.query_neighbors(KNNClassifier(2, p=p).fit(X, y), X, y, (0, 0), ax)
    *spokes, circle = ax.lines
    assert [line.get_xydata()[1].tolist() for line in spokes] == X[:2]
    np.testing.assert_allclose(np.linalg.norm(circle.get_xydata(), p, axis=1), radius)


def test_a_query_has_a_tally_and_does_not_move_the_axes(ax):
    X, y = [[1, 0], [3, 4], [9, 9]], ["a", "b", "b"]
    model, limits = KNNClassifier(2).fit(X, y), []
    for query in ((9, 0), (1, 1)):
        ax.clear()
        limits.append(plots.query_neighbors(model, X, y, query, ax).axis())
    legend = [text.get_text() for text in ax.get_legend().texts]
    assert legend == ["a: 1 of 2 (50%)", "b: 1 of 2 (50%)", "query: a, by the tie rule"]
    assert limits[0] == limits[1]


@pytest.mark.parametrize(("ties", "winner"), [("lowest", "apple"), ("nearest", "pear")])
def test_the_tie_rule(ties, winner):
    assert KNNClassifier(2, ties=ties).fit([[3], [1]], ["apple", "pear"]).predict([[0]]) == [winner]


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_the_nearest_rule_passes_over_classes_that_lost(metric):
    X, y = [[1], [2], [3], [4], [5]], [[0, 1], [2, 0], [1, 0], [1, 1], [2, 2]]
    model = KNNClassifier(5, ties="nearest", metric=metric).fit(X, y)
    assert model.predict([[0]]).tolist() == [[2, 1]]


@pytest.mark.parametrize("metric", ["euclidean", "l2", "manhattan", "l1", "cityblock", "cosine"])
def test_metrics_equal_scikit_learns_and_ignore_p(metric):
    (X, y), options = random(), {"metric": metric, "weights": "distance"}
    ours = KNNClassifier(p=3, **options).fit(X[:300], y[:300])
    theirs = KNeighborsClassifier(**options).fit(X[:300], y[:300])
    np.testing.assert_allclose(ours.kneighbors(X[300:]), theirs.kneighbors(X[300:]))
    np.testing.assert_allclose(ours.predict_proba(X[300:]), theirs.predict_proba(X[300:]))


def test_square_images_and_bfloat16(mnist):
    images, labels = mnist[1].images[:200], mnist[1].labels[:200]
    expected = KNNClassifier().fit(images.flatten(1), labels).predict(images.flatten(1))
    model = KNNClassifier().fit(images.bfloat16(), labels)
    np.testing.assert_array_equal(model.predict(images[:, None].numpy()), expected)


def test_images_in_graphs_and_radius_queries(mnist):
    images = mnist[1].images[:50]
    assert KNNTransformer(n_neighbors=3).fit_transform(images).nnz == 50 * 4
    within = NearestNeighbors().fit(images).radius_neighbors(images[7:8], return_distance=False)
    assert within[0].tolist() == [7]
