"""The report of `classify`, where a person checks a batch, corrects it and saves it as a CSV."""

import uuid
from collections import Counter
from typing import NamedTuple

from digitknn._utils.constants import SIDE
from digitknn.batches import Place, Result
from digitknn.errors import InputError
from digitknn.reading.readings import Reading
from digitknn.reports.crops import Crop, crop_around
from digitknn.reports.entries import Entry, entries_of
from digitknn.reports.images import data_url
from digitknn.reports.rendering import Html, render
from digitknn.reports.votes import MAX_VOTERS

MAX_ROWS = 5000  # of the unsure, and as many of the sure; a browser slows down beyond that
BOX_COLUMNS = "left", "top", "right", "bottom"
CELL_COLUMNS = "cell_row", "cell_column"
COLUMNS = (
    *("file", "page", "row", *CELL_COLUMNS, *BOX_COLUMNS),
    *("text", "unsure", "checked", "reason", "error"),
)


class Row(NamedTuple):
    record: int  # its index among the CSV's records
    place: Place
    entry: Entry
    crop: Crop


class ReadingReport:
    """It gathers results as they come, and keeps no page: a folder may hold thousands."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.records: list[dict[str, object]] = []  # of the CSV, which has no limit
        self.unsure: list[Row] = []
        self.sure: list[Row] = []
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []

    def add(self, result: Result) -> None:
        place, reading = result.place, result.outcome
        if isinstance(reading, InputError):
            self.failures.append(f"{place}: {reading}")
            self.records.append(_record(place, error=str(reading)))
            return
        entries = entries_of(reading)
        self.counts.update(
            entries=len(entries),
            numbers=len(reading.numbers),
            unsure=sum(bool(entry.text and entry.reason) for entry in entries),
            unread=len(reading.unread),
        )
        for entry in entries:
            rows = self.unsure if entry.reason else self.sure
            if len(rows) < MAX_ROWS:
                rows.append(Row(len(self.records), place, entry, _crop(reading, entry)))
            self.records.append(_entry_record(place, entry))

    def html(self) -> Html:
        rows = self.unsure + self.sure
        return render(
            "readings.html",
            description=self.description,
            counts=self.counts,
            failures=self.failures,
            rows=rows,
            n_with_votes=_count_with_votes(rows),
            max_rows=MAX_ROWS,
            # The browser keeps edits under the id, so they cannot pass to another report.
            batch={"id": uuid.uuid4().hex, "columns": COLUMNS, "records": self.records},
        )


def _crop(reading: Reading, entry: Entry) -> Crop:
    if reading.page is None or entry.box is None:
        return Crop(data_url(entry.digits[0].image), (0, 0, SIDE, SIDE))
    return crop_around(reading.page, entry.box_with_context)


def _entry_record(place: Place, entry: Entry) -> dict[str, object]:
    wider = entry.box_with_context if entry.text and entry.context else None
    return _record(
        place,
        wider=wider and dict(zip(BOX_COLUMNS, wider, strict=True)),
        text=entry.text,
        reason=entry.reason,
        **dict(zip(BOX_COLUMNS, entry.box or (), strict=False)),
        **dict(zip(CELL_COLUMNS, entry.cell or (), strict=False)),
    )


def _record(place: Place, **cells: object) -> dict[str, object]:
    where = {"file": str(place.source.absolute()), "page": place.page, "row": place.row}
    return {column: value for column, value in (where | cells).items() if value is not None}


def _count_with_votes(rows: list[Row]) -> int:
    """How many of the first rows have room for their votes."""
    voters = 0
    for count, row in enumerate(rows):
        voters += sum(len(digit.neighbors) for digit in row.entry.digits)
        if voters > MAX_VOTERS:
            return count
    return len(rows)
