"""The shape method's features and matching, batched on any device. See docs/shape.md.

Long sums are taken over whole numbers, so that neither the size of a batch nor TF32
changes an image's result.
"""

from digitknn.shape.features import shape_features
from digitknn.shape.pooling import N_FEATURES
from digitknn.shape.reranking import rerank_scores

__all__ = ["N_FEATURES", "rerank_scores", "shape_features"]
