"""The forms in which `classify` writes its results."""

import csv
import io
import itertools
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

Format = Literal["table", "json", "csv", "numbers", "grid", "kaggle"]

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
    writers = {
        "table": _table,
        "json": _json,
        "csv": _csv,
        "numbers": _numbers,
        "grid": _grid,
        "kaggle": _kaggle,
    }
    return writers[form](results)


def _table(results: Iterable["Result"]) -> Iterator[str]:
    read = ((place, reading) for place, reading in results if not isinstance(reading, InputError))
    for count, (place, reading) in enumerate(read):
        if count == 0:
            yield f"{'text':<12} {'vote':>4} {'':<6}  {'method':<6}  source"
        doubt, reason = ("unsure", f"  ({reading.reason})") if reading.unsure else ("", "")
        columns = f"{_one_line(reading):<12} {_lowest_share(reading, '.0%'):>4} {doubt:<6}"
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
                "share": _lowest_share(reading, ".4f"),
                "unsure": reading.unsure,
                "reason": reading.reason,
            }
        yield _csv_line(columns, place._asdict() | cells)


def _numbers(results: Iterable["Result"]) -> Iterator[str]:
    """Ink that was not read gets a line too, with no text."""
    from digitknn.reading.readings import UNREAD

    sides = "left", "top", "right", "bottom"
    in_table = "cell_row", "cell_column"
    columns = "source", "page", "row", "text", *sides, "unsure", "reason", "error", *in_table
    yield ",".join(columns)
    for place, reading in results:
        if isinstance(reading, InputError):
            yield _csv_line(columns, place._asdict() | {"error": reading})
            continue
        found = [(n.text, n.box, n.reason, place.row or n.row + 1, n.cell) for n in reading.numbers]
        unread = [("", box, UNREAD, None, None) for box in reading.unread]
        for text, box, reason, row, cell in (*found, *unread):
            cells = {"row": row, "text": text, "unsure": reason is not None, "reason": reason}
            cells.update(zip(sides, box or (), strict=False))
            cells.update(zip(in_table, cell or (), strict=False))
            yield _csv_line(columns, place._asdict() | cells)


def _grid(results: Iterable["Result"]) -> Iterator[str]:
    """One picture gives its table alone. Of several, each table stands below its source."""
    rest = iter(results)
    first_two = list(itertools.islice(rest, 2))
    is_first = True
    for place, reading in itertools.chain(first_two, rest):
        if isinstance(reading, InputError) or reading.grid is None:
            continue
        if len(first_two) > 1:
            if not is_first:
                yield ""
            yield _csv_row([place])
        is_first, unsure = False, reading.unsure_cells
        for row, texts in enumerate(reading.grid, 1):
            yield _csv_row(
                f"{text}?" if (row, column) in unsure else text
                for column, text in enumerate(texts, 1)
            )


def _kaggle(results: Iterable["Result"]) -> Iterator[str]:
    yield KAGGLE_HEADER
    for number, (_, reading) in enumerate(results, 1):
        if not isinstance(reading, InputError):
            yield f"{number},{''.join(str(digit.digit) for digit in reading.digits)}"


def _one_line(reading: "Reading") -> str:
    return " ".join(number.text for number in reading.numbers)


def _lowest_share(reading: "Reading", spec: str) -> str:
    """An empty ruled table has no digits, and so no share."""
    return format(min(digit.share for digit in reading.digits), spec) if reading.digits else ""


def _csv_line(columns: Iterable[str], cells: dict[str, object]) -> str:
    return _csv_row(cells.get(column) for column in columns)


def _csv_row(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().removesuffix("\r\n")


def _cell(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    return f"'{text}" if starts_like_formula(text) and not PLAIN_NUMBER.fullmatch(text) else text
