"""Weights and ties, for any number of classes."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from digitknn._utils.constants import Ties

Weights = Literal["uniform", "margin"]


class Vote(NamedTuple):
    winners: Tensor  # (n_queries,)
    shares: Tensor  # (n_queries, n_classes); each row sums to 1
    tied: Tensor  # (n_queries,) whether the tie rule decided


def weigh(distances: Tensor, weights: Weights) -> Tensor:
    """float64 weights for sorted `distances`, (n_queries, k).

    uniform: all 1.
    margin: squared Dudani (1976) weights, the square of how much nearer a neighbour is than
        the k-th. The nearest gets 1. If all are equally far, all get 1.
        Exact matches vote alone, if there are any.
    """
    distances = distances.double()
    if weights == "uniform":
        return torch.ones_like(distances)
    margins = distances[:, -1:] - distances
    weighed = torch.where(margins[:, :1] > 0, (margins / margins[:, :1]).square(), 1.0)
    exact = distances == 0
    return torch.where(exact[:, :1], exact.double(), weighed)


def tally(labels: Tensor, weights: Tensor, n_classes: int) -> Tensor:
    """Each class's total weight, (n_queries, n_classes)."""
    return weights.new_zeros(len(labels), n_classes).scatter_add_(1, labels, weights)


def vote(labels: Tensor, weights: Tensor, n_classes: int, ties: Ties) -> Vote:
    """Let neighbours vote. `labels` and `weights` are (n_queries, k), nearest first.

    A tie goes to the tied class with the `nearest` member, or to the `lowest` tied label.
    """
    totals = tally(labels, weights, n_classes)
    leading = totals == totals.amax(dim=1, keepdim=True)
    shares = totals / totals.sum(dim=1, keepdim=True)
    return Vote(_break_ties(leading[:, None], labels, ties)[:, 0], shares, leading.sum(dim=1) > 1)


def winners_by_k(
    labels: Tensor, distances: Tensor, weights: Weights, n_classes: int, ties: Ties
) -> Tensor:
    """What `vote` gives for the first 1, 2, ... k neighbours, (n_queries, k), from running sums."""
    is_label = labels[..., None] == torch.arange(n_classes, device=labels.device)

    def running(values: Tensor) -> Tensor:
        return (is_label * values[..., None]).cumsum_(dim=1)

    if weights != "margin":  # a weight then does not depend on k
        totals = running(weigh(distances, weights))
    else:
        own = distances.double() - distances[:, :1]
        votes = ((distances[:, :1] > 0) | (distances == 0)).double()
        last, count = own[..., None], running(votes)
        # The sum of (last - own)², multiplied out.
        totals = (count * last - 2 * running(own * votes)) * last + running(own.square() * votes)
        totals = totals.where(last > 0, count)
    return _break_ties(totals == totals.amax(dim=2, keepdim=True), labels, ties)


def _break_ties(leading: Tensor, labels: Tensor, ties: Ties) -> Tensor:
    """`leading` is (n_queries, n_votes, n_classes)."""
    if ties == "lowest":
        return leading.byte().argmax(dim=2)
    k = labels.shape[1]
    places = torch.arange(k, device=labels.device).expand_as(labels)
    nearest = labels.new_full((len(labels), leading.shape[2]), k).scatter_reduce_(
        1, labels, places, "amin"
    )
    return nearest[:, None].where(leading, k).argmin(dim=2)
