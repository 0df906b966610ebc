"""Accepting the caller's numbers in whatever container they come."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from digitknn.errors import InputError

TensorLike = Tensor | ArrayLike


def as_tensor(data: TensorLike, name: str) -> Tensor:
    """A tensor of the real numbers in `data`. It may share their memory, so only read it."""
    if not isinstance(data, Tensor):
        data = _from_array(data, name)
    if data.device.type not in ("cpu", "cuda"):
        data = data.cpu()
    if data.is_complex():
        raise InputError(f"{name} must be real numbers, not complex ones")
    if data.dtype in (torch.uint16, torch.uint32, torch.uint64):  # torch has few operators for them
        return data.double()
    return data.detach()


def _from_array(data: ArrayLike, name: str) -> Tensor:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} must all have the same shape") from error
    if array.dtype.kind not in "buifc":
        raise InputError(f"{name} must be numbers, not {array.dtype.name} values")
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    if not array.flags.writeable or min(array.strides, default=0) < 0:  # torch takes neither
        array = array.copy()
    return torch.from_numpy(array)
