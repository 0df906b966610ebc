"""The report of `evaluate` on labelled numbers: the figures, and each mistake beside its crop."""

from collections.abc import Iterable, Sequence

from digitknn.batches import labelled_batches
from digitknn.datasets.numbers import Label, LabelledPage
from digitknn.evaluation.numbers import NumberEvaluation, ScoredNumber
from digitknn.preprocessing import NoDigitFound, Page
from digitknn.preprocessing.decode import decode
from digitknn.reports.images import crop_url
from digitknn.reports.rendering import Html, render

MAX_MISTAKES = 5000  # in the whole report; their crops take about 20 MB


def scored_numbers_report(
    evaluations: Sequence[NumberEvaluation], references: str, test: str, skipped: Sequence[str] = ()
) -> Html:
    """`references` and `test` name the sets. Sure mistakes come first: no one checks those."""
    room = max(1, MAX_MISTAKES // len(evaluations))
    shown = [
        sorted(each.mistakes, key=lambda m: m.reason is not None)[:room] for each in evaluations
    ]
    return render(
        "scored_numbers.html",
        sections=list(zip(evaluations, shown, strict=True)),
        crops=_crops(mistake for mistakes in shown for mistake in mistakes),
        references=references,
        test=test,
        skipped=skipped,
    )


def _crops(mistakes: Iterable[ScoredNumber]) -> dict[Label, str]:
    """An evaluation keeps no pictures, so those with mistakes are opened again."""
    pages: dict[str, LabelledPage] = {}
    for page, label, *_ in mistakes:
        pages.setdefault(str(page), page._replace(labels=[])).labels.append(label)
    crops = {}
    for batch in labelled_batches(pages.values()):
        for page, writing in batch:
            if isinstance(writing, Page):
                for label in page.labels:
                    pixels = writing.crop(label.box) if label.box else writing.picture
                    if pixels.size:  # a box may lie outside the picture
                        crops[label] = crop_url(pixels)
            elif isinstance(writing, NoDigitFound):
                whole = crop_url(decode(page.picture, page.page).values)
                crops |= dict.fromkeys(page.labels, whole)
    return crops
