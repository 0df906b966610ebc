"""The forms in which `classify` writes its results."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING

from digitknn.cli.common import printable

if TYPE_CHECKING:
    from digitknn.recognition.batches import Result


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    kaggle = "kaggle"


def format_lines(results: Iterable["Result"], form: Format) -> Iterator[str]:
    if form == Format.kaggle:
        yield "ImageId,Label"
    elif form == Format.csv:
        yield "source,row,method,text,share,unsure,error"
    needs_header = form == Format.table
    for number, (source, reading, row) in enumerate(results, 1):
        if form == Format.json:
            place = {"source": str(source)} | ({"row": row} if row else {})
            yield json.dumps(
                place | ({"error": reading} if isinstance(reading, str) else reading.to_json())
            )
        elif isinstance(reading, str):
            if form == Format.csv:
                yield _csv_line([source, *[""] * 5, reading])
        elif form == Format.kaggle:
            yield f"{number},{''.join(reading.text.split())}"
        else:
            share = min(digit.share for digit in reading.digits)
            unsure = any(digit.unsure for digit in reading.digits)
            text = " ".join(reading.text.split())
            if form == Format.csv:
                yield _csv_line(
                    [source, row, reading.method, text, f"{share:.4f}", str(unsure).lower(), ""]
                )
                continue
            if needs_header:
                yield f"{'text':<12} {'vote':>4} {'':<6}  {'method':<6}  source"
                needs_header = False
            where = printable(source) + (f", row {row}" if row else "")
            yield f"{text:<12} {share:>4.0%} {'unsure' * unsure:<6}  {reading.method:<6}  {where}"


def _csv_line(cells: list[object]) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    line = io.StringIO()
    texts = ("" if cell is None else str(cell) for cell in cells)
    csv.writer(line).writerow(
        "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text for text in texts
    )
    return line.getvalue().removesuffix("\r\n")
