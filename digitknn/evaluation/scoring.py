"""Scoring a recognizer on a labelled set, or on its own references by leave-one-out."""

import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from digitknn._utils.notices import say_once
from digitknn.datasets import Digits
from digitknn.datasets.conventions import check_alike
from digitknn.datasets.labelled import CSV_FORM, LabelledImages, as_labelled
from digitknn.devices import synchronize
from digitknn.errors import InputError
from digitknn.evaluation.results import Evaluation, Mistake, Outcomes, Setup
from digitknn.recognition.predictions import predictions_of
from digitknn.recognition.ranking import Ranking
from digitknn.recognizer import Recognizer
from digitknn.shape.fastest import MIN_POOLED_IMAGES
from digitknn.voting import winners_by_k

Progress = Callable[[int], object]  # is told how many more images are done
MAX_VOTERS = 500_000  # of the mistakes that are kept with their neighbours; all are counted
TOTALS_PER_STEP = 250_000  # few enough to stay in the cache


def evaluate(
    recognizer: Recognizer,
    test: LabelledImages | None = None,
    synthetic: bool | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Without `test`, each reference is classified by all the others.

    `synthetic` adds the synthetic references. By default pictures get them, as in `read`.
    """
    digits, synthetic = _test_set(recognizer, test, synthetic)
    _warm_up(recognizer, digits, synthetic)
    k, ties, room = recognizer.k, recognizer.ties, max(1, MAX_VOTERS // recognizer.k)
    parts, wrong, start = [], [], time.perf_counter()
    for truths, ranking in _with_truths(recognizer, digits, synthetic, progress):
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
        **vars(setup_of(recognizer)),
        leave_one_out=digits is None,
        seconds=seconds,
        outcomes=outcomes,
        mistakes=mistakes,
        source=source,
    )


def setup_of(recognizer: Recognizer) -> Setup:
    return Setup(
        method=recognizer.method.name,
        metric=recognizer.method.metric,
        k=recognizer.k,
        ties=recognizer.ties,
        references=len(recognizer.train),
        device=str(recognizer.device),
        backend=recognizer.backend,
    )


def errors_by_k(
    recognizer: Recognizer,
    test: LabelledImages | None = None,
    synthetic: bool | None = None,
    progress: Progress | None = None,
) -> list[int]:
    """The number of errors for each k from 1 to the recognizer's, from one search."""
    k, weights = recognizer.k, recognizer.method.weights
    errors = torch.zeros(k, dtype=torch.int64, device=recognizer.device)
    for truths, ranking in _with_truths(
        recognizer, *_test_set(recognizer, test, synthetic), progress
    ):
        n_classes = ranking.references.n_classes
        labels, scores = ranking.labels[:, :k], ranking.scores[:, :k]
        contested = (labels != truths[:, None]).any(dim=1).nonzero()[:, 0]
        for rows in contested.split(max(1, TOTALS_PER_STEP // (k * n_classes))):
            winners = winners_by_k(labels[rows], scores[rows], weights, n_classes, recognizer.ties)
            errors += (winners != truths[rows, None]).sum(dim=0)
    return errors.tolist()


def _test_set(
    recognizer: Recognizer, test: LabelledImages | None, synthetic: bool | None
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
    _name_unknown_labels(digits, recognizer, are_pictures)
    return digits, are_pictures if synthetic is None else synthetic


def _name_unknown_labels(test: Digits, recognizer: Recognizer, are_pictures: bool) -> None:
    """No vote can give a label that no reference has. A folder named 123 is likely a number."""
    labels = set(test.labels.unique().tolist())
    unknown = sorted(labels - set(recognizer.train.labels.unique().tolist()))
    if not unknown:
        return
    others = f" or {len(unknown) - 1:,} more of the test set's" if len(unknown) > 1 else ""
    problem = f"no reference has the label {unknown[-1]}{others}, so no vote can give it"
    if are_pictures and unknown[-1] > 9:
        problem += f"; {CSV_FORM}"
        if len(unknown) == len(labels):
            raise InputError(problem)
    say_once(f"Note: {problem}.")


def _warm_up(recognizer: Recognizer, test: Digits | None, synthetic: bool) -> None:
    """Code and references are loaded at their first use, which is no part of the time."""
    images = recognizer.train.images if test is None else test.images
    recognizer.prepare(len(images))
    samples = [images[:MIN_POOLED_IMAGES].mT]  # close calls, and enough for the compiled loops
    if recognizer.device.type == "cuda":  # a card has other kernels for a large batch
        samples.append(images)
    for sample in samples:
        next(recognizer.rankings(sample, synthetic)).answer(recognizer.k, recognizer.ties)
    synchronize(recognizer.device)


def _with_truths(
    recognizer: Recognizer, test: Digits | None, synthetic: bool, progress: Progress | None
) -> Iterator[tuple[Tensor, Ranking]]:
    truths = recognizer.train.labels if test is None else test.labels.to(recognizer.device)
    for ranking in recognizer.rankings(None if test is None else test.images, synthetic):
        yield truths[: len(ranking)], ranking
        truths = truths[len(ranking) :]
        if progress:
            progress(len(ranking))
