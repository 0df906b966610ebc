"""A pytest plugin that puts our estimators in place of scikit-learn's, for its own tests.

It writes to $DROP_IN_REPORT, as JSON, what became of each case that built one of ours.
"""

import json
import os
from collections import defaultdict
from pathlib import Path

import pytest
from sklearn import neighbors

import digitknn
from digitknn.estimators.searcher import Searcher

OURS = {
    "KNeighborsClassifier": digitknn.KNNClassifier,
    "KNeighborsRegressor": digitknn.KNNRegressor,
    "KNeighborsTransformer": digitknn.KNNTransformer,
    "NearestNeighbors": digitknn.NearestNeighbors,
}
events = set()
cases = defaultdict(dict)


def pytest_configure():
    def new(cls, *arguments, **options):
        events.add("built")
        return object.__new__(cls)

    def by_index(self, queries, k, search=Searcher.by_index):
        found = search(self, queries, k)
        events.add("index")
        return found

    Searcher.by_index = by_index
    for name, estimator in OURS.items():
        estimator.__new__ = new
        setattr(neighbors, name, estimator)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    events.clear()
    try:
        return (yield)
    finally:
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "built" in events or any(type(each) in OURS.values() for each in given):
            cases[item.name]["by_index"] = "index" in events


def pytest_runtest_logreport(report):
    name = report.nodeid.partition("::")[2]
    if report.when == "call" and name in cases:
        cases[name]["outcome"] = report.outcome


def pytest_sessionfinish():
    Path(os.environ["DROP_IN_REPORT"]).write_text(json.dumps(cases), "utf-8")
