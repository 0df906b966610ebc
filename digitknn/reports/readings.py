"""The report of `classify`: each number beside its crop and its votes, the unsure ones first."""

from collections import Counter
from typing import NamedTuple

from digitknn.batches import Result
from digitknn.errors import InputError
from digitknn.preprocessing import Box, Page
from digitknn.reading.readings import UNREAD
from digitknn.recognition.predictions import Prediction
from digitknn.reports.markup import Html, data_url, document, tag
from digitknn.reports.votes import MAX_VOTERS, vote_html

MAX_ENTRIES = 5000  # of each kind
CROP_HEIGHT = 160  # pixels, at most


class Entry(NamedTuple):
    place: str
    text: str
    reason: str | None
    crop: Html | None
    digits: list[Prediction]


class ReadingReport:
    """It gathers results as they come, and keeps no page: a folder may hold thousands."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.entries: dict[str, list[Entry]] = {"unsure": [], "sure": []}
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []

    def add(self, result: Result) -> None:
        place, reading = str(result.place), result.outcome
        if isinstance(reading, InputError):
            self.failures.append(f"{place}: {reading}")
            return
        found = [(n.text, n.reason, n.box, n.digits) for n in reading.numbers]
        found += [("?", UNREAD, box, []) for box in reading.unread]
        for text, reason, box, digits in found:
            kind = "unsure" if reason else "sure"
            self.counts[kind] += 1
            if self.counts[kind] <= MAX_ENTRIES:
                crop = _crop(reading.page, box) if reading.page and box else None
                self.entries[kind].append(Entry(place, text, reason, crop, digits))

    def html(self) -> Html:
        articles, room = [], MAX_VOTERS
        for entry in self.entries["unsure"] + self.entries["sure"]:
            room -= sum(len(digit.ballots.labels) for digit in entry.digits)
            articles.append(_article(entry, with_votes=room >= 0))
        unsure, total = self.counts["unsure"], self.counts.total()
        cut = f"Only the first {MAX_ENTRIES:,} of each kind are here. --json has all."
        return document(
            "digitknn readings",
            tag(
                "p",
                f"{self.description}. Numbers: {total:,}, of which {unsure:,} unsure.",
            ),
            tag("p", cut) if len(articles) < total else None,
            tag("ul.problems", *(tag("li", line) for line in self.failures)),
            tag(
                "section",
                tag(
                    "div.filters",
                    tag("label", tag("input", type="checkbox", name="unsure"), " Only unsure ones"),
                    tag("output", role="status"),
                ),
                *articles,
            ),
        )


def _article(entry: Entry, with_votes: bool) -> Html:
    votes = (
        map(vote_html, entry.digits)
        if with_votes
        else [tag("p.faded", "The report has no room for these votes. --json has them.")]
    )
    return tag(
        "article",
        tag("h4", entry.place),
        tag("div.number", entry.crop, tag("p.text", entry.text)),
        tag("p.doubt", f"Unsure: {entry.reason}.") if entry.reason else None,
        *votes,
        data_sure=None if entry.reason else "",
    )


def _crop(page: Page, box: Box) -> Html:
    pixels = page.crop(box)
    step = len(pixels) // CROP_HEIGHT + 1
    return tag(
        "img.crop", src=data_url(pixels[::step, ::step], "jpeg"), alt="The number as written"
    )
