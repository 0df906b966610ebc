"""What a prepared image is, and a labelled set of them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from digitknn._utils.constants import PIXELS, SIDE
from digitknn._utils.tensors import as_tensor
from digitknn.errors import InputError

MAX_LABEL = 999
# Resampling overshoots a little, so a peak just above 1 is still on the scale 0..1.
FRACTION_PEAK = 1.5


class Digits(NamedTuple):
    images: Tensor  # uint8 (n, 28, 28), light ink on black
    labels: Tensor  # int64 (n,)


def as_digits(images: Any, labels: Any) -> Digits:
    images, labels = as_images(images), as_tensor(labels, "labels")
    if labels.shape != (len(images),):
        raise InputError(
            f"there are {len(images)} images, but labels of shape {tuple(labels.shape)}"
        )
    whole = labels.long()
    if ((whole != labels) | (whole < 0) | (whole > MAX_LABEL)).any():
        raise InputError(f"labels must be whole numbers from 0 to {MAX_LABEL}")
    return Digits(images, whole)


def as_images(data: Any) -> Tensor:
    """uint8 (n, 28, 28) from one image or many: flat, square or (n, 1, 28, 28).

    Integers are bytes. Floats are in 0..1 or 0..255, decided for each image.
    """
    images = as_tensor(data, "images")
    shape = tuple(images.shape)
    forms = ((PIXELS,), (SIDE, SIDE), (1, SIDE, SIDE), (SIDE, SIDE, 1))
    if shape not in forms and shape[1:] not in forms:
        raise InputError(
            f"images must be 28×28 or 784 values each, not of shape {shape}; "
            "use read() or preprocess() for other pictures"
        )
    images = images.reshape(-1, SIDE, SIDE)
    if images.dtype == torch.uint8 or len(images) == 0:
        return images.byte()
    if images.dtype == torch.bool:
        return images.byte() * 255
    peaks = images.amax(dim=(1, 2), keepdim=True)
    if peaks.isnan().any():
        raise InputError("images contain NaN")
    if images.min() < 0:
        raise InputError("images have negative values, as if standardised: give 0..1 or 0..255")
    if peaks.max().item() > 255:
        raise InputError(f"images have values up to {peaks.max().item():g}: give 0..1 or 0..255")
    if not images.is_floating_point():
        return images.byte()
    return (
        (images.float() * torch.where(peaks <= FRACTION_PEAK, 255, 1))
        .round_()
        .clamp_(max=255)
        .byte()
    )
