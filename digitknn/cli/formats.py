"""The forms in which `classify` writes its results."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from digitknn._utils.formats import PICTURE_SUFFIXES, starts_like_formula
from digitknn.cli.terminal import printable
from digitknn.errors import InputError

if TYPE_CHECKING:
    from digitknn.batches import Result
    from digitknn.reading.readings import Reading

Format = Literal["table", "json", "csv", "numbers", "kaggle"]

BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".txt": "table",
    ".log": "table",
    "": "table",
}
# Whatever --format says, these names promise something else.
NOT_WRITTEN = (
    ".xlsx",
    ".xls",
    ".ods",
    ".docx",
    ".tsv",
    ".html",
    ".xml",
    ".svg",
    ".zip",
    ".gz",
    ".npy",
    ".npz",
    ".parquet",
    *PICTURE_SUFFIXES,
)
KAGGLE_HEADER = "ImageId,Label"
PLAIN_NUMBER = re.compile(r"-?\d*[.,]?\d+", re.ASCII)


def choose_format(form: Format | None, as_json: bool, output: Path | None) -> Format:
    if as_json and form not in (None, "json"):
        raise InputError(f"--json and --format {form} contradict each other")
    suffix = output.suffix.lower() if output else ""
    form = "json" if as_json else form or BY_SUFFIX.get(suffix)
    if form is None or suffix in NOT_WRITTEN:
        raise InputError(
            f"{output}: the formats are CSV (.csv), JSON Lines (.json, .jsonl) and text (.txt)"
        )
    return form


def format_lines(results: Iterable["Result"], form: Format) -> Iterator[str]:
    writers = {"table": _table, "json": _json, "csv": _csv, "numbers": _numbers, "kaggle": _kaggle}
    return writers[form](results)


def _table(results: Iterable["Result"]) -> Iterator[str]:
    read = ((place, reading) for place, reading in results if not isinstance(reading, InputError))
    for count, (place, reading) in enumerate(read):
        if count == 0:
            yield f"{'text':<12} {'vote':>4} {'':<6}  {'method':<6}  source"
        doubt, reason = ("unsure", f"  ({reading.reason})") if reading.unsure else ("", "")
        columns = f"{_one_line(reading):<12} {_lowest_share(reading):>4.0%} {doubt:<6}"
        yield f"{columns}  {reading.method:<6}  {printable(place)}{reason}"


def _json(results: Iterable["Result"]) -> Iterator[str]:
    for (source, page, row), reading in results:
        place = {"source": str(source), "page": page, "row": row}
        outcome = {"error": str(reading)} if isinstance(reading, InputError) else reading.to_json()
        yield json.dumps({name: value for name, value in place.items() if value} | outcome)


def _csv(results: Iterable["Result"]) -> Iterator[str]:
    columns = "source", "row", "method", "text", "share", "unsure", "error", "page", "reason"
    yield ",".join(columns)
    for place, reading in results:
        if isinstance(reading, InputError):
            cells: dict[str, object] = {"error": reading}
        else:
            cells = {
                "method": reading.method,
                "text": _one_line(reading),
                "share": f"{_lowest_share(reading):.4f}",
                "unsure": reading.unsure,
                "reason": reading.reason,
            }
        yield _csv_line(columns, place._asdict() | cells)


def _numbers(results: Iterable["Result"]) -> Iterator[str]:
    """Ink that was not read gets a line too, with no text."""
    from digitknn.reading.readings import UNREAD

    sides = "left", "top", "right", "bottom"
    columns = "source", "page", "row", "text", *sides, "unsure", "reason", "error"
    yield ",".join(columns)
    for place, reading in results:
        if isinstance(reading, InputError):
            yield _csv_line(columns, place._asdict() | {"error": reading})
            continue
        found = [(n.text, n.box, n.reason, place.row or n.row + 1) for n in reading.numbers]
        unread = [("", box, UNREAD, None) for box in reading.unread]
        for text, box, reason, row in (*found, *unread):
            cells = {"row": row, "text": text, "unsure": reason is not None, "reason": reason}
            yield _csv_line(
                columns, place._asdict() | cells | dict(zip(sides, box or (), strict=False))
            )


def _kaggle(results: Iterable["Result"]) -> Iterator[str]:
    yield KAGGLE_HEADER
    for number, (_, reading) in enumerate(results, 1):
        if not isinstance(reading, InputError):
            yield f"{number},{''.join(str(digit.digit) for digit in reading.digits)}"


def _one_line(reading: "Reading") -> str:
    return " ".join(number.text for number in reading.numbers)


def _lowest_share(reading: "Reading") -> float:
    return min(digit.share for digit in reading.digits)


def _csv_line(columns: Iterable[str], cells: dict[str, object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(_cell(cells.get(column)) for column in columns)
    return line.getvalue().removesuffix("\r\n")


def _cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    return f"'{text}" if starts_like_formula(text) and not PLAIN_NUMBER.fullmatch(text) else text
