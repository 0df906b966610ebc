"""Every metric as a Minkowski distance, which is all that the back ends know."""

import math
import numbers

import torch
from torch import Tensor

from digitknn._utils.constants import Metric
from digitknn.errors import InputError, check_choice

POWERS = {"euclidean": 2, "l2": 2, "cosine": 2, "manhattan": 1, "l1": 1, "cityblock": 1}


def power_of(metric: Metric, p: float) -> float:
    """Only "minkowski" uses the p that is given."""
    check_choice("metric", metric, Metric)
    if metric in POWERS:
        return POWERS[metric]
    if not (isinstance(p, numbers.Real) and 1 <= p < math.inf):
        raise InputError(f"p must be a finite number of at least 1, not {p!r}")
    return p


def to_directions(rows: Tensor, are_queries: bool) -> Tensor:
    """float64 rows of length 1. Half of their squared distance is 1 - cos.

    A row of zeros is at distance 1 from everything, as in scikit-learn. So it points along one of
    two extra columns: the first for references, and the second for queries.
    """
    directions = rows.new_zeros(len(rows), rows.shape[1] + 2, dtype=torch.float64)
    directions[:, :-2] = rows
    peaks = torch.linalg.vector_norm(directions, math.inf, dim=1)
    directions[:, -1 if are_queries else -2] = peaks == 0
    directions /= peaks.where(peaks > 0, 1)[:, None]  # so that no square can under- or overflow
    return directions.div_(torch.linalg.vector_norm(directions, dim=1, keepdim=True))
