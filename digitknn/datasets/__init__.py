"""Sets of prepared 28×28 images: the bundled MNIST, torchvision's sets and users' own files."""

from digitknn.datasets.digits import Digits, as_images
from digitknn.datasets.mnist import load_mnist

__all__ = ["Digits", "as_images", "load_mnist"]
