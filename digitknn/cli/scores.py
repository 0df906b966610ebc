"""The forms in which `evaluate` shows its results, of digits or of whole numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from digitknn.cli import outputs
from digitknn.cli.terminal import show, show_table

if TYPE_CHECKING:
    from digitknn.evaluation import Evaluation
    from digitknn.evaluation.numbers import NumberEvaluation

    Results = Sequence[Evaluation | NumberEvaluation]


def show_in_full(result: "Evaluation | NumberEvaluation") -> None:
    from digitknn.evaluation import Evaluation

    show("\n".join([result.title(), *result.summary(), ""]))
    if isinstance(result, Evaluation):
        show("Each true digit, and what it was read as:")
        rows = (
            [label, *(count or "." for count in result.confusion[label, result.labels]), *figures]
            for label, figures in result.digit_figures().items()
        )
        show_table(["digit", *result.labels, "errors", "recall", "precision"], rows)
        show("")


def show_rows(results: "Results") -> None:
    from digitknn.evaluation import Evaluation

    rows = []
    for result in results:
        row = {
            "method": result.name,
            "k": result.k,
            "references": f"{result.references:,}",
            "errors": f"{result.errors:,}",
            "accuracy": f"{result.accuracy:.2%}",
            "95% interval": "{:.2%} to {:.2%}".format(*result.interval),
            "unsure": f"{result.unsure:,}",
            "sure errors": f"{result.sure_errors:,}",
        }
        if isinstance(result, Evaluation):
            row |= {"tied": f"{result.tied:,}", "seconds": f"{result.seconds:.3f}"}
        rows.append(row)
    backends = " and ".join(dict.fromkeys(result.backend for result in results))
    show(f"Errors in {results[0].count:,}, on {results[0].device}, {backends} back end")
    show_table(list(rows[0]), (list(row.values()) for row in rows))


def save_report(
    results: "Results", references: str, test: str, skipped: list[str], path: Path
) -> None:
    from digitknn.evaluation import Evaluation

    if digits := [result for result in results if isinstance(result, Evaluation)]:
        from digitknn.reports.evaluations import evaluation_report

        html = evaluation_report(digits, references, test, skipped)
    else:
        from digitknn.reports.scored_numbers import scored_numbers_report

        numbers = [result for result in results if not isinstance(result, Evaluation)]
        html = scored_numbers_report(numbers, references, test, skipped)
    outputs.save_report(html, path)


def save_plot(results: "Results", path: Path) -> None:
    from digitknn.plots import error_against_size

    curves: dict[str, dict[int, float]] = {}
    for result in results:
        curve = curves.setdefault(f"{result.name}, k={result.k}", {})
        curve[result.references] = 1 - result.accuracy
    outputs.save_plot(error_against_size, curves, path, "Error against training size")
