"""Learning from labelled numbers: each label is aligned with its ink, and its digits are kept."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from digitknn.batches import labelled_batches
from digitknn.datasets.numbers import Label, LabelledPage
from digitknn.datasets.taught import ExampleWriter
from digitknn.errors import InputError
from digitknn.preprocessing import NoDigitFound, Page
from digitknn.recognizer import Recognizer


class Lesson(NamedTuple):
    """What came of one page's labels."""

    page: LabelledPage
    misfits: list[Label]  # those that do not fit their ink
    n_digits: int = 0  # of the others
    n_stored: int = 0  # the digits that were new
    error: InputError | None = None  # why the picture cannot be read


def teach(recognizer: Recognizer, pages: Iterable[LabelledPage], folder: Path) -> Iterator[Lesson]:
    """Store each page's digits in `folder`, and then yield its lesson.

    Give a recognizer without taught examples. With them, it would cut the same ink a little
    differently in each run, and store it again.
    """
    writer = ExampleWriter(folder)
    for batch in labelled_batches(pages):
        found = [(writing, page.labels) for page, writing in batch if isinstance(writing, Page)]
        writings = [writing for writing, _ in found]
        labels = [[(label.text, label.box) for label in own] for _, own in found]
        alignments = iter(recognizer.align(writings, labels) if found else [])
        for page, writing in batch:
            if isinstance(writing, NoDigitFound):
                yield Lesson(page, page.labels)
            elif isinstance(writing, InputError):
                yield Lesson(page, [], error=writing)
            else:
                aligned = list(zip(page.labels, next(alignments), strict=True))
                misfits = [label for label, digits in aligned if digits is None]
                digits = [pair for _, own in aligned for pair in own or []]
                n_stored = sum(writer.add(image, digit) for digit, image in digits)
                yield Lesson(page, misfits, len(digits), n_stored)
