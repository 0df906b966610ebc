"""Input that we take and scikit-learn does not, and its errors as ours."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor

from digitknn._utils.constants import IMAGE_SHAPES, PIXELS
from digitknn.errors import InputError

# The parts of scikit-learn's messages that print the data, or list other estimators to try.
_ASIDES = re.compile(r"\n(array=)?\[.*\]\.?|\n\w+ does not accept missing values.*", re.DOTALL)


def without_torch(data: Any) -> Any:
    """A tensor becomes an array, and all else stays as it is."""
    if not isinstance(data, Tensor):
        return data
    return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)


def as_table(data: Any) -> Any:
    """As `without_torch`, and 28×28 images become rows."""
    data = without_torch(data)
    is_images = isinstance(data, np.ndarray) and data.shape[1:] in IMAGE_SHAPES
    return data.reshape(-1, PIXELS) if is_images else data


@contextlib.contextmanager
def input_errors(table: Any) -> Iterator[None]:
    """Raise scikit-learn's complaints about `table`, or about a parameter, as `InputError`."""
    try:
        yield
    except (InputError, NotFittedError):
        raise
    except ValueError as error:
        message = " ".join(_ASIDES.sub("", str(error)).split())
        if "could not convert string" in message and (name := _text_column(table)) is not None:
            message = f"the column {name!r} holds text: drop it or encode it as numbers"
        raise InputError(message) from error


def _text_column(table: Any) -> object:
    if hasattr(table, "select_dtypes"):
        for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
            if any(isinstance(value, str) for value in column):
                return name
    return None
