"""From the nearest references to an answer: the second look, the vote, and doubt."""

from typing import NamedTuple

import torch
from torch import Tensor

from digitknn.references import Method, References
from digitknn.search import Neighbors
from digitknn.shape import second_look
from digitknn.voting import Ties, vote, weigh

# Chosen by leave-one-out on MNIST's training set; docs/shape.md has the figures.
CANDIDATES = 40
FIRST_VOTERS = 20
CLOSE_CALL_SHARE = 0.98
UNSURE_SHARE = {"shape": 0.9, "pixels": 0.5}
UNSURE_DISTANCE = {"shape": 170_000, "pixels": 3_000_000}


class Answers(NamedTuple):
    """Tensors with one row for each image."""

    labels: Tensor  # (n,)
    shares: Tensor  # (n,) the winner's share of the vote
    unsure: Tensor  # (n,) the vote was split, or no reference is near
    tied: Tensor  # (n,) the tie rule decided
    close_call: Tensor  # (n,) the neighbours were ranked again by elastic matching
    neighbors: Tensor  # (n, k) numbers of references, best first
    neighbor_labels: Tensor  # (n, k)
    distances: Tensor  # (n, k) true squared distances between the method's vectors
    weights: Tensor  # (n, k)


class Ranking(NamedTuple):
    """Each image's candidates, best first. Any k up to their number can vote."""

    method: Method
    references: References
    images: Tensor
    numbers: Tensor
    labels: Tensor
    distances: Tensor
    scores: Tensor  # what the order and the weights come from
    close_call: Tensor

    def only(self, rows: Tensor) -> "Ranking":
        return Ranking(self.method, self.references, *(column[rows] for column in self[2:]))

    def answer(self, k: int, ties: Ties) -> Answers:
        weights = weigh(self.scores[:, :k], "margin" if self.method == "shape" else "uniform")
        labels = self.labels[:, :k]
        winners, shares, tied = vote(labels, weights, self.references.n_classes, ties)
        share = shares.amax(dim=1)
        far = self.distances.amin(dim=1) > UNSURE_DISTANCE[self.method]
        unsure = far | (share <= UNSURE_SHARE[self.method])
        neighbors = self.numbers[:, :k], labels, self.distances[:, :k], weights
        return Answers(winners, share, unsure, tied, self.close_call, *neighbors)


def is_poor_match(method: Method, nearest: int) -> bool:
    """Whether a mark is unlike enough to any digit that it may be several."""
    return nearest > 0.75 * UNSURE_DISTANCE[method]


def search_depth(method: Method, k: int, available: int) -> int:
    return min(max(k, CANDIDATES), available) if method == "shape" else k


def rank(method: Method, references: References, images: Tensor, found: Neighbors) -> Ranking:
    scores, numbers = found.distances.double(), found.indices
    distances = (scores / references.scales(numbers)).round().long()
    labels, n_classes = references.labels(numbers), references.n_classes
    close_call = torch.zeros(len(images), dtype=torch.bool, device=images.device)
    if method == "shape":
        weights = weigh(scores[:, :FIRST_VOTERS], "margin")
        shares = vote(labels[:, :FIRST_VOTERS], weights, n_classes, "nearest").shares
        close_call = shares.amax(dim=1) < CLOSE_CALL_SHARE
        rows = close_call.nonzero()[:, 0]
        for start in range(0, len(rows), 256):
            where = rows[start : start + 256], slice(CANDIDATES)
            scores[where], order = _rank_again(
                references, images[where[0]], distances[where], numbers[where], scores[where]
            )
            for column in (numbers, labels, distances):
                column[where] = column[where].gather(1, order)
    return Ranking(method, references, images, numbers, labels, distances, scores, close_call)


def _rank_again(
    references: References, images: Tensor, distances: Tensor, numbers: Tensor, old: Tensor
) -> tuple[Tensor, Tensor]:
    scores = second_look(images, distances, references.images(numbers), references.vectors(numbers))
    scores, order = (scores * references.scales(numbers)).sort(dim=1, stable=True)
    # The last keeps its old score, so that all stay ahead of any candidates beyond them.
    return scores * (old[:, -1:] / scores[:, -1:].clamp(min=1e-300)), order
