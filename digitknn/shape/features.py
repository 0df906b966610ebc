"""A digit's features: histograms of oriented gradients, with Gaussian pooling.

They say how much edge runs in each direction, in each part of the picture.
"""

from torch import Tensor

from digitknn.devices import cpu_if_card_is_full
from digitknn.shape.edges import edge_codes
from digitknn.shape.fastest import pool
from digitknn.shape.pooling import N_FEATURES

LENGTH = 1000  # of every feature vector; its largest values then just fit a byte
IMAGES_PER_STEP = {"cpu": 4096, "cuda": 10_000}


def shape_features(images: Tensor) -> Tensor:
    """uint8 (n, 28, 28) -> uint8 (n, N_FEATURES), on the same device."""
    features = cpu_if_card_is_full(lambda device: _features(images.to(device)), images.device)
    return features.to(images.device)


def _features(images: Tensor) -> Tensor:
    features = images.new_empty(len(images), N_FEATURES)
    size = IMAGES_PER_STEP[images.device.type]
    for start in range(0, len(images), size):
        pooled = pool(edge_codes(images[start : start + size]))
        totals = pooled.sum(dim=1, keepdim=True).clamp_(min=1).double()
        scaled = pooled.float().mul_((LENGTH**2 / totals).float())
        # The root makes weak edges count, so that a short stroke can tell two digits apart.
        features[start : start + size] = scaled.sqrt_().round_().clamp_(max=255)
    return features
