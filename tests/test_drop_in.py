"""Our estimators in the place of scikit-learn's: in its own tests, and in its own clients."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import neighbors
from sklearn.datasets import load_wine
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from digitknn import KNNClassifier, KNNRegressor, KNNTransformer, NearestNeighbors

PAIRS = {
    KNNClassifier: neighbors.KNeighborsClassifier,
    KNNRegressor: neighbors.KNeighborsRegressor,
    KNNTransformer: neighbors.KNeighborsTransformer,
    NearestNeighbors: neighbors.NearestNeighbors,
}


def test_scikit_learns_own_tests_of_its_neighbours(tmp_path):
    here, report = Path(__file__).parent, tmp_path / "report.json"
    (tmp_path / "pytest.ini").touch()  # so that none of our settings apply
    path = os.pathsep.join([str(here), str(here.parent), os.getenv("PYTHONPATH", "")])
    options = "-c pytest.ini -q -p drop_in --pyargs sklearn.neighbors.tests.test_neighbors"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path, "DROP_IN_REPORT": str(report)},
        capture_output=True,
        text=True,
    )
    assert report.exists(), run.stdout + run.stderr
    cases = json.loads(report.read_text("utf-8"))
    passed = [case for case in cases.values() if case["outcome"] == "passed"]
    failed = {name.partition("[")[0] for name, case in cases.items() if case["outcome"] == "failed"}
    by_index = sum(case["by_index"] for case in passed)
    print(f"{len(passed)} of {len(cases)} pass, and Index served in {by_index} of them")
    # Of three equal rows, that test wants the second as the third's neighbour. We take the first.
    assert failed <= {"test_k_and_radius_neighbors_duplicates"}, run.stdout
    assert len(cases) > 300
    assert len(passed) >= 0.98 * len(cases)
    assert by_index > len(cases) / 3


@parametrize_with_checks([estimator() for estimator in PAIRS])
def test_scikit_learns_estimator_checks(estimator, check):
    if check.func.__name__.endswith("format_decision_function"):  # it would skip itself
        assert not hasattr(estimator, "decision_function")
    else:
        check(estimator)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS.items())
def test_every_parameter_has_the_same_default_and_is_kept(ours, theirs):
    defaults = theirs().get_params()
    assert defaults.items() <= ours().get_params().items()
    given = {name: object() for name in ours().get_params()}
    assert ours(**given).get_params() == given


def test_grid_search_in_parallel():
    X, y = load_wine(return_X_y=True, as_frame=True)
    scores = []
    for model in (KNNClassifier(n_jobs=-1), neighbors.KNeighborsClassifier()):
        pipeline = make_pipeline(StandardScaler(), model)
        choices = {"n_neighbors": [1, 9], "metric": ["cosine", "canberra"]}
        grid = {f"{pipeline.steps[1][0]}__{name}": values for name, values in choices.items()}
        search = GridSearchCV(pipeline, grid, n_jobs=2, error_score="raise").fit(X, y)
        scores.append(search.cv_results_["mean_test_score"])
    np.testing.assert_allclose(*scores)


@pytest.mark.parametrize(
    "embedding",
    [
        Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense"),
        TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
    ],
    ids=["Isomap", "TSNE"],
)
def test_embeddings_of_the_graph(embedding, mnist):
    X = mnist[0].images[:200].flatten(1).double().numpy()
    ours, theirs = KNNTransformer(n_neighbors=16), neighbors.KNeighborsTransformer(n_neighbors=16)
    points = [make_pipeline(graph, embedding).fit_transform(X) for graph in (ours, theirs)]
    assert ours.served_by_ == "Index"
    np.testing.assert_allclose(*points, atol=1e-6)
