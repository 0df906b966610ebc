"""`digitknn evaluate`"""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from digitknn.cli import options, outputs, setup
from digitknn.cli.terminal import as_usage_error, progress, show, show_json, show_table
from digitknn.errors import InputError

if TYPE_CHECKING:
    from digitknn.evaluation import Evaluation


def evaluate(
    method: options.MethodOption = None,
    metric: options.MetricOption = None,
    k: options.KOption = 20,
    ties: options.TiesOption = "nearest",
    device: options.DeviceOption = "auto",
    backend: options.BackendOption = "auto",
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="Score each training image by all the others.")
    ] = False,
    dataset: options.DatasetOption = "mnist",
    train: options.TrainOption = None,
    test: options.TestOption = None,
    train_size: Annotated[
        list[int] | None, Option(min=1, help="Use only so many references; may be repeated.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also plot error against --train-size.")
    ] = None,
    report: options.ReportOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Classify the test split by both methods, or by the one named, and report the accuracy."""
    from digitknn import evaluation
    from digitknn.recognizer import Recognizer

    with as_usage_error():
        if leave_one_out and test:
            raise InputError("--leave-one-out scores the training set, so it takes no --test")
        if plot and not train_size:
            raise InputError("--plot shows error against --train-size: give that several times")
    outputs.check_outputs([train, test], figure=plot, report=report)
    methods, chosen = setup.choose_methods(method, metric), setup.choose_device(device)
    splits = setup.load_splits(dataset, train, test)
    subsets = [setup.take_references(splits.train, size) for size in train_size or ()]
    reference_sets = subsets or [splits.train]
    results = []
    for each, references in itertools.product(methods, reference_sets):
        with progress(f"Preparing the {each.name} method"), as_usage_error():
            recognizer = Recognizer(each, k, ties, chosen, references, backend=backend)
        queries = None if leave_one_out else splits.test
        with progress(f"Classifying by {each.name}", len(queries or recognizer.train)) as advance:
            results.append(evaluation.evaluate(recognizer, queries, progress=advance))
        if as_json:
            show_json(results[-1].to_json())
        else:
            _show(results[-1], with_matrix=len(reference_sets) == 1)
    if report:
        from digitknn.reports.evaluations import evaluation_report

        train_name = str(train or f"the training split of {dataset}")
        test_name = train_name if leave_one_out else str(test or f"the test split of {dataset}")
        outputs.save_report(
            evaluation_report(results, train_name, test_name, splits.skipped), report
        )
    if plot:
        from digitknn.plots import error_against_size

        curves: dict[str, dict[int, float]] = {}
        for result in results:
            curves.setdefault(result.name, {})[result.references] = 1 - result.accuracy
        outputs.save_plot(error_against_size, curves, plot, f"Error against training size, k={k}")
    raise typer.Exit(1 if splits.skipped else 0)


def _show(result: "Evaluation", with_matrix: bool) -> None:
    show("\n".join([result.title(), *result.summary(), ""]))
    if with_matrix:
        show("Each true digit, and what it was read as:")
        rows = (
            [label, *(count or "." for count in result.confusion[label, result.labels]), *figures]
            for label, figures in result.digit_figures().items()
        )
        show_table(["digit", *result.labels, "errors", "recall", "precision"], rows)
        show("")
