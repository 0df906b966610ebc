"""The report of `evaluate`: figures, a confusion matrix to filter by, and the mistakes."""

from collections.abc import Sequence

from digitknn.evaluation import Evaluation
from digitknn.reports.rendering import Html, render
from digitknn.reports.votes import MAX_VOTERS

MAX_LABELS = 200  # of a matrix


def evaluation_report(
    evaluations: Sequence[Evaluation], references: str, test: str, skipped: Sequence[str] = ()
) -> Html:
    """`references` and `test` name the sets."""
    voters_each = MAX_VOTERS // len(evaluations)
    return render(
        "evaluation.html",
        sections=[(each, each.mistakes[: max(1, voters_each // each.k)]) for each in evaluations],
        references=references,
        test=test,
        skipped=skipped,
        max_labels=MAX_LABELS,
    )
