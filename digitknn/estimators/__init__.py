"""scikit-learn's estimators, searched by `Index`. See docs/estimators.md."""

from digitknn.estimators.features import ShapeFeatures
from digitknn.estimators.neighbors import (
    KNNClassifier,
    KNNRegressor,
    KNNTransformer,
    NearestNeighbors,
)

__all__ = ["KNNClassifier", "KNNRegressor", "KNNTransformer", "NearestNeighbors", "ShapeFeatures"]
