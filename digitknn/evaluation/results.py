"""What `evaluate` returns: each image's outcome, and the figures that follow from those."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from digitknn.datasets.digits import Source
from digitknn.recognition.accounts import TIE_RULES
from digitknn.recognition.predictions import Prediction


class Mistake(NamedTuple):
    number: int  # the image's index in the set, from 0
    truth: int
    answer: Prediction
    source: str | None  # its file, if it came from one
    row: int | None  # in that file, from 1, if it is a table


class Outcomes(NamedTuple):
    """One entry for each image."""

    truths: np.ndarray
    answers: np.ndarray
    shares: np.ndarray
    is_tied: np.ndarray
    is_unsure: np.ndarray


def wilson_interval(errors: int, count: int) -> tuple[float, float]:
    """The accuracy's 95% interval by Wilson's method, which stays honest when errors are few."""
    z, right = 1.959964, count - errors
    middle = (right + z * z / 2) / (count + z * z)
    spread = z * math.sqrt(right * errors / count + z * z / 4) / (count + z * z)
    return middle - spread, middle + spread


@dataclass(frozen=True)
class Setup:
    """What was scored."""

    method: str
    metric: str
    k: int
    ties: str
    references: int
    device: str
    backend: str

    @property
    def name(self) -> str:
        return self.method if self.metric == "euclidean" else f"{self.method} ({self.metric})"

    def title(self) -> str:
        return f"Method: {self.name}, k={self.k}, {self.references:,} references"


@dataclass(frozen=True)
class Evaluation(Setup):
    leave_one_out: bool
    seconds: float  # images to labels; set-up and first-use loading are not included
    outcomes: Outcomes = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)
    source: Source | None = field(repr=False)

    @property
    def count(self) -> int:
        return len(self.outcomes.truths)

    @property
    def is_wrong(self) -> np.ndarray:
        return np.asarray(self.outcomes.truths != self.outcomes.answers)

    @property
    def errors(self) -> int:
        return int(self.is_wrong.sum())

    @property
    def accuracy(self) -> float:
        return 1 - self.errors / self.count

    @property
    def tied(self) -> int:
        return int(self.outcomes.is_tied.sum())

    @property
    def unsure(self) -> int:
        return int(self.outcomes.is_unsure.sum())

    @property
    def sure_errors(self) -> int:
        return int((self.is_wrong & ~self.outcomes.is_unsure).sum())

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.errors, self.count)

    @property
    def skipped(self) -> list[str]:
        """Files that are not in the count, and why."""
        return list(self.source.skipped) if self.source else []

    @functools.cached_property
    def labels(self) -> list[int]:
        """Those that occur, as a true label or as an answer."""
        return list(map(int, np.union1d(self.outcomes.truths, self.outcomes.answers)))

    @functools.cached_property
    def confusion(self) -> np.ndarray:
        """Counts by [true label, answer]."""
        counts = np.zeros((self.labels[-1] + 1,) * 2, np.int64)
        np.add.at(counts, (self.outcomes.truths, self.outcomes.answers), 1)
        return counts

    @property
    def per_digit(self) -> list[dict[str, Any]]:
        """Recall and precision are None where there is nothing to divide by."""
        sums = self.confusion.diagonal(), self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return [
            {
                "digit": digit,
                "count": count,
                "errors": count - right,
                "recall": right / count if count else None,
                "precision": right / answered if answered else None,
            }
            for digit, (right, count, answered) in enumerate(np.transpose(sums).tolist())
        ]

    def summary(self) -> list[str]:
        (low, high), how = self.interval, " by leave-one-out" if self.leave_one_out else ""
        return [
            f"Accuracy {self.accuracy:.2%} (95% interval {low:.2%} to {high:.2%}): "
            f"{self.errors:,} errors in {self.count:,}{how}",
            f"Tied votes: {self.tied:,}, which went to {TIE_RULES[self.ties]}",
            f"Unsure: {self.unsure:,} ({self.unsure / self.count:.2%}); "
            f"wrong among the others: {self.sure_errors:,}",
            f"Time: {self.seconds:.3f} s on {self.device}, {self.backend} back end",
        ]

    def digit_figures(self) -> dict[int, list[str]]:
        """The errors, recall and precision of each of `labels`, as text."""

        def percent(share: float | None) -> str:
            return "-" if share is None else f"{share:.2%}"

        return {
            row["digit"]: [str(row["errors"]), percent(row["recall"]), percent(row["precision"])]
            for row in self.per_digit
            if row["digit"] in self.labels
        }

    def to_json(self) -> dict[str, Any]:
        names = (
            *("method", "k", "device", "backend", "count", "errors", "accuracy", "interval"),
            *("seconds", "leave_one_out", "ties", "tied", "unsure", "sure_errors", "per_digit"),
            *("metric", "references"),
        )
        return {name: getattr(self, name) for name in names} | {
            "confusion": self.confusion.tolist(),
            "skipped": self.skipped,
            "mistakes": [self._mistake_json(int(n)) for n in np.flatnonzero(self.is_wrong)],
        }

    def _mistake_json(self, number: int) -> dict[str, Any]:
        source, row = self.source.of(number) if self.source else (None, None)
        return {
            "number": number,
            "source": source,
            "row": row,
            "truth": self.outcomes.truths.item(number),
            "answer": self.outcomes.answers.item(number),
            "share": self.outcomes.shares.item(number),
            "unsure": self.outcomes.is_unsure.item(number),
        }
