"""The account of a vote as HTML. static/vote.css lays it out."""

from digitknn.reading.readings import Reading
from digitknn.recognition.predictions import Prediction
from digitknn.reports.rendering import Html, render

MAX_VOTERS = 60_000  # in one report or notebook cell; a browser slows down beyond that


def vote_html(answer: Prediction) -> Html:
    return render("vote.html", answer=answer)


def reading_html(reading: Reading) -> Html:
    """For a notebook: the text, and the vote on each digit."""
    digits = reading.digits
    shown = digits[: MAX_VOTERS // len(digits[0].neighbors)] if digits else []
    vote_says_all = len(digits) == 1 and reading.reason == digits[0].reason
    return render(
        "notebook.html",
        reading=reading,
        has_heading=not vote_says_all,
        shown=shown,
        n_hidden=len(digits) - len(shown),
    )
