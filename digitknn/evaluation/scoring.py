"""Scoring a recognizer on a labelled set, or on its own references by leave-one-out."""

import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from digitknn._utils.notices import say_once
from digitknn.datasets import Digits
from digitknn.datasets.conventions import check_alike
from digitknn.datasets.labelled import LabelledImages, as_labelled
from digitknn.devices import synchronize
from digitknn.errors import InputError
from digitknn.evaluation.results import Evaluation, Mistake, Outcomes
from digitknn.recognition.predictions import predictions_of
from digitknn.recognition.ranking import Ranking
from digitknn.recognizer import Recognizer
from digitknn.voting import winners_by_k

Progress = Callable[[int], object]  # is told how many more images are done
MAX_VOTERS = 500_000  # of the mistakes that are kept with their neighbours; all are counted
TOTALS_PER_STEP = 250_000  # few enough to stay in the cache


def evaluate(
    recognizer: Recognizer,
    test: LabelledImages | None = None,
    drawn: bool | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Without `test`, each reference is classified by all the others.

    `drawn` adds the drawn references. By default a folder of pictures gets them, as in `read`.
    """
    digits, drawn = _test_set(recognizer, test, drawn)
    _warm_up(recognizer, digits, drawn)
    k, ties, room = recognizer.k, recognizer.ties, max(1, MAX_VOTERS // recognizer.k)
    parts, wrong, start = [], [], time.perf_counter()
    for truths, ranking in _with_truths(recognizer, digits, drawn, progress):
        answers = ranking.answer(k, ties)
        parts.append((truths, answers.labels, answers.shares, answers.tied, answers.unsure))
        wrong.append(ranking.only((answers.labels != truths).nonzero()[:room, 0]))
        room -= len(wrong[-1])
    outcomes = Outcomes(*(torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True)))
    seconds = time.perf_counter() - start

    source = recognizer.train.source if digits is None else digits.source
    numbers = (outcomes.truths != outcomes.answers).nonzero()[0].tolist()
    kept = (answer for ranking in wrong for answer in predictions_of(ranking, k, ties))
    mistakes = [
        Mistake(n, outcomes.truths.item(n), answer, *(source.of(n) if source else (None, None)))
        for n, answer in zip(numbers, kept, strict=False)
    ]
    return Evaluation(
        method=recognizer.method.name,
        metric=recognizer.method.metric,
        k=k,
        ties=ties,
        references=len(recognizer.train),
        device=str(recognizer.device),
        backend=recognizer.backend,
        leave_one_out=digits is None,
        seconds=seconds,
        outcomes=outcomes,
        mistakes=mistakes,
        source=source,
    )


def errors_by_k(
    recognizer: Recognizer,
    test: LabelledImages | None = None,
    drawn: bool | None = None,
    progress: Progress | None = None,
) -> list[int]:
    """The number of errors for each k from 1 to the recognizer's, from one search."""
    k, weights = recognizer.k, recognizer.method.weights
    errors = torch.zeros(k, dtype=torch.int64, device=recognizer.device)
    for truths, ranking in _with_truths(recognizer, *_test_set(recognizer, test, drawn), progress):
        n_classes = ranking.references.n_classes
        labels, scores = ranking.labels[:, :k], ranking.scores[:, :k]
        contested = (labels != truths[:, None]).any(dim=1).nonzero()[:, 0]
        for rows in contested.split(max(1, TOTALS_PER_STEP // (k * n_classes))):
            winners = winners_by_k(labels[rows], scores[rows], weights, n_classes, recognizer.ties)
            errors += (winners != truths[rows, None]).sum(dim=0)
    return errors.tolist()


def _test_set(
    recognizer: Recognizer, test: LabelledImages | None, drawn: bool | None
) -> tuple[Digits | None, bool]:
    if test is None:
        return None, False
    digits = as_labelled(test, "test")
    try:
        check_alike(digits.images, recognizer.train.images, ("the test images", "the references"))
    except InputError as error:
        if digits.source or recognizer.train.source:
            raise
        say_once(f"Note: {error}.")  # a program may have turned them on purpose
    are_pictures = digits.source is not None and digits.source.of(0)[1] is None
    return digits, are_pictures if drawn is None else drawn


def _warm_up(recognizer: Recognizer, test: Digits | None, drawn: bool) -> None:
    """Code and references are loaded at their first use, which is no part of the time."""
    images = recognizer.train.images if test is None else test.images
    recognizer.prepare(len(images))
    samples = [images[:3].mT]  # these are close calls
    if recognizer.device.type == "cuda":  # a card has other kernels for a large batch
        samples.append(images)
    for sample in samples:
        next(recognizer.rankings(sample, drawn)).answer(recognizer.k, recognizer.ties)
    synchronize(recognizer.device)


def _with_truths(
    recognizer: Recognizer, test: Digits | None, drawn: bool, progress: Progress | None
) -> Iterator[tuple[Tensor, Ranking]]:
    truths = recognizer.train.labels if test is None else test.labels.to(recognizer.device)
    for ranking in recognizer.rankings(None if test is None else test.images, drawn):
        yield truths[: len(ranking)], ranking
        truths = truths[len(ranking) :]
        if progress:
            progress(len(ranking))
