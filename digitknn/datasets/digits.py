"""What a prepared image is, and a labelled set of them."""

import contextlib
from typing import NamedTuple, SupportsIndex, overload

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from digitknn._utils.constants import IMAGE_SHAPES, SIDE
from digitknn._utils.tensors import TensorLike, as_tensor
from digitknn.errors import InputError

MAX_LABEL = 999
# Resampling overshoots a little, so a peak just above 1 is still on the scale 0..1.
FRACTION_PEAK = 1.5
FAINTEST_PEAK = 32  # of 255; floats that all peak between the two are on neither scale


class Source(NamedTuple):
    """Where a set's images came from."""

    name: str
    places: np.ndarray  # each image's file, or its row from 1
    skipped: tuple[str, ...] = ()  # files that are not in the set, and why

    def of(self, number: int) -> tuple[str, int | None]:
        """One image's file, and its row if that is a table."""
        place = self.places.item(number)
        return (self.name, place) if isinstance(place, int) else (str(place), None)


class Digits(Dataset[tuple[Tensor, Tensor]]):
    """Labelled images. An index gives (image, label); a slice, mask or list gives another set.

    Attributes:
        images: uint8 (n, 28, 28), light ink on black.
        labels: int64 (n,).
        source: where they came from, if from files.
    """

    def __init__(
        self, images: TensorLike, labels: TensorLike, source: Source | None = None
    ) -> None:
        self.images, self.source = as_images(images), source
        self.labels = _as_labels(labels, len(self.images))

    def __len__(self) -> int:
        return len(self.labels)

    @overload
    def __getitem__(self, index: slice | Tensor | np.ndarray | list[int] | range) -> "Digits": ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> tuple[Tensor, Tensor]: ...
    def __getitem__(self, index: object) -> "Digits | tuple[Tensor, Tensor]":
        if isinstance(index, slice) and (index.step or 1) < 0:  # tensors take no negative step
            index = range(len(self))[index]
        images, labels = self.images[index], self.labels[index]  # type: ignore[index]
        if labels.ndim == 0:
            return images, labels
        if self.source is None:
            return Digits(images, labels)
        places = self.source.places[torch.arange(len(self))[index].numpy()]  # type: ignore[index]
        return Digits(images, labels, self.source._replace(places=places))

    def __repr__(self) -> str:
        return f"Digits({len(self):,} images)"


def as_images(data: TensorLike | Digits) -> Tensor:
    """uint8 (n, 28, 28) from one image or many: flat, square or (n, 1, 28, 28).

    Values are in 0..1 or 0..255, decided for each image.
    """
    if isinstance(data, Digits):
        return data.images
    images = as_tensor(data, "images")
    shape = tuple(images.shape)
    if shape not in IMAGE_SHAPES and shape[1:] not in IMAGE_SHAPES:
        raise InputError(
            f"images must be 28×28 or 784 values each, not of shape {shape}; "
            "use read() or preprocess() for other pictures"
        )
    images = images.reshape(-1, SIDE, SIDE)
    if len(images) == 0:
        return images.byte()
    if images.dtype == torch.bool:
        return images.byte() * 255
    peaks = images.amax(dim=(1, 2), keepdim=True)
    if images.dtype == torch.uint8:
        return images * torch.where(peaks == 1, 255, 1).byte() if (peaks == 1).any() else images
    _check_range(images, peaks)
    scales = torch.where(peaks <= FRACTION_PEAK, 255, 1).byte()
    if not images.is_floating_point():
        return images.byte().mul_(scales)
    return (images.float() * scales).round_().clamp_(max=255).byte()


def _as_labels(labels: TensorLike, count: int) -> Tensor:
    with contextlib.suppress(ValueError, TypeError):
        if not isinstance(labels, Tensor) and np.asarray(labels).dtype.kind in "OUS":
            labels = np.asarray(labels).astype(float)  # OpenML's are strings
    given = as_tensor(labels, "labels")
    if given.ndim == 2 and given.shape[1] > 1 and (given.count_nonzero(dim=1) == 1).all():
        given = given.double().argmax(dim=1)  # one-hot
    if given.shape not in ((count,), (count, 1)):
        raise InputError(f"there are {count} images, but labels of shape {tuple(given.shape)}")
    whole = given.flatten().long()
    if ((whole != given.flatten()) | (whole < 0) | (whole > MAX_LABEL)).any():
        raise InputError(f"labels must be whole numbers from 0 to {MAX_LABEL}")
    return whole


def _check_range(images: Tensor, peaks: Tensor) -> None:
    highest = peaks.max().item()
    if peaks.isnan().any():
        raise InputError("images contain NaN")
    if images.min() < 0:
        raise InputError("images have negative values, as if standardised: give 0..1 or 0..255")
    if highest > 255 or FRACTION_PEAK < highest < FAINTEST_PEAK:
        raise InputError(f"images have values up to {highest:.4g}: give 0..1 or 0..255")
