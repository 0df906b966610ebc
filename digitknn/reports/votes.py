"""The account of a vote as HTML. static/vote.css lays it out."""

import numpy as np

from digitknn.reading.readings import Reading
from digitknn.recognition.predictions import Prediction, Voter, format_distance
from digitknn.reports.markup import Html, data_url, inline, join, tag

MAX_VOTERS = 60_000  # in one report or notebook cell; a browser slows down beyond that


def vote_html(answer: Prediction) -> Html:
    account = answer.account
    tally = [
        tag(
            "tr",
            tag("th", each.label),
            tag(
                "td",
                tag("meter", value=each.percent, max=100, aria_label=f"Votes for {each.label}"),
            ),
            tag("td.percent", f"{each.percent}%"),
            tag("td.faded", f"weight {account.format_weight(each.weight)} from {each.voters:,}"),
        )
        for each in account.tally
    ]
    voters = zip(answer.neighbors, answer.neighbor_images, strict=True)
    return tag(
        "div.vote.unsure" if answer.unsure else "div.vote",
        tag(
            "div.outcome",
            _digit(answer.image, "The image that was searched"),
            tag("div", tag("p.verdict", account.verdict), tag("table.tally", *tally)),
        ),
        tag("p.faded", f"The voters, best first, with {account.legend}:"),
        tag("ol.voters", *(_voter(answer, voter, image) for voter, image in voters)),
        *(tag("p.faded", line) for line in (account.weighing, *account.notes)),
    )


def reading_html(reading: Reading) -> Html:
    """For a notebook: the text, and the vote on each digit."""
    doubt = f"Unsure: {reading.reason}." if reading.unsure else None
    digits = reading.digits[: MAX_VOTERS // len(reading.digits[0].neighbors)]
    rest = len(reading.digits) - len(digits)
    heading = tag("p.text", reading.text), tag("p", doubt)
    return join(
        [
            inline("vote.css"),
            join(heading) if len(digits) > 1 or reading.reason != digits[0].reason else None,
            *map(vote_html, digits),
            tag("p", f"{rest:,} more digits are not shown.") if rest else None,
        ]
    )


def _voter(answer: Prediction, voter: Voter, image: np.ndarray) -> Html:
    account, distance = answer.account, format_distance(voter.distance)
    return tag(
        "li" if voter.label == answer.digit else "li.dissent",
        _digit(image, ""),
        tag("b.label", voter.label),
        " ",
        tag("span.weight", f"×{account.format_weight(voter.weight)}"),
        tag("small", format_distance(voter.score)) if account.has_scores else None,
        tag("small", f"({distance})" if account.has_scores else distance),
        None if voter.origin == "train" else tag(f"mark.{voter.origin}", voter.origin),
    )


def _digit(image: np.ndarray, description: str) -> Html:
    return tag("img.digit", src=data_url(image), alt=description)
