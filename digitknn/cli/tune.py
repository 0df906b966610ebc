"""`digitknn tune`"""

from typing import Annotated

import typer
from typer import Option

from digitknn.cli import common
from digitknn.cli.common import Method, Ties
from digitknn.cli.splits import DatasetOption, TestOption, TrainOption, load_splits

BAR_WIDTH = 36


def tune(
    method: common.MethodOption = Method.shape,
    k: Annotated[int, Option("-k", "--max-k", min=1, help="The largest k to score.")] = 40,
    ties: common.TiesOption = Ties.nearest,
    device: common.DeviceOption = "auto",
    dataset: DatasetOption = "mnist",
    train: TrainOption = None,
    test: TestOption = None,
    plot: common.PlotOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Score every k by leave-one-out. A --test set is scored too, but does not choose k."""
    from digitknn.evaluation import errors_by_k

    common.check_output(plot, [train, test], figure=True)
    chosen = common.choose_device(device)
    splits = load_splits(dataset, train, test)
    with common.progress(f"Preparing the {method} method"):
        recognizer = common.build_recognizer(method, k, ties, chosen, references=splits.train)
    count = len(recognizer.train)
    with common.progress("Leaving one out", count) as advance:
        errors = errors_by_k(recognizer, progress=advance)
    test_errors = errors_by_k(recognizer, splits.test, splits.drawn) if test else []
    best = errors.index(min(errors)) + 1

    if as_json:
        for each, wrong in enumerate(errors, 1):
            record = {"method": method, "k": each, "count": count, "errors": wrong}
            tested = {"test_errors": test_errors[each - 1]} if test else {}
            common.print_json(
                record | {"accuracy": 1 - wrong / count, "best": each == best} | tested
            )
    else:
        print(f"Method: {method}, leave-one-out on {count:,} references")
        bars = ["#" * round(BAR_WIDTH * wrong / max(1, *errors)) for wrong in errors]
        common.print_table(
            ["k", "", "errors", "rate"] + ["test errors"] * bool(test),
            (
                [i + 1, bars[i], n, f"{n / count:.2%}", *test_errors[i : i + 1]]
                for i, n in enumerate(errors)
            ),
            left=2,
        )
        print(f"Fewest errors at k={best}")
    if plot:
        from digitknn.plots import error_against_k

        curves = {"leave-one-out": [wrong / count for wrong in errors]}
        if test:
            curves["test"] = [wrong / len(splits.test.labels) for wrong in test_errors]
        common.save_plot(error_against_k, curves, plot, f"The {method} method")
    raise typer.Exit(1 if splits.n_skipped else 0)
