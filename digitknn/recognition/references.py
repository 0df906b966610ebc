"""The references that a recognizer searches: one large set, and small ones beside it."""

import zlib
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn import shape
from digitknn._utils.cache import cached, key_of_files
from digitknn.datasets import Digits
from digitknn.recognition.methods import Method
from digitknn.search import Index, Neighbors, merge

Origin = Literal["train", "drawn", "taught", "other"]  # the last are no digits, and never vote
MIN_CACHED_IMAGES = 1000


class ReferenceSet:
    """Labelled images of one origin, with the index of their vectors. It never changes."""

    def __init__(
        self,
        origin: Origin,
        digits: Digits,
        method: Method,
        device: torch.device,
        backend: str = "auto",
    ) -> None:
        self.origin, self.source = origin, digits.source
        self.scale = method.taught_scale if origin == "taught" else 1
        self.n_classes = int(digits.labels.max()) + 1
        images = digits.images.to(device, copy=True)
        features = _features(origin, images, method)
        self.index = Index(features, device=device, backend=backend, metric=method.metric)
        # If the card was full, the index has moved to the CPU.
        self.images = images.to(self.index.device)
        self.labels = digits.labels.to(self.index.device, copy=True)

    def __len__(self) -> int:
        return len(self.labels)


def _features(origin: Origin, images: Tensor, method: Method) -> Tensor:
    # A card makes them faster than they can be read from a disk.
    is_slow = method.features is shape.shape_features and images.is_cpu
    if not is_slow or len(images) < MIN_CACHED_IMAGES or origin == "taught":
        return method.features(images)
    sources = key_of_files(*sorted(Path(shape.__file__).parent.glob("*.py")))
    key = f"{len(images)}-{zlib.crc32(images.contiguous().numpy().data):08x}-{sources}"
    features = cached(f"shape-{origin}", key, lambda: method.features(images).numpy())
    return torch.from_numpy(features).view(len(images), -1)


class References(NamedTuple):
    """Several sets, indexed as if they stood one after another."""

    sets: Sequence[ReferenceSet]

    @property
    def size(self) -> int:
        return sum(map(len, self.sets))

    @property
    def device(self) -> torch.device:
        return self.sets[0].index.device

    @property
    def starts(self) -> list[int]:
        return list(accumulate(map(len, self.sets[:-1]), initial=0))

    @property
    def n_classes(self) -> int:
        return max(each.n_classes for each in self.sets)

    def search(self, vectors: Tensor, k: int) -> Neighbors:
        """The k nearest of all sets, by distance times the scale of the set."""
        if len(self.sets) == 1:
            return self.sets[0].index.search(vectors, k)
        parts = []
        for each, start in zip(self.sets, self.starts, strict=True):
            distances, indices = each.index.search(vectors, min(k, len(each)))
            parts.append(Neighbors(distances.double() * each.scale, indices + start))
        return merge(parts, k)

    def labels(self, indices: Tensor) -> Tensor:
        return self._take([each.labels for each in self.sets], indices)

    def images(self, indices: Tensor) -> Tensor:
        return self._take([each.images for each in self.sets], indices)

    def vectors(self, indices: Tensor) -> Tensor:
        return self._take([each.index.references for each in self.sets], indices)

    def scales(self, indices: Tensor) -> Tensor | float:
        scales: Tensor | float = 1.0
        for each, start in zip(self.sets, self.starts, strict=True):
            if each.scale != 1:
                is_here = (indices >= start) & (indices < start + len(each))
                scales = torch.where(is_here, is_here.double() * each.scale, scales)
        return scales

    def locate(self, indices: np.ndarray) -> tuple[list[Origin], list[int]]:
        """The origin of each reference, and its index among those of that origin."""
        starts = np.array(self.starts)
        which = starts.searchsorted(indices, side="right") - 1
        return [self.sets[n].origin for n in which], (indices - starts[which]).tolist()

    def _take(self, tensors: Sequence[Tensor], indices: Tensor) -> Tensor:
        flat = indices.reshape(-1)
        taken = tensors[0].index_select(0, flat.clamp(max=len(tensors[0]) - 1))
        for tensor, start in zip(tensors[1:], self.starts[1:], strict=True):
            places = ((flat >= start) & (flat < start + len(tensor))).nonzero()[:, 0]
            taken[places] = tensor[flat[places] - start]
        return taken.unflatten(0, indices.shape)
