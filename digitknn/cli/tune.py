"""`digitknn tune`"""

from typing import Annotated, NamedTuple

import typer
from typer import Option

from digitknn.cli import options, outputs, setup
from digitknn.cli.terminal import as_usage_error, progress, say, show, show_json, show_table

BAR_WIDTH = 36


class Curve(NamedTuple):
    """Errors for k = 1, 2, ..."""

    method: str
    metric: str
    n_references: int
    errors: list[int]
    test_errors: list[int]  # empty without a test set

    @property
    def best(self) -> int:
        return self.errors.index(min(self.errors)) + 1


def tune(
    method: options.MethodOption = None,
    metric: options.MetricOption = None,
    k: Annotated[int, Option("-k", "--max-k", min=1, help="The largest k to score.")] = 40,
    ties: options.TiesOption = "nearest",
    device: options.DeviceOption = "auto",
    dataset: options.DatasetOption = "mnist",
    train: options.TrainOption = None,
    test: options.TestOption = None,
    train_size: options.TrainSizeOption = None,
    plot: options.PlotOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score every k by leave-one-out. A --test set is scored too, but does not choose k."""
    from digitknn.evaluation import errors_by_k
    from digitknn.recognizer import Recognizer

    outputs.check_outputs([train, test], figure=plot)
    methods, chosen = (
        setup.choose_methods(method and [method], metric and [metric]),
        setup.choose_device(device),
    )
    splits = setup.load_splits(dataset, train, test)
    references, rates = setup.take_references(splits.train, train_size), {}
    for each in methods:
        with progress(f"Preparing the {each.name} method"), as_usage_error():
            recognizer = Recognizer(each, k, ties, chosen, references)
        count = len(recognizer.train)
        test_errors = errors_by_k(recognizer, splits.test) if test else []
        with progress("Leaving one out", count) as advance:
            errors = errors_by_k(recognizer, progress=advance)
        curve = Curve(each.name, each.metric, count, errors, test_errors)
        if as_json:
            _show_json(curve)
        else:
            _show(curve)
        if curve.best == k:
            say(f"For {each.name}, the best k is the largest tried: a larger -k may do better.")
        rates[f"{each.name}, leave-one-out"] = [wrong / count for wrong in errors]
        if test:
            rates[f"{each.name}, test"] = [wrong / len(splits.test) for wrong in test_errors]
    if plot:
        from digitknn.plots import error_against_k

        outputs.save_plot(error_against_k, rates, plot, "Error against k")
    raise typer.Exit(1 if splits.skipped else 0)


def _show_json(curve: Curve) -> None:
    for k, wrong in enumerate(curve.errors, 1):
        record = {
            "method": curve.method,
            "metric": curve.metric,
            "k": k,
            "count": curve.n_references,
            "errors": wrong,
            "accuracy": 1 - wrong / curve.n_references,
            "best": k == curve.best,
        }
        show_json(record | ({"test_errors": curve.test_errors[k - 1]} if curve.test_errors else {}))


def _show(curve: Curve) -> None:
    name = f"{curve.method} ({curve.metric})"
    show(f"Method: {name}, leave-one-out on {curve.n_references:,} references")
    most = max(1, *curve.errors)
    columns = {
        "k": range(1, len(curve.errors) + 1),
        "": ["#" * round(BAR_WIDTH * wrong / most) for wrong in curve.errors],
        "errors": curve.errors,
        "rate": [f"{wrong / curve.n_references:.2%}" for wrong in curve.errors],
    }
    if curve.test_errors:
        columns["test errors"] = curve.test_errors
    show_table(list(columns), zip(*columns.values(), strict=True), left=2)
    show(f"Fewest errors at k={curve.best}\n")
