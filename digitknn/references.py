"""The references that a recognizer searches: one large set, and small ones beside it."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn import shape
from digitknn.cache import cached, key_of_files
from digitknn.datasets import Digits
from digitknn.search import Index, Neighbors, merge

Method = Literal["shape", "pixels"]
Origin = Literal["train", "drawn", "taught"]

# With the shape method a taught example ranks as if its squared distance were this much of the
# true one. Otherwise a few examples could not outvote a crowd of 60,000. At 0.6 they began
# to change the answers for other people's digits.
TAUGHT_SCALE = 0.7
MIN_CACHED_IMAGES = 1000


def vectors_of(images: Tensor, method: Method) -> Tensor:
    return shape.shape_features(images) if method == "shape" else images.flatten(1)


class ReferenceSet:
    """Labelled images of one origin, with the index of their vectors. It never changes."""

    def __init__(
        self, origin: Origin, digits: Digits, method: Method, device: torch.device, backend: str
    ) -> None:
        self.origin = origin
        self.scale = TAUGHT_SCALE if origin == "taught" and method == "shape" else 1.0
        self.labels = digits.labels.to(device, copy=True)
        self.n_classes = int(digits.labels.max()) + 1
        images = digits.images.to(device, copy=method == "shape")
        worth_caching = len(images) >= MIN_CACHED_IMAGES and origin != "taught"
        if method == "shape" and worth_caching and device.type == "cpu":
            vectors = _cached_features(origin, images)
        else:
            vectors = vectors_of(images, method)
        self.index = Index(vectors, device=device, backend=backend)
        self.images = images if method == "shape" else self.index.references.view(images.shape)

    def __len__(self) -> int:
        return len(self.labels)


def _cached_features(origin: Origin, images: Tensor) -> Tensor:
    sources = key_of_files(*sorted(Path(shape.__file__).parent.glob("*.py")))
    data = zlib.crc32(images.contiguous().numpy().data)
    key = f"{len(images)}-{data:08x}-{sources}"
    features = cached(f"shape-{origin}", key, lambda: shape.shape_features(images).numpy())
    return torch.from_numpy(features).view(len(images), -1)


class References(NamedTuple):
    """Several sets, numbered one after another."""

    sets: Sequence[ReferenceSet]

    @property
    def size(self) -> int:
        return sum(map(len, self.sets))

    @property
    def n_classes(self) -> int:
        return max(each.n_classes for each in self.sets)

    def search(self, vectors: Tensor, k: int) -> Neighbors:
        """The k nearest of all sets, by squared distance times the scale of the set."""
        parts, first = [], 0
        for each in self.sets:
            distances, indices = each.index.search(vectors, min(k, len(each)))
            parts.append(Neighbors(distances.double() * each.scale, indices + first))
            first += len(each)
        return parts[0] if len(parts) == 1 else merge(parts, k)

    def labels(self, numbers: Tensor) -> Tensor:
        return self._take([each.labels for each in self.sets], numbers)

    def images(self, numbers: Tensor) -> Tensor:
        return self._take([each.images for each in self.sets], numbers)

    def vectors(self, numbers: Tensor) -> Tensor:
        return self._take([each.index.references for each in self.sets], numbers)

    def scales(self, numbers: Tensor) -> Tensor:
        ones = torch.ones(1, dtype=torch.float64, device=numbers.device)
        return self._take([(ones * each.scale).expand(len(each)) for each in self.sets], numbers)

    def locate(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The origin of each number, and its index among the references of that origin."""
        firsts = np.cumsum([0, *map(len, self.sets)])
        which = firsts.searchsorted(numbers, side="right") - 1
        return np.array([each.origin for each in self.sets], object)[which], numbers - firsts[which]

    @staticmethod
    def _take(tensors: Sequence[Tensor], numbers: Tensor) -> Tensor:
        taken = tensors[0][numbers.clamp(max=len(tensors[0]) - 1)]
        for before, tensor in pairwise(tensors):
            numbers = numbers - len(before)
            here = (numbers >= 0).view(*numbers.shape, *[1] * (tensor.ndim - 1))
            taken = torch.where(here, tensor[numbers.clamp(0, len(tensor) - 1)], taken)
        return taken
