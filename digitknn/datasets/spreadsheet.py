"""CSV and TSV files of prepared digits, as Kaggle, pandas and spreadsheets save them."""

import csv
import re
from typing import NamedTuple

import numpy as np

from digitknn._utils.constants import PIXELS
from digitknn.errors import InputError

DELIMITERS = "\t;|, "  # a comma or a space may also be part of a cell, so they come last
LABEL_NAMES = {"label", "labels", "class", "digit", "target", "y", "category"}
ROW_NUMBER_NAME = re.compile(r"|id|image_?id|index|row|unnamed: \d+")
NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan|")


class Line(NamedTuple):
    number: int
    text: str


def parse_spreadsheet(text: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Pixels (n, 784), and the labels if there is a column of them."""
    if "\0" in text[:1000]:
        raise InputError("not UTF-8 text: save the table as CSV UTF-8")
    lines = [
        Line(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(DELIMITERS + '"')
    ]
    if not lines:
        raise InputError("the file is empty")
    delimiter, lines = _find_table(lines)
    names = [cell.lower() for cell in _cells(lines[0].text, delimiter)]
    if _is_header(names):
        lines = [line for line in lines if line.text != lines[0].text]  # joined files repeat it
        if not lines:
            raise InputError("the table has a header but no rows")
        pixel_columns, label_column = _columns_by_name(names)
        if len(pixel_columns) > PIXELS:  # the label's column has a number like the rest
            return _columns_by_content(_numbers(lines, delimiter, len(names), pixel_columns))
        wanted = pixel_columns + label_column
        values = _numbers(lines, delimiter, len(names), wanted)
        return values[:, :PIXELS], values[:, PIXELS] if label_column else None
    return _columns_by_content(_numbers(lines, delimiter, len(names), list(range(len(names)))))


def _cells(text: str, delimiter: str) -> list[str]:
    """Without the empty cells that spreadsheets leave at the end."""
    try:
        row = next(
            csv.reader([text.rstrip(delimiter + " ")], delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error as error:
        raise InputError(f"not a table ({error})") from error
    return [cell.strip() for cell in row]


def _find_table(lines: list[Line]) -> tuple[str, list[Line]]:
    """The delimiter, and the lines between any title above the table and any note below it."""
    widest = 1
    for start, line in enumerate(lines[:50]):
        for delimiter in DELIMITERS:
            width = len(_cells(line.text, delimiter)) if delimiter in line.text else 1
            if width >= PIXELS:
                while _is_note(lines[-1].text, delimiter):
                    lines = lines[:-1]
                return delimiter, lines[start:]
            widest = max(widest, width)
    raise InputError(f"the table has {widest} columns, but a 28×28 image needs {PIXELS}")


def _is_note(text: str, delimiter: str) -> bool:
    cells = _cells(text, delimiter)
    return len(cells) < 10 and not NUMBER.fullmatch(cells[0].lower())


def _is_header(cells: list[str]) -> bool:
    words = sum(not NUMBER.fullmatch(cell) for cell in cells)
    return words > PIXELS / 2 or {"300", "500", "783"} <= set(cells)  # pandas numbers its columns


def _columns_by_name(names: list[str]) -> tuple[list[int], list[int]]:
    def numbers(column: int) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", names[column])]

    columns = [i for i, name in enumerate(names) if not ROW_NUMBER_NAME.fullmatch(name)]
    pixels = sorted((i for i in columns if numbers(i)), key=numbers)
    others = [i for i in columns if not numbers(i)]
    labels = [i for i in others if names[i].strip("# ") in LABEL_NAMES][:1]
    if not PIXELS <= len(pixels) <= PIXELS + (not labels):
        raise InputError(
            f"{len(pixels)} columns are numbered as pixels, but an image needs {PIXELS}"
        )
    return pixels, labels


def _columns_by_content(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    counts_rows = len(values) > 10 and (np.diff(values[:, 0]) == 1).all()
    if values.shape[1] == PIXELS + 2 or (values.shape[1] == PIXELS + 1 and counts_rows):
        values = values[:, 1:]
    if values.shape[1] == PIXELS:
        return values, None
    if values.shape[1] != PIXELS + 1:
        raise InputError(
            f"the table has {values.shape[1]} columns, not {PIXELS} and perhaps a label"
        )
    # An image's corners are blank or take any value. Labels are digits, and not all 0.
    first, last = (np.isin(end, range(10)).all() and end.any() for end in values[:, [0, -1]].T)
    if last and not first:
        return values[:, :-1], values[:, -1]
    if last or not (first or not values[:, 0].any()):
        raise InputError(
            "the label may be the first column or the last: name it 'label' in a header"
        )
    return values[:, 1:], values[:, 0]


def _numbers(lines: list[Line], delimiter: str, width: int, wanted: list[int]) -> np.ndarray:
    def plain(line: Line) -> str:
        text = line.text.rstrip(delimiter + " ")
        if '"' in text or delimiter == " ":
            text = "\t".join(_cells(text, delimiter)).replace(",", ".")
        else:
            text = (text if delimiter == "," else text.replace(",", ".")).replace(delimiter, "\t")
        found = text.count("\t") + 1
        if not max(wanted) < found <= width:
            raise InputError(f"line {line.number} has {found} values, not {width}")
        return text

    rows = [plain(line) for line in lines]
    for dtype in (np.uint8, np.float32):  # whole bytes are quicker to parse, and smaller
        try:
            return np.loadtxt(rows, dtype, delimiter="\t", usecols=wanted, ndmin=2, comments=None)
        except ValueError as error:
            failure = str(error)
    place = re.search(r"string (.*) to \w+ at row (\d+), column (\d+)", failure)
    if place is None:
        raise InputError(failure)
    problem = "a value is missing" if not place[1].strip("' ") else f"{place[1]} is not a number"
    raise InputError(f"line {lines[int(place[2])].number}, column {place[3]}: {problem}")
