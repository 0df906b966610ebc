"""CSV and TSV files of prepared digits, as Kaggle, pandas and spreadsheets save them."""

import contextlib
import csv
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from digitknn._utils.constants import PIXELS
from digitknn.datasets.columns import label_column, label_is_last, pixel_columns
from digitknn.datasets.streams import File, check_size, open_unpacked
from digitknn.errors import InputError

DELIMITERS = "\t;|, "  # a comma or a space may also be part of a cell, so they come last
NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan|", re.IGNORECASE)
FIRST_LINES = 60  # the table must start among these
MAX_NOTE_CELLS = 9
MAX_LINE_LENGTH = 1_000_000
MAX_BLANK_LINES = 2_000_000  # more than a spreadsheet has rows
LINES_PER_BLOCK = 2000
MAX_QUOTED = 40  # characters of a bad value that a message shows


class Line(NamedTuple):
    number: int
    text: str


class Spreadsheet:
    """The constructor reads only the first lines, and raises if they are no table of images."""

    def __init__(self, file: File) -> None:
        self.file = file
        first = list(itertools.islice(_lines(file), FIRST_LINES))
        self.delimiter, lines = _find_table(first)
        self.start = lines[0].number
        cells = _cells(lines[0].text, self.delimiter)
        self.header = lines[0].text if _is_header(cells) else None
        rows = [_cells(line.text, self.delimiter) for line in lines[bool(self.header) :][:12]]
        if not rows:
            raise InputError("the table has a header but no rows")
        counts_rows = [row[0] for row in rows[:11]] in (_counting(0), _counting(1))
        self.names = cells if self.header else None
        self.width = len(cells) if self.header else statistics.mode(map(len, rows))
        if self.names and rows[0][0] == "1" and counts_rows and len(rows[0]) == self.width + 1:
            self.names, self.width = ["", *cells], self.width + 1  # R names no column of row names
        self.has_index = counts_rows
        if self.width == PIXELS + 2 and not self.header:
            self.has_index = len({row[0] for row in rows}) == len(rows)

    def blocks(self, labelled: bool) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Pixels (n, 784), and their labels if those are wanted and there is a column of them."""
        if self.names:
            columns, label = (
                pixel_columns(self.names),
                label_column(self.names) if labelled else None,
            )
        else:
            columns, label = list(range(self.has_index and self.width > PIXELS, self.width)), None
        if len(columns) > PIXELS + 1:
            raise InputError(
                f"the table has {self.width} columns, not {PIXELS} and perhaps a label"
            )
        if len(columns) > PIXELS:
            label = columns.pop(-1 if label_is_last(self._numbers(columns)) else 0)
        if label is None or not labelled:
            return ((values, None) for values in self._numbers(columns))
        return (
            (values[:, :-1], values[:, -1].copy()) for values in self._numbers([*columns, label])
        )

    def _numbers(self, columns: list[int]) -> Iterator[np.ndarray]:
        rows = self._rows(needed=max(columns) + 1)
        while block := list(itertools.islice(rows, LINES_PER_BLOCK)):
            yield _parse(block, columns)

    def _rows(self, needed: int) -> Iterator[Line]:
        """With tabs between cells, and decimal points. Notes may follow the last row."""
        note, delimiter = None, self.delimiter
        for number, text in _lines(self.file):
            if number < self.start or text == self.header:  # joined files repeat it
                continue
            row = text.rstrip(delimiter + " ")
            if '"' in row or delimiter == " ":
                row = "\t".join(_cells(row, delimiter)).replace(",", ".")
            else:
                row = (row if delimiter == "," else row.replace(",", ".")).replace(delimiter, "\t")
            found = row.count("\t") + 1
            if found < needed and _is_note(text, delimiter):
                note = note or number
            elif note:
                raise InputError(f"line {note} is a note, but more rows follow it")
            elif not needed <= found <= self.width:
                raise InputError(f"line {number} has {found} values, not {self.width}")
            else:
                yield Line(number, row)


def _lines(file: File) -> Iterator[Line]:
    """Those that are not blank."""
    with open_unpacked(file) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        size = n_blank = 0
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
            check_size(size := size + len(line))
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"line {number} is longer than {MAX_LINE_LENGTH:,} characters")
            if line.strip(DELIMITERS + '"\n'):
                yield Line(number, line.strip("\ufeff\n"))
            elif (n_blank := n_blank + 1) > MAX_BLANK_LINES:
                raise InputError(f"the table has more than {MAX_BLANK_LINES:,} blank lines")


def _cells(text: str, delimiter: str) -> list[str]:
    """Without the empty cells that spreadsheets leave at the end."""
    rows = csv.reader([text.rstrip(delimiter + " ")], delimiter=delimiter, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(rows)]
    except csv.Error as error:
        raise InputError(f"not a table ({error})") from error


def _counting(start: int) -> list[str]:
    """Labels cannot count past 9, but row numbers do."""
    return [str(n) for n in range(start, start + 11)]


def _find_table(lines: list[Line]) -> tuple[str, list[Line]]:
    """The delimiter, and the lines below any title."""
    if not lines:
        raise InputError("the file is empty")
    if "\0" in lines[0].text:
        raise InputError("not UTF-8 text: save the table as CSV UTF-8")
    widest = 1
    for start, line in enumerate(lines):
        for delimiter in DELIMITERS:
            width = len(_cells(line.text, delimiter)) if delimiter in line.text else 1
            if width >= PIXELS:
                for title in lines[:start]:
                    if not _is_note(title.text, delimiter):
                        found = len(_cells(title.text, delimiter))
                        raise InputError(f"line {title.number} has {found} values, not {width}")
                return delimiter, lines[start:]
            widest = max(widest, width)
    raise InputError(f"the table has {widest} columns, but a 28×28 image needs {PIXELS}")


def _is_note(text: str, delimiter: str) -> bool:
    """Words, and not a row that lost some of its cells."""
    cells = _cells(text, delimiter)
    n_numbers = sum(bool(cell and NUMBER.fullmatch(cell)) for cell in cells)
    return n_numbers < min(sum(map(bool, cells)), MAX_NOTE_CELLS) and len(cells) < PIXELS / 2


def _is_header(cells: list[str]) -> bool:
    words = sum(not NUMBER.fullmatch(cell) for cell in cells)
    return words > PIXELS / 2 or {"300", "500", "783"} <= set(cells)  # pandas numbers its columns


def _parse(lines: list[Line], columns: list[int]) -> np.ndarray:
    if (values := _as_numbers(lines, columns)) is not None:
        return values
    # NumPy tells the place of a bad value only in prose, so look for it.
    line = next(line for line in lines if _as_numbers([line], columns) is None)
    column = next(column for column in sorted(columns) if _as_numbers([line], [column]) is None)
    cell = line.text.split("\t")[column].strip()
    problem = f"{cell[:MAX_QUOTED]!r} is not a number" if cell else "a value is missing"
    raise InputError(f"line {line.number}, column {column + 1}: {problem}")


def _as_numbers(lines: list[Line], columns: list[int]) -> np.ndarray | None:
    rows = [line.text for line in lines]
    for dtype in (np.uint8, np.float32):  # whole bytes are quicker to parse, and smaller
        # An older NumPy only warns when it makes a byte of 0.5 or of 300.
        with contextlib.suppress(ValueError), warnings.catch_warnings():
            warnings.simplefilter("error", DeprecationWarning)
            return np.loadtxt(rows, dtype, delimiter="\t", usecols=columns, ndmin=2, comments=None)
    return None
