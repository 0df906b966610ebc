"""The shape method's features, as a step of a scikit-learn `Pipeline`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data
from torch import Tensor

from digitknn.datasets.digits import as_images
from digitknn.devices import DeviceLike, resolve_device
from digitknn.estimators.inputs import as_table, input_errors
from digitknn.shape import N_FEATURES, shape_features


class ShapeFeatures(TransformerMixin, BaseEstimator):
    """Turns 28×28 images into histograms of their edges' directions. It learns nothing.

    Args:
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(self, device: DeviceLike = "auto") -> None:
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        self._images(X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Images, flat or square and in 0..1 or 0..255 -> uint8 (n, 432)."""
        images = self._images(X, reset=False).to(resolve_device(self.device))
        return shape_features(images).numpy(force=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"shapefeatures{number}" for number in range(N_FEATURES)], object)

    def _images(self, X: Any, reset: bool) -> Tensor:
        with input_errors():
            return as_images(validate_data(self, as_table(X), reset=reset, allow_nd=True))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = []
        # This is how scikit-learn marks an estimator that takes images, and not just any table.
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
