"""The shape method's features and matching, batched on any device. See docs/shape.md.

Sums are taken over whole numbers or in float64, so that neither the size of a batch nor TF32
changes an image's result.
"""

from digitknn.shape.features import N_FEATURES, shape_features
from digitknn.shape.reranking import rerank_scores

__all__ = ["N_FEATURES", "rerank_scores", "shape_features"]
