"""Scoring a recognizer on a labelled set, or on its own references by leave-one-out."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn.datasets import Digits
from digitknn.recognition.predictions import Prediction, predictions_of
from digitknn.recognition.ranking import Ranking
from digitknn.recognition.recognizer import Recognizer

Progress = Callable[[int], object]  # is told how many more images are done
MAX_MISTAKES = 500  # kept with their neighbours; all are counted


class Mistake(NamedTuple):
    number: int
    truth: int
    answer: Prediction


@dataclass(frozen=True)
class Evaluation:
    method: str
    k: int
    ties: str
    device: str
    backend: str
    leave_one_out: bool
    seconds: float  # images to labels; the recognizer's set-up is not included
    confusion: np.ndarray  # [true label, answer]
    tied: int
    unsure: int
    sure_errors: int
    mistakes: list[Mistake]

    @property
    def count(self) -> int:
        return int(self.confusion.sum())

    @property
    def errors(self) -> int:
        return self.count - int(self.confusion.trace())

    @property
    def accuracy(self) -> float:
        return 1 - self.errors / self.count

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest when errors are few."""
        z, n, right = 1.959964, self.count, self.count - self.errors
        spread = z * math.sqrt(right * self.errors / n + z * z / 4)
        return (right + z * z / 2 - spread) / (n + z * z), (right + z * z / 2 + spread) / (
            n + z * z
        )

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
        low, high = self.interval
        rule = "the class with the nearest member" if self.ties == "nearest" else "the lowest label"
        return [
            f"Accuracy {self.accuracy:.2%} (95% interval {low:.2%} to {high:.2%}): "
            f"{self.errors:,} errors in {self.count:,}" + " by leave-one-out" * self.leave_one_out,
            f"Tied votes: {self.tied:,}, which went to {rule}",
            f"Unsure: {self.unsure:,} ({self.unsure / self.count:.2%}); "
            f"wrong among the others: {self.sure_errors:,}",
            f"Time: {self.seconds:.3f} s on {self.device}, {self.backend} back end",
        ]

    def to_json(self) -> dict[str, Any]:
        names = (
            *("method", "k", "device", "backend", "count", "errors", "accuracy", "interval"),
            *("seconds", "leave_one_out", "ties", "tied", "unsure", "sure_errors", "per_digit"),
        )
        return {name: getattr(self, name) for name in names} | {
            "confusion": self.confusion.tolist()
        }


def evaluate(
    recognizer: Recognizer, test: Digits | None, drawn: bool = False, progress: Progress = int
) -> Evaluation:
    """Without `test`, each reference is classified by all the others."""
    recognizer.prepare(len(recognizer.train if test is None else test.labels))
    k, ties = recognizer.k, recognizer.ties
    start, columns, done = time.perf_counter(), [], 0
    wrong_rows: list[tuple[Tensor, Tensor, Ranking]] = []
    for truths, ranking in _with_truths(recognizer, test, drawn, progress):
        answers = ranking.answer(k, ties)
        columns.append(torch.stack([truths, answers.labels, answers.tied, answers.unsure]))
        room = MAX_MISTAKES - sum(len(numbers) for numbers, _, _ in wrong_rows)
        rows = (answers.labels != truths).nonzero()[:room, 0]
        wrong_rows.append((rows + done, truths[rows], ranking.only(rows)))
        done += len(truths)
    truth, answer, tied, unsure = torch.cat(columns, dim=1).cpu().numpy()
    seconds = time.perf_counter() - start

    confusion = np.zeros((max(truth.max(), answer.max()) + 1,) * 2, np.int64)
    np.add.at(confusion, (truth, answer), 1)
    mistakes = [
        Mistake(*mistake)
        for numbers, truths, wrong in wrong_rows
        for mistake in zip(
            numbers.tolist(), truths.tolist(), predictions_of(wrong, k, ties), strict=True
        )
    ]
    return Evaluation(
        recognizer.method.name,
        k,
        ties,
        str(recognizer.device),
        recognizer.backend,
        test is None,
        seconds,
        confusion,
        int(tied.sum()),
        int(unsure.sum()),
        int(((truth != answer) & (unsure == 0)).sum()),
        mistakes,
    )


def errors_by_k(
    recognizer: Recognizer,
    test: Digits | None = None,
    drawn: bool = False,
    progress: Progress = int,
) -> list[int]:
    """The number of errors for each k from 1 to the recognizer's, from one search."""
    errors = [0] * recognizer.k
    for truths, ranking in _with_truths(recognizer, test, drawn, progress):
        for k in range(1, recognizer.k + 1):
            errors[k - 1] += int((ranking.answer(k, recognizer.ties).labels != truths).sum())
    return errors


def _with_truths(
    recognizer: Recognizer, test: Digits | None, drawn: bool, progress: Progress
) -> Iterator[tuple[Tensor, Ranking]]:
    truths = recognizer.train.labels if test is None else test.labels.to(recognizer.device)
    for ranking in recognizer.rankings(None if test is None else test.images, drawn):
        count = len(ranking.images)
        yield truths[:count], ranking
        truths = truths[count:]
        progress(count)
