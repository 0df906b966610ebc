"""`digitknn evaluate`"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Option

from digitknn._utils.constants import MethodName, Metric
from digitknn.cli import options, outputs, scores, setup
from digitknn.cli.terminal import as_usage_error, progress, say, show_json
from digitknn.errors import InputError

if TYPE_CHECKING:
    import re

    from digitknn.datasets import Digits
    from digitknn.datasets.numbers import LabelledNumbers
    from digitknn.evaluation import Evaluation
    from digitknn.evaluation.numbers import NumberEvaluation
    from digitknn.recognizer import Recognizer


def evaluate(
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="pixels or shape; may be repeated.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="euclidean, manhattan or cosine, for pixels; may be repeated."),
    ] = None,
    k: Annotated[
        list[int] | None,
        Option("-k", min=1, help="How many neighbours vote; may be repeated.", show_default="20"),
    ] = None,
    ties: options.TiesOption = "nearest",
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="Score each training image by all the others.")
    ] = False,
    dataset: options.DatasetOption = "mnist",
    train: options.TrainOption = None,
    test: Annotated[
        Path | None,
        Option(
            help="Your own test set: any form that --train takes, or a CSV of labelled numbers."
        ),
    ] = None,
    train_size: Annotated[
        list[int] | None, Option(min=1, help="Use only so many references; may be repeated.")
    ] = None,
    examples: options.ExamplesOption = None,
    pattern: options.PatternOption = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also plot error against --train-size.")
    ] = None,
    report: options.ReportOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score both methods on the test split, or what the options name, and report the accuracy."""
    from digitknn.datasets.numbers import holds_numbers, load_numbers
    from digitknn.recognizer import Recognizer

    are_numbers = test is not None and holds_numbers(test)
    with as_usage_error():
        if leave_one_out and (test or examples):
            other = "--test" if test else "--examples"
            raise InputError(f"--leave-one-out scores the training set, so it takes no {other}")
        if plot and not train_size:
            raise InputError("--plot shows error against --train-size: give that several times")
        if pattern is not None and not are_numbers:
            raise InputError("--pattern is for a --test CSV with the columns 'file' and 'text'")
    expression = setup.compile_pattern(pattern)
    outputs.check_outputs([train, test, examples], figure=plot, report=report)
    methods = setup.choose_methods(cast(list[MethodName], method), cast(list[Metric], metric))
    if are_numbers and not method and not metric:
        methods = methods[-1:]  # as `classify` reads them
    chosen, ks = setup.choose_device(device), list(dict.fromkeys(k or [20]))
    splits = setup.load_splits(dataset, train, None if are_numbers else test)
    sizes: list[int | None] = [*dict.fromkeys(train_size)] if train_size else [None]
    reference_sets = [setup.take_references(splits.train, size) for size in sizes]

    def recognizers() -> Iterator["Recognizer"]:
        for each, references in itertools.product(methods, reference_sets):
            with progress(f"Preparing the {each.name} method"), as_usage_error():
                recognizer = Recognizer(each, max(ks), ties, chosen, references, examples, backend)
            for n_voters in ks:
                recognizer.k = n_voters  # the same index serves every k
                yield recognizer

    if test and are_numbers:
        numbers = load_numbers(test)
        scoring: Iterator[Evaluation | NumberEvaluation] = (
            _score_numbers(each, numbers, expression) for each in recognizers()
        )
    else:
        queries = None if leave_one_out else splits.test
        scoring = (_score_digits(each, queries) for each in recognizers())
    is_sweep = len(ks) > 1 or len(sizes) > 1 or len(metric or ()) > 1
    results = []
    for result in scoring:
        results.append(result)
        if as_json:
            show_json(result.to_json())
        elif not is_sweep:
            scores.show_in_full(result)
    if is_sweep and not as_json:
        scores.show_rows(results)

    skipped = splits.skipped + (results[0].skipped if are_numbers else [])
    if report:
        train_name = str(train or f"the training split of {dataset}")
        test_name = train_name if leave_one_out else str(test or f"the test split of {dataset}")
        train_name += f", and the examples in {examples}" if examples else ""
        scores.save_report(results, train_name, test_name, skipped, report)
    if plot:
        scores.save_plot(results, plot)
    raise typer.Exit(1 if skipped else 0)


def _score_digits(recognizer: "Recognizer", queries: "Digits | None") -> "Evaluation":
    from digitknn import evaluation

    count = len(queries or recognizer.train)
    with progress(f"Classifying by {recognizer.method.name}", count) as advance:
        return evaluation.evaluate(recognizer, queries, progress=advance)


def _score_numbers(
    recognizer: "Recognizer", numbers: "LabelledNumbers", pattern: "re.Pattern[str] | None"
) -> "NumberEvaluation":
    from digitknn.evaluation.numbers import evaluate_numbers

    with progress(f"Reading by {recognizer.method.name}", len(numbers.pages)) as advance:
        result = evaluate_numbers(recognizer, numbers, pattern, progress=advance)
    for caveat in result.caveats():
        say(f"Note: {caveat}")
    return result
