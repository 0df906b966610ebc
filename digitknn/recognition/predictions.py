"""One image's answer as plain Python values, with everything that went into it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from digitknn._utils.constants import Ties
from digitknn.recognition.accounts import Account, Voter, account_of
from digitknn.recognition.methods import Method
from digitknn.recognition.ranking import Ranking
from digitknn.recognition.references import References

if TYPE_CHECKING:
    from digitknn.preprocessing import Box


@dataclass(frozen=True, eq=False)
class Prediction:
    digit: int
    share: float  # of the vote
    reason: str | None  # why it is unsure
    tied: bool  # the tie rule decided
    close_call: bool  # the neighbours were re-ranked
    method: Method = field(repr=False)
    ties: Ties = field(repr=False)
    image: np.ndarray = field(repr=False)  # the 28×28 bytes that were searched
    # The k voters' indices, labels, distances, weights and scores. Most callers never look, so
    # they stay arrays until `neighbors` is asked for.
    columns: tuple[np.ndarray, ...] = field(repr=False)
    references: References = field(repr=False)
    box: "Box | None" = None

    @property
    def unsure(self) -> bool:
        return self.reason is not None

    @functools.cached_property
    def neighbors(self) -> list[Voter]:
        indices, *columns = self.columns
        places = self.references.locate(indices)
        return list(map(Voter, *places, *(column.tolist() for column in columns)))

    @functools.cached_property
    def account(self) -> Account:
        """The tally, and how it came about, in the words that every output shows."""
        tie_rule = self.ties if self.tied else None
        return account_of(
            self.neighbors, self.digit, self.method, self.reason, tie_rule, self.close_call
        )

    @functools.cached_property
    def neighbor_images(self) -> np.ndarray:
        """(k, 28, 28)"""
        indices = torch.from_numpy(self.columns[0]).to(self.references.device)
        return self.references.images(indices).cpu().numpy()

    def overruled(self, digit: int, reason: str) -> "Prediction":
        """The same vote with another answer, for which something else speaks."""
        if digit == self.digit:
            return self
        weights = [voter.weight for voter in self.neighbors]
        own = sum(voter.weight for voter in self.neighbors if voter.label == digit)
        return replace(self, digit=digit, share=own / sum(weights), reason=reason, tied=False)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the voters, and not the 60,000 references that they came from."""
        voters = {"neighbors": self.neighbors, "neighbor_images": self.neighbor_images}
        return vars(self) | voters | {"references": References([])}

    def to_json(self) -> dict[str, Any]:
        return {
            "digit": self.digit,
            "share": self.share,
            "unsure": self.unsure,
            "reason": self.reason,
            "tied": self.tied,
            "close_call": self.close_call,
            "box": self.box,
            **self.account.to_json(),
            "neighbors": [voter._asdict() for voter in self.neighbors],
        }


def predictions_of(ranking: Ranking, k: int, ties: Ties) -> Iterator[Prediction]:
    answers = ranking.answer(k, ties)
    voters = answers.neighbors, answers.neighbor_labels, answers.distances, answers.weights
    columns = [tensor.cpu().numpy() for tensor in (*voters, ranking.scores[:, :k])]
    images, nearest = ranking.images.cpu().numpy(), ranking.distances.amin(dim=1).tolist()
    digits, shares = answers.labels.tolist(), answers.shares.tolist()
    tied, close_call = answers.tied.tolist(), answers.close_call.tolist()
    for i in range(len(ranking)):
        yield Prediction(
            digit=digits[i],
            share=shares[i],
            reason=_reason(ranking.method, shares[i], nearest[i]),
            tied=tied[i],
            close_call=close_call[i],
            method=ranking.method,
            ties=ties,
            image=images[i],
            columns=tuple(column[i] for column in columns),
            references=ranking.references,
        )


def _reason(method: Method, share: float, nearest: float) -> str | None:
    reasons = []
    if nearest > method.unsure_distance:
        reasons.append("no known digit looks much like it")
    if share <= method.unsure_share:
        limit = f"{method.unsure_share:.0%}"
        reasons.append(f"the vote is split (sure needs over {limit} of it)")
    return ", and ".join(reasons) or None


def format_distance(distance: float) -> str:
    return f"{distance:,.0f}" if distance % 1 == 0 or distance >= 100 else f"{distance:.3g}"
