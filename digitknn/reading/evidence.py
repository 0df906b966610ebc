"""What the k-NN finds for a candidate: how like a digit, a mark, or neither it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from digitknn.datasets.synthetic import NOT_A_DIGIT
from digitknn.recognition.methods import SHAPE
from digitknn.recognition.references import References
from digitknn.search import Neighbors
from digitknn.voting import vote, weigh

OTHER_VOTERS = 8
NEAREST_FEW = 3
IDENTICAL = 20_000  # a squared distance; nearer than this says no more


class Evidence(NamedTuple):
    """One row for each image."""

    images: np.ndarray  # (n, 28, 28)
    distances: np.ndarray  # (n, depth), of the nearest digits
    indices: np.ndarray
    shares: np.ndarray  # (n, 10), of the digits' vote
    to_each_digit: np.ndarray  # (n, 10), to its nearest reference; or to the last, if it has none
    to_digits: np.ndarray  # the mean distance of the nearest few
    to_others: np.ndarray  # the same, among marks and ink that is not a digit
    mark_shares: np.ndarray  # (n, marks), of the vote among those

    def split(self, counts: Sequence[int]) -> list["Evidence"]:
        stops = np.cumsum(counts).tolist()
        rows = (slice(stop - count, stop) for count, stop in zip(counts, stops, strict=True))
        return [Evidence(*(column[own] for column in self)) for own in rows]

    def followed_by(self, other: "Evidence") -> "Evidence":
        return Evidence(*map(np.concatenate, zip(self, other, strict=True)))


class Judge(NamedTuple):
    """It always compares by shape. A recognizer's own method then votes on the digits found."""

    digits: References
    others: References

    def examine(self, images: np.ndarray) -> Evidence:
        vectors = SHAPE.features(torch.from_numpy(images).to(self.digits.device))
        digits = self.digits.search(vectors, SHAPE.depth)
        others = self.others.search(vectors, OTHER_VOTERS)
        labels, distances = self.digits.labels(digits.indices), digits.distances.double()
        farthest = distances[:, -1:].expand(-1, 10)
        to_each_digit = farthest.scatter_reduce(1, labels, distances, "amin")
        mark_shares = _shares(self.others.labels(others.indices), others, NOT_A_DIGIT + 1)
        return Evidence(
            images=images,
            distances=distances.cpu().numpy(),
            indices=digits.indices.cpu().numpy(),
            shares=_shares(labels, digits, 10),
            to_each_digit=to_each_digit.cpu().numpy().clip(IDENTICAL),
            to_digits=_nearness(digits),
            to_others=_nearness(others),
            mark_shares=mark_shares[:, 10:NOT_A_DIGIT],
        )


def _shares(labels: torch.Tensor, found: Neighbors, n_classes: int) -> np.ndarray:
    weights = weigh(found.distances, SHAPE.weights)
    return vote(labels, weights, n_classes, "lowest").shares.cpu().numpy()


def _nearness(found: Neighbors) -> np.ndarray:
    """A taught example may be the only one of its kind, so an exact match counts by itself."""
    distances = found.distances.cpu().numpy()
    return np.where(distances[:, 0] > 0, distances[:, :NEAREST_FEW].mean(axis=1), 0).clip(IDENTICAL)
