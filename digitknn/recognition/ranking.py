"""From the nearest references to an answer: re-ranking, the vote, and doubt."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from digitknn._utils.constants import Ties
from digitknn.recognition.methods import Method, Reranking
from digitknn.recognition.references import References
from digitknn.search import Neighbors
from digitknn.shape import rerank_scores
from digitknn.voting import Vote, tally, vote, weigh

CLOSE_CALLS_PER_STEP = 512


class Answers(NamedTuple):
    """Tensors with one row for each image."""

    labels: Tensor  # (n,)
    shares: Tensor  # (n,) the winner's share of the vote
    unsure: Tensor  # (n,) the vote was split, or no reference is near
    tied: Tensor  # (n,) the tie rule decided
    close_call: Tensor  # (n,) the neighbours were ranked again by elastic matching
    neighbors: Tensor  # (n, k) indices of references, best first
    neighbor_labels: Tensor  # (n, k)
    distances: Tensor  # (n, k) true distances between the method's vectors, as `Index` has them
    weights: Tensor  # (n, k)


@dataclass(frozen=True)
class Ranking:
    """Each image's candidates, best first. Any k up to their number can vote."""

    method: Method
    references: References
    images: Tensor  # (n, 28, 28)
    indices: Tensor  # (n, depth), like the next three
    labels: Tensor
    distances: Tensor
    scores: Tensor  # what the order and the weights come from
    close_call: Tensor  # (n,)

    def __len__(self) -> int:
        return len(self.images)

    def only(self, rows: Tensor) -> Self:
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        chosen: dict[str, Any] = {name: tensor[rows] for name, tensor in tensors.items()}
        return replace(self, **chosen)

    def weights(self, k: int) -> Tensor:
        return weigh(self.scores[:, :k], self.method.weights)

    def vote(self, k: int, ties: Ties) -> Vote:
        return vote(self.labels[:, :k], self.weights(k), self.references.n_classes, ties)

    def answer(self, k: int, ties: Ties) -> Answers:
        labels, weights = self.labels[:, :k], self.weights(k)
        winners, shares, tied = vote(labels, weights, self.references.n_classes, ties)
        share = shares.amax(dim=1)
        is_far = self.distances.amin(dim=1) > self.method.unsure_distance
        return Answers(
            labels=winners,
            shares=share,
            unsure=is_far | (share <= self.method.unsure_share),
            tied=tied,
            close_call=self.close_call,
            neighbors=self.indices[:, :k],
            neighbor_labels=labels,
            distances=self.distances[:, :k],
            weights=weights,
        )


def rank(method: Method, references: References, images: Tensor, found: Neighbors) -> Ranking:
    distances = found.distances
    if len(references.sets) > 1 and method.metric == "euclidean":  # they were merged as scaled
        distances = (distances / references.scales(found.indices)).round().long()
    ranking = Ranking(
        method=method,
        references=references,
        images=images,
        indices=found.indices,
        labels=references.labels(found.indices),
        distances=distances,
        scores=found.distances.double(),
        close_call=torch.zeros(len(images), dtype=torch.bool, device=images.device),
    )
    return _rerank_close_calls(ranking, method.reranking) if method.reranking else ranking


def _rerank_close_calls(ranking: Ranking, reranking: Reranking) -> Ranking:
    labels, weights = ranking.labels[:, : reranking.voters], ranking.weights(reranking.voters)
    totals = tally(labels, weights, ranking.references.n_classes)
    close_call = totals.amax(dim=1) / totals.sum(dim=1) < reranking.close_call_share
    rows = close_call.nonzero()[:, 0]
    if len(rows) == 0:
        return ranking
    steps = [_rescore(ranking.only(step), reranking) for step in rows.split(CLOSE_CALLS_PER_STEP)]
    scores, order = torch.cat(steps).sort(dim=1, stable=True)

    def reordered(column: Tensor) -> Tensor:
        return column.index_copy(0, rows, column[rows].gather(1, order))

    return replace(
        ranking,
        indices=reordered(ranking.indices),
        labels=reordered(ranking.labels),
        distances=reordered(ranking.distances),
        scores=ranking.scores.index_copy(0, rows, scores),
        close_call=close_call,
    )


def _rescore(ranking: Ranking, reranking: Reranking) -> Tensor:
    """New scores for the method's depth of candidates. Any beyond them keep theirs."""
    references, depth = ranking.references, ranking.method.depth
    indices, old = ranking.indices[:, :depth], ranking.scores[:, :depth]
    scores = references.scales(indices) * rerank_scores(
        ranking.images,
        ranking.distances[:, :depth],
        references.images(indices),
        references.vectors(indices),
        reranking.hubness_power,
    )
    # The worst takes the old score of the last, so that all stay ahead of those beyond.
    scores = scores / scores.amax(dim=1, keepdim=True).clamp(min=1e-300) * old[:, -1:]
    return torch.cat([scores, ranking.scores[:, depth:]], dim=1)
