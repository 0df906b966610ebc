"""Matplotlib takes no tensor that is on a GPU or needs a gradient, so plots convert them."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor


def without_tensors(data: Any) -> Any:
    """The same data, with each tensor in it as an array, or as a number if it has no axes."""
    if isinstance(data, Tensor):
        data = data.detach().cpu()
        if data.is_floating_point():  # NumPy has no bfloat16
            data = data.double()
        return data.numpy() if data.ndim else data.item()
    if isinstance(data, Mapping):
        return {without_tensors(key): without_tensors(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(without_tensors, data))
    return tuple(map(without_tensors, data)) if isinstance(data, tuple) else data
