"""A CSV of labelled numbers: what the pictures that it names say, and where."""

import csv
import itertools
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from digitknn._utils.formats import starts_like_formula
from digitknn.errors import InputError, reason_for

if TYPE_CHECKING:
    from digitknn.preprocessing import Box, Picture

log = logging.getLogger("digitknn")

DELIMITERS = ",;\t|"
FIRST_LINES = 20  # the header must be among these
MAX_HEADER_LENGTH = 10_000
MAX_BYTES = 100_000_000  # about a million rows
SIDES = ("left", "top", "right", "bottom")
COLUMNS = ("file", "source", "text", "page", *SIDES, "checked", "unsure", "error")
# A spreadsheet saves true and false in its own language, and a person types what comes to mind.
TRUE = {"true", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
FALSE = {"false", "0", "0.0", "no", "n", "", "falsch", "faux", "falso", "onwaar"}
LABEL = re.compile(r"[-.,/ ]*[0-9][-.,/ 0-9]*")
DASHES = str.maketrans("−–", "--")
# Three digits after the mark could be thousands, so they are refused.
WHOLE_NUMBER = re.compile(r"([0-9]{1,9})([.,][0-9]{1,2})?")

Row = dict[str, str]


class Label(NamedTuple):
    text: str
    box: "Box | None" = None  # None is the whole picture
    line: int | None = None  # of the CSV


class LabelledPage(NamedTuple):
    picture: "Picture"
    page: int | None  # from 1
    labels: list[Label]

    def __str__(self) -> str:
        return f"{self.picture}, page {self.page}" if self.page else str(self.picture)


class LabelledNumbers(NamedTuple):
    pages: list[LabelledPage]
    skipped: tuple[str, ...] = ()  # rows that should count but cannot be used, and why

    @property
    def n_labels(self) -> int:
        return sum(len(page.labels) for page in self.pages)


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def holds_numbers(path: Path) -> bool:
    """By its header alone."""
    if not path.is_file():
        return False
    with _open(path) as file:
        return _find_header(file) is not None


def load_numbers(path: Path) -> LabelledNumbers:
    """The rows that count, gathered by page. The others are named or counted in the log."""
    try:
        return _load(path)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {reason_for(error)}") from error


def _load(path: Path) -> LabelledNumbers:
    places: dict[tuple[Path, int | None, Box | None], list[Label]] = {}
    left_out: Counter[str] = Counter()
    problems = []
    for line, row in _rows(path):
        try:
            if reason := _why_left_out(row):
                left_out[reason] += 1
                continue
            label = Label(_text(row), _box(row), line)
            place = _picture(row, path.parent), _whole_number(row, "page"), label.box
            places.setdefault(place, []).append(label)
        except InputError as error:
            problems.append(f"line {line}: {error}")

    pages: dict[tuple[Path, int | None], list[Label]] = {}
    for (picture, page, _), (first, *repeats) in places.items():
        if other := next((each for each in repeats if each.text != first.text), None):
            problems.append(
                f"lines {first.line} and {other.line}: they give one place two texts; "
                f"several numbers of a picture need {', '.join(SIDES)}"
            )
        else:
            left_out["repeated"] += len(repeats)
            pages.setdefault((picture, page), []).append(first)

    skipped = tuple(f"{path}, {problem}" for problem in problems)
    for problem in skipped:
        log.warning("skipped %s", problem)
    counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    if not pages:
        raise InputError(f"no row can be used ({counts})" if counts else "no row can be used")
    if counts:
        log.warning("%s: rows left out: %s", path, counts)
    return LabelledNumbers([LabelledPage(*key, labels) for key, labels in pages.items()], skipped)


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


def _find_header(file: TextIO) -> _Header | None:
    """It may stand below a title. The file is left at the line after it."""
    for line in range(1, FIRST_LINES + 1):
        text = file.readline(MAX_HEADER_LENGTH)
        for delimiter in DELIMITERS:
            names = _as_names(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)))
            if "text" in names and ("file" in names or "source" in names):
                return _Header(line, delimiter, names)
    return None


def _as_names(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff#:* ").lower() for cell in cells]


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Each row that is not blank, with the number of its line."""
    if path.exists() and not path.is_file():
        raise InputError("give a CSV file with the columns 'file' and 'text'")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES:,} bytes")
    with _open(path) as file:
        header = _find_header(file)
        if header is None:
            raise InputError("this is no UTF-8 CSV with the columns 'file' and 'text'")
        if repeated := [name for name in COLUMNS if header.names.count(name) > 1]:
            raise InputError(f"two columns are named {repeated[0]!r}")
        rows = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        line = header.line + 1
        try:
            for cells in rows:
                cells = [cell.strip() for cell in cells]
                if any(cells[len(header.names) :]):
                    raise InputError(
                        f"line {line} has more cells than the header: "
                        f"put a text that holds {header.delimiter!r} in double quotes"
                    )
                if any(cells) and _as_names(cells) != header.names:  # joined files repeat it
                    yield line, dict(zip(header.names, _padded(cells), strict=False))
                line = header.line + rows.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line} is not valid CSV ({error})") from error


def _padded(cells: list[str]) -> Iterator[str]:
    return itertools.chain(cells, itertools.repeat(""))


def _why_left_out(row: Row) -> str | None:
    if row.get("error"):
        return "with an error"
    if not row["text"].removeprefix("'"):
        return "with no text"
    if "checked" in row:
        return None if _is_true(row, "checked") else "not checked"
    return "unsure" if _is_true(row, "unsure") else None


def _is_true(row: Row, column: str) -> bool:
    value = row.get(column, "")
    if value.lower() not in TRUE | FALSE:
        raise InputError(f"{column} must be true or false, not {value!r}")
    return value.lower() in TRUE


def _text(row: Row) -> str:
    text = re.sub(r'^="(.*)"$', r"\1", row["text"].removeprefix("'"))  # two ways to keep it text
    text = " ".join(unicodedata.normalize("NFKC", text).translate(DASHES).split())
    if not LABEL.fullmatch(text):
        raise InputError(f"the text {text!r} is not digits, with spaces or the marks . , - /")
    return text


def _box(row: Row) -> "Box | None":
    left, top, right, bottom = (_whole_number(row, side) for side in SIDES)
    if left is top is right is bottom is None:
        return None
    if left is None or top is None or right is None or bottom is None:
        raise InputError(f"a box needs all of {', '.join(SIDES)}")
    if right <= left or bottom <= top:
        raise InputError("right must be larger than left, and bottom larger than top")
    return left, top, right, bottom


def _whole_number(row: Row, column: str) -> int | None:
    if not row.get(column):
        return None
    if not (match := WHOLE_NUMBER.fullmatch(row[column])):
        raise InputError(f"{column} must be a plain whole number, not {row[column]!r}")
    return int(match[1])


def _picture(row: Row, folder: Path) -> Path:
    """A relative path is tried in the CSV's `folder`, and then in the working one."""
    name = row["file"] if "file" in row else row["source"]
    if name.startswith("'") and starts_like_formula(name[1:]):
        name = name[1:]
    for path in (folder / name, Path(name), folder / name.replace("\\", "/")):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if a name is too long)
            return path
    raise InputError(f"there is no file {name!r}")
