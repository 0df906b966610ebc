"""The report of `classify`: each number beside its crop and its votes, the unsure ones first."""

from collections import Counter
from typing import NamedTuple

from digitknn.batches import Result
from digitknn.errors import InputError
from digitknn.reading.readings import UNREAD
from digitknn.recognition.predictions import Prediction
from digitknn.reports.images import crop_url
from digitknn.reports.rendering import Html, render
from digitknn.reports.votes import MAX_VOTERS

MAX_ENTRIES = 5000  # of each kind


class Entry(NamedTuple):
    place: str
    text: str
    reason: str | None
    crop: str | None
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
                crop = crop_url(reading.page.crop(box)) if reading.page and box else None
                self.entries[kind].append(Entry(place, text, reason, crop, digits))

    def html(self) -> Html:
        entries, room = [], MAX_VOTERS
        for entry in self.entries["unsure"] + self.entries["sure"]:
            room -= sum(len(digit.neighbors) for digit in entry.digits)
            entries.append((entry, room >= 0))
        return render(
            "readings.html",
            description=self.description,
            counts=self.counts,
            failures=self.failures,
            entries=entries,
            max_entries=MAX_ENTRIES,
        )
