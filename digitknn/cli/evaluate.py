"""`digitknn evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from digitknn._utils.files import write_atomically
from digitknn.cli import common
from digitknn.cli.common import Method, Ties
from digitknn.cli.splits import DatasetOption, TestOption, TrainOption, load_splits
from digitknn.errors import InputError

if TYPE_CHECKING:
    from digitknn.evaluation import Evaluation


def evaluate(
    method: Annotated[Method | None, Option(help="Score only this method.")] = None,
    k: common.KOption = 20,
    ties: common.TiesOption = Ties.nearest,
    device: common.DeviceOption = "auto",
    backend: common.BackendOption = "auto",
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="Score each training image by all the others.")
    ] = False,
    dataset: DatasetOption = "mnist",
    train: TrainOption = None,
    test: TestOption = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also save a page of the mistakes.")
    ] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Classify the test split, and report the accuracy."""
    from digitknn import evaluation

    with common.as_usage_error():
        if leave_one_out and test:
            raise InputError("--leave-one-out scores the training set, so it takes no --test")
    common.check_output(report, [train, test])
    chosen = common.choose_device(device)
    splits = load_splits(dataset, train, test)
    results = []
    for each in [method] if method else Method:
        with common.progress(f"Preparing the {each} method"):
            recognizer = common.build_recognizer(
                each, k, ties, chosen, references=splits.train, backend=backend
            )
        queries = None if leave_one_out else splits.test
        total = len(recognizer.train if leave_one_out else splits.test.labels)
        with common.progress(f"Classifying by {each}", total) as advance:
            results.append(evaluation.evaluate(recognizer, queries, splits.drawn, advance))
        if as_json:
            common.print_json(results[-1].to_json())
        else:
            _print(results[-1], len(recognizer.train))
    if report:
        from digitknn.evaluation.report import report_html

        with write_atomically(report) as file:
            file.write(report_html(results).encode())
        common.say(f"Wrote {report}")
    raise typer.Exit(1 if splits.n_skipped else 0)


def _print(result: "Evaluation", n_references: int) -> None:
    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.2%}"

    print(f"Method: {result.method}, k={result.k}, {n_references:,} references")
    print("\n".join(result.summary()))
    print("\nEach true digit, and what it was read as:")
    common.print_table(
        ["digit", *map(str, range(len(result.confusion))), "errors", "recall", "precision"],
        (
            [
                row["digit"],
                *(n or "." for n in counts),
                row["errors"],
                percent(row["recall"]),
                percent(row["precision"]),
            ]
            for row, counts in zip(result.per_digit, result.confusion, strict=True)
        ),
    )
    print(flush=True)
