"""Weights and ties, written once for the recognizer and the estimators."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from digitknn._utils.constants import Ties

Weights = Literal["uniform", "distance", "margin"]


class Vote(NamedTuple):
    winners: Tensor  # (n_queries,)
    shares: Tensor  # (n_queries, n_classes); each row sums to 1
    tied: Tensor  # (n_queries,) whether the tie rule decided


def weigh(distances: Tensor, weights: Weights, p: float = 2) -> Tensor:
    """float64 weights for sorted `distances`, (n_queries, k), which are sums of |difference|^p.

    uniform: all 1.
    distance: 1 / distance, with the root taken.
    margin: squared Dudani (1976) weights, the square of how much nearer a neighbour is than
        the k-th. The nearest gets 1. If all are equally far, all get 1.
    With the last two, exact matches vote alone if there are any.
    """
    distances = distances.double()
    if weights == "uniform":
        return torch.ones_like(distances)
    if weights == "distance":
        weighed = distances ** (-1 / p)
    else:
        margins = distances[:, -1:] - distances
        weighed = torch.where(margins[:, :1] > 0, (margins / margins[:, :1]).square(), 1.0)
    exact = distances == 0
    return torch.where(exact[:, :1], exact.double(), weighed)


def vote(labels: Tensor, weights: Tensor, n_classes: int, ties: Ties) -> Vote:
    """Let neighbours vote. `labels` and `weights` are (n_queries, k), nearest first.

    A tie goes to the tied class with the `nearest` member, or to the `lowest` tied label.
    """
    totals = weights.new_zeros(len(labels), n_classes).scatter_add_(1, labels, weights)
    leading = (totals == totals.amax(dim=1, keepdim=True)).byte()
    if ties == "lowest":
        winners = leading.argmax(dim=1)
    else:
        winners = labels.gather(1, leading.gather(1, labels).argmax(dim=1, keepdim=True))[:, 0]
    return Vote(winners, totals / totals.sum(dim=1, keepdim=True), leading.sum(dim=1) > 1)
