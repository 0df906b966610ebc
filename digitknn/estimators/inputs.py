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
    """As `without_torch`, and 28×28 images become rows. A data frame must hold no text."""
    if hasattr(data, "select_dtypes"):
        _check_for_text(data)
    data = without_torch(data)
    is_images = isinstance(data, np.ndarray) and data.shape[1:] in IMAGE_SHAPES
    return data.reshape(-1, PIXELS) if is_images else data


@contextlib.contextmanager
def input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about the data or a parameter as `InputError`."""
    try:
        yield
    except (InputError, NotFittedError):
        raise
    except ValueError as error:
        raise InputError(" ".join(_ASIDES.sub("", str(error)).split())) from error


def _check_for_text(frame: Any) -> None:
    """scikit-learn's own error does not say which column it could not convert."""
    for place, (name, dtype) in enumerate(frame.dtypes.items()):
        if dtype.kind == "O":  # objects, strings and categories, any of which may be numbers
            try:
                frame.iloc[:, place].astype(float)
            except ValueError as error:
                advice = "drop it or encode it as numbers"
                raise InputError(f"the column {name!r} holds text: {advice}") from error
