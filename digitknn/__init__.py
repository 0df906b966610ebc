"""Handwritten digit recognition by exact k-nearest neighbours, on a GPU or a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from digitknn.benchmark.run import run_benchmark as run_benchmark
    from digitknn.datasets import Digits as Digits
    from digitknn.datasets import load_mnist as load_mnist
    from digitknn.errors import InputError as InputError
    from digitknn.estimators import KNNClassifier as KNNClassifier
    from digitknn.estimators import KNNRegressor as KNNRegressor
    from digitknn.estimators import KNNTransformer as KNNTransformer
    from digitknn.estimators import NearestNeighbors as NearestNeighbors
    from digitknn.estimators import ShapeFeatures as ShapeFeatures
    from digitknn.preprocessing import preprocess as preprocess
    from digitknn.recognizer import Recognizer as Recognizer
    from digitknn.search import Index as Index

# Each name is imported at its first use: torch and scikit-learn take seconds to load.
_HOMES = {
    "Digits": "datasets",
    "Index": "search",
    "InputError": "errors",
    "KNNClassifier": "estimators",
    "KNNRegressor": "estimators",
    "KNNTransformer": "estimators",
    "NearestNeighbors": "estimators",
    "Recognizer": "recognizer",
    "ShapeFeatures": "estimators",
    "load_mnist": "datasets",
    "preprocess": "preprocessing",
    "run_benchmark": "benchmark.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'digitknn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"digitknn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
