"""Scoring how whole numbers are read, against labelled pictures."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from digitknn.batches import check_for_pictures, labelled_batches
from digitknn.datasets.numbers import Label, LabelledNumbers, LabelledPage
from digitknn.errors import InputError
from digitknn.evaluation.results import Setup, wilson_interval
from digitknn.evaluation.scoring import Progress, setup_of
from digitknn.preprocessing import Box, NoDigitFound, Page
from digitknn.reading.readings import UNREAD, Number, Reading
from digitknn.recognizer import Recognizer

NOTHING_READ = "nothing was read there"


class ScoredNumber(NamedTuple):
    page: LabelledPage
    label: Label
    answer: str
    reason: str | None  # why it is unsure
    is_right: bool
    is_taught: bool = False  # one of its digits is among the taught examples

    @property
    def has_right_digits(self) -> bool:
        return _digits(self.answer) == _digits(self.label.text)

    def to_json(self) -> dict[str, Any]:
        return {
            "source": str(self.page.picture),
            "page": self.page.page,
            "box": self.label.box,
            "line": self.label.line,
            "truth": self.label.text,
            "answer": self.answer,
            "unsure": self.reason is not None,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class NumberEvaluation(Setup):
    numbers: list[ScoredNumber] = field(repr=False)
    skipped: list[str]  # rows and pictures that are not in the count, and why

    @property
    def count(self) -> int:
        return len(self.numbers)

    @property
    def mistakes(self) -> list[ScoredNumber]:
        return [number for number in self.numbers if not number.is_right]

    @property
    def errors(self) -> int:
        return len(self.mistakes)

    @property
    def accuracy(self) -> float:
        """The share that is wholly right."""
        return 1 - self.errors / self.count

    @property
    def digits_accuracy(self) -> float:
        """The share that is right if marks and spaces are ignored."""
        return sum(number.has_right_digits for number in self.numbers) / self.count

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.errors, self.count)

    @property
    def unsure(self) -> int:
        return self.count - self.sure

    @property
    def sure(self) -> int:
        return sum(number.reason is None for number in self.numbers)

    @property
    def sure_errors(self) -> int:
        return sum(number.reason is None for number in self.mistakes)

    def summary(self) -> list[str]:
        low, high = self.interval
        return [
            f"Wholly right: {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
            f"with {self.errors:,} wrong of {self.count:,}",
            f"Right if marks and spaces are ignored: {self.digits_accuracy:.1%}",
            f"Sure: {self.sure / self.count:.1%}; "
            f"wrong among the sure: {self.sure_errors:,} of {self.sure:,}",
        ]

    def caveats(self) -> list[str]:
        """Signs that the score is better or worse than the reader."""
        caveats = []
        if n_taught := sum(number.is_taught for number in self.numbers):
            caveats.append(
                f"{n_taught:,} of these numbers were taught, so others will score lower."
            )
        if lost := [each for each in self.mistakes if _lacks_zeros(each.label.text, each.answer)]:
            caveats.append(
                f"In {len(lost):,} of the mistakes the label only lacks zeros, as a spreadsheet "
                f"drops them: line {lost[0].label.line} has {lost[0].label.text} "
                f"for {lost[0].answer}. Import the column as text."
            )
        return caveats

    def to_json(self) -> dict[str, Any]:
        names = (
            *("method", "metric", "k", "ties", "references", "device", "backend", "count"),
            *("errors", "accuracy", "interval", "digits_accuracy", "sure", "unsure"),
            *("sure_errors", "skipped"),
        )
        mistakes = [mistake.to_json() for mistake in self.mistakes]
        return {name: getattr(self, name) for name in names} | {"mistakes": mistakes}


def as_compared(text: str) -> str:
    """A point and a comma look much alike, and a CSV's label has no rows."""
    return " ".join(text.replace(",", ".").split())


def evaluate_numbers(
    recognizer: Recognizer,
    labelled: LabelledNumbers,
    pattern: re.Pattern[str] | None = None,
    comparable: Callable[[str], str] = as_compared,
    progress: Progress | None = None,
) -> NumberEvaluation:
    """Read each page as `classify` would, and compare what stands in each label's place.

    A number is right if `comparable` makes the same of its text and of its label.
    """
    check_for_pictures(recognizer)
    numbers, skipped = [], list(labelled.skipped)
    for batch in labelled_batches(labelled.pages):
        pages = [writing for _, writing in batch if isinstance(writing, Page)]
        readings = iter(recognizer.read_pages(pages, pattern=pattern) if pages else [])
        for page, writing in batch:
            reading = next(readings) if isinstance(writing, Page) else writing
            if isinstance(reading, Reading):
                numbers += [_scored(page, label, reading, comparable) for label in page.labels]
            elif isinstance(reading, NoDigitFound):  # the reader's mistake, and not a bad file
                numbers += [
                    ScoredNumber(page, each, "", str(reading), False) for each in page.labels
                ]
            else:
                skipped.append(f"{page}: {reading}")
                logging.getLogger("digitknn").warning("skipped %s", skipped[-1])
        if progress:
            progress(len(batch))
    if not numbers:
        raise InputError("none of the labelled pictures can be read")
    return NumberEvaluation(**vars(setup_of(recognizer)), numbers=numbers, skipped=skipped)


def _scored(
    page: LabelledPage, label: Label, reading: Reading, comparable: Callable[[str], str]
) -> ScoredNumber:
    numbers = [number for number in reading.numbers if _is_at(number.box, label.box)]
    if label.box is None:
        answer, reason = reading.text, reading.reason
    else:
        answer = " ".join(number.text for number in numbers)
        reasons = [number.reason for number in numbers if number.reason]
        reasons += [UNREAD for box in reading.unread if _is_at(box, label.box)]
        reason = reasons[0] if reasons else None
    is_right = comparable(answer) == comparable(label.text)
    reason = reason if numbers else NOTHING_READ
    return ScoredNumber(page, label, answer, reason, is_right, _is_taught(numbers))


def _is_at(box: Box | None, place: Box | None) -> bool:
    """Whether they share most of the smaller one, since a number may be read split or joined."""
    if box is None or place is None:
        return True
    shared = *map(max, box[:2], place[:2]), *map(min, box[2:], place[2:])
    return _area(shared) > min(_area(box), _area(place)) / 2


def _area(box: Iterable[int]) -> int:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def _is_taught(numbers: list[Number]) -> bool:
    nearest = (digit.neighbors[0] for number in numbers for digit in number.digits)
    return any(voter.origin == "taught" and voter.distance == 0 for voter in nearest)


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _lacks_zeros(label: str, answer: str) -> bool:
    """As in 7 for 007, or 1.5 for 1.50."""
    try:
        is_same_value = float(as_compared(label)) == float(as_compared(answer))
    except ValueError:
        return False
    return is_same_value and len(_digits(label)) < len(_digits(answer))
