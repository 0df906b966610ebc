"""The report of `evaluate`: figures, a confusion matrix to filter by, and the mistakes."""

from collections.abc import Sequence

from digitknn.evaluation import Evaluation, Mistake
from digitknn.reports.markup import Html, document, tag
from digitknn.reports.votes import MAX_VOTERS, vote_html

MAX_LABELS = 200  # of a matrix


def evaluation_report(
    evaluations: Sequence[Evaluation], references: str, test: str, skipped: Sequence[str] = ()
) -> Html:
    """`references` and `test` name the sets."""
    links = [
        tag("li", tag("a", f"{each.title()}: {each.errors:,} errors", href=f"#result-{n}"))
        for n, each in enumerate(evaluations)
    ]
    budget = MAX_VOTERS // len(evaluations)
    return document(
        "digitknn evaluation",
        tag("p", f"References: {references}. Test set: {test}."),
        tag("ul.problems", *(tag("li", f"Skipped {line}") for line in skipped)),
        tag("ul", *links),
        *(_section(each, f"result-{n}", budget) for n, each in enumerate(evaluations)),
    )


def _section(evaluation: Evaluation, anchor: str, max_voters: int) -> Html:
    shown = evaluation.mistakes[: max(1, max_voters // evaluation.k)]
    is_cut = len(shown) < evaluation.errors
    cut = f"These are the first {len(shown):,} of {evaluation.errors:,}. --json lists all."
    return tag(
        "section",
        tag("h2", evaluation.title()),
        tag("ul", *(tag("li", line) for line in evaluation.summary())),
        tag("div.tables", _matrix(evaluation), _figures(evaluation)),
        tag("h3", "Mistakes"),
        tag("p", cut) if is_cut else None,
        tag(
            "div.filters",
            tag(
                "label",
                tag("input", type="checkbox", name="sure"),
                " Only confident ones (the label may be wrong)",
            ),
            tag("button.everything", "Show all"),
            tag("output", role="status"),
        ),
        *map(_mistake, shown),
        id=anchor,
    )


def _matrix(evaluation: Evaluation) -> Html:
    labels = evaluation.labels
    if len(labels) > MAX_LABELS:
        return tag("p", f"There are over {MAX_LABELS} labels, so only --json has their matrix.")

    def cell(truth: int, answer: int) -> Html:
        count = evaluation.confusion[truth, answer]
        if truth == answer or count == 0:
            return tag("td.faded", count or "·")
        name = f"{truth} read as {answer}"
        shade = "few" if count < 4 else "some" if count < 12 else "many"
        button = tag(
            f"button.{shade}",
            count,
            data_cell=name,
            aria_label=f"{name}: {count}",
            aria_pressed="false",
        )
        return tag("td", button)

    table = tag(
        "table.matrix",
        tag("tr", tag("td"), *(tag("th", label) for label in labels)),
        *(tag("tr", tag("th", t), *(cell(t, answer) for answer in labels)) for t in labels),
    )
    caption = "Rows are true labels, and columns are answers. Choose a cell to see its mistakes."
    return tag("div", tag("p.faded", caption), tag("div.scroll", table))


def _figures(evaluation: Evaluation) -> Html:
    header = tag("tr", *(tag("th", name) for name in ("digit", "errors", "recall", "precision")))
    rows = (
        tag("tr", tag("th", label), *(tag("td", figure) for figure in figures))
        for label, figures in evaluation.digit_figures().items()
    )
    return tag("table.figures", header, *rows)


def _mistake(mistake: Mistake) -> Html:
    place = mistake.source or f"Index {mistake.number} (from 0)"
    place += f", row {mistake.row}" if mistake.row else ""
    name = f"{mistake.truth} read as {mistake.answer.digit}"
    return tag(
        "article",
        tag("h4", name, " ", tag("span.faded", place)),
        vote_html(mistake.answer),
        data_cell=name,
        data_sure=None if mistake.answer.unsure else "",
    )
