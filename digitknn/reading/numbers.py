"""A page's glyphs and votes -> its numbers: where the gaps are, and what is in doubt."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing import Page
from digitknn.preprocessing.lines import MAX_GAP
from digitknn.reading.costs import DASH, NOTHING, POINT, SLASH
from digitknn.reading.reader import Glyph
from digitknn.reading.readings import UNREAD, Number, Reading
from digitknn.recognition.predictions import Prediction

# In heights of a digit.
NARROWEST = 0.5  # a 1 has room around it, so it counts as this wide
SPACE, WIDE_SPACE = 0.75, 1.15  # the first must also stand out among the row's gaps
COMB_PITCH = 3
DIGIT_SIZE = 0.6  # unread ink this high is reported
# The probability of a number against all other ways to read its ink, for it to be sure.
SURE = 0.75

_SYMBOLS = {".": POINT, ",": POINT, "-": DASH, "/": SLASH, "": NOTHING}


class _Character(NamedTuple):
    glyph: Glyph
    size: float  # the height of its line's digits
    digit: Prediction | None

    @property
    def text(self) -> str:
        return str(self.digit.digit) if self.digit else self.glyph.symbol

    @property
    def probability(self) -> float:
        """For a digit, this leaves out which one it is: its vote speaks for that."""
        odds = self.glyph.odds
        return float(odds[:10].max() if self.digit else odds[_SYMBOLS[self.glyph.symbol]])

    @property
    def is_unread(self) -> bool:
        return not self.glyph.symbol and self.glyph.height >= DIGIT_SIZE


def reading_of(page: Page, paths: list[list[Glyph]], votes: Iterator[Prediction]) -> Reading:
    """`paths` has the glyphs of each line, and `votes` a prediction for each digit among them."""
    lines, unread = iter(paths), []
    numbers: list[Number] = []
    for row in page.rows:
        characters = [
            _Character(glyph, line.height, next(votes) if glyph.symbol == "0" else None)
            for line in row
            for glyph in next(lines)
        ]
        groups = _split(page, characters)
        lost = [
            c
            for c in characters
            if c.is_unread and (groups or c.size >= 0.5 * page.digit_height or c.probability < SURE)
        ]
        unread += [page.in_picture(c.glyph.box) for c in lost]
        row_number = numbers[-1].row + 1 if numbers else 0
        numbers += [_number(page, group, row_number) for group in groups]
    return Reading(numbers[0].digits[0].method.name, numbers, unread, page)


def _split(page: Page, characters: list[_Character]) -> list[list[_Character]]:
    """A row's characters, parted at gaps and walls. Unread ink goes with the nearest number."""
    read = [c for c in characters if c.text]
    if not any(c.digit for c in read):
        return []
    gaps = np.array([_gap(a, b) for a, b in pairwise(read)])
    usual = np.sort(gaps)[len(gaps) // 4] if len(gaps) > 1 else np.inf
    is_space = (gaps > WIDE_SPACE) | (gaps > max(SPACE, 2 * usual))
    if page.strokes.walls:
        walls = _walls_at(page, read)
        cells = walls.searchsorted([c.glyph.box[::2].mean() for c in read])
        pitch = np.median(np.diff(walls)) if len(walls) > 2 else np.inf
        digits_cells = [cell for cell, c in zip(cells, read, strict=True) if c.digit]
        is_comb = pitch < COMB_PITCH * max(c.size for c in read) and len(digits_cells) < 1.35 * len(
            set(digits_cells)
        )
        is_space = np.diff(cells) > 1 if is_comb else is_space | (np.diff(cells) > 0)
    bounds = [0, *(np.flatnonzero(is_space) + 1), len(read)]
    groups = [read[start:stop] for start, stop in pairwise(bounds)]
    # A dash or a slash that stands apart is not read, but may belong to a number near it.
    alone = [c for group in groups if not any(c.digit for c in group) for c in group]
    skipped = [c for c in characters if not c.text]
    skipped += [c._replace(glyph=c.glyph._replace(symbol="")) for c in alone if c.text in "-/"]
    groups = [_without_stray_dots(group) for group in groups if any(c.digit for c in group)]
    spans = np.array([(group[0].glyph.box[0], group[-1].glyph.box[2]) for group in groups])
    for character in skipped:
        left, _, right, _ = character.glyph.box
        apart = np.maximum(spans[:, 0] - right, left - spans[:, 1])
        if apart.min() < MAX_GAP * character.size:
            groups[apart.argmin()].append(character)
    return groups


def _gap(a: _Character, b: _Character) -> float:
    size = max(a.size, b.size)
    widths = (c.glyph.box[2] - c.glyph.box[0] for c in (a, b))
    room = sum(max(0, NARROWEST * size - width) / 2 for width in widths)
    return float((b.glyph.box[0] - a.glyph.box[2] - room) / size)


def _walls_at(page: Page, row: list[_Character]) -> np.ndarray:
    """Where each wall crosses a row, from the left."""
    middles = np.array([(c.glyph.box[:2] + c.glyph.box[2:]) / 2 for c in row])
    crossings = []
    for wall in (rule.trace for rule in page.strokes.walls):
        y = int(np.interp(wall.middles.mean(), *middles.T))
        if wall.start - row[0].size / 2 <= y <= wall.stop + row[0].size / 2:
            crossings.append(wall.middles[min(max(y - wall.start, 0), wall.length - 1)])
    walls = np.sort(crossings)
    return np.asarray(
        walls[np.diff(walls, prepend=-np.inf) > row[0].size / 2]
    )  # a double rule is one


def _without_stray_dots(group: list[_Character]) -> list[_Character]:
    """A dot beside a lone digit is no mark."""
    if sum(c.digit is not None for c in group) > 1:
        return group
    return [c for c in group if c.text not in (".", ",")]


def _number(page: Page, group: list[_Character], row: int) -> Number:
    digits = []
    for character in group:
        if character.digit:
            character.digit.box, character.digit.row = page.in_picture(character.glyph.box), row
            digits.append(character.digit)
    boxes = np.array([c.glyph.box for c in group if c.text])
    box = page.in_picture(np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]))
    return Number("".join(c.text for c in group), box, _reason(group, digits), row, digits)


def _reason(group: list[_Character], digits: list[Prediction]) -> str | None:
    for digit in digits:
        if digit.reason:
            return digit.reason if len(digits) == 1 else f"for the {digit.digit}, {digit.reason}"
    if any(character.is_unread for character in group):
        return f"{UNREAD}; it may be a letter"
    cut_ones = [character.text == "1" and character.glyph.is_cut for character in group]
    if any(a and b for a, b in pairwise(cut_ones)):
        return "its two 1s are joined, and may be a letter"  # an M, N, U or V
    if re.search(r"[.,/-]{2}|^/|/$", "".join(character.text for character in group)):
        return "its marks make no number"
    weakest = min(group, key=lambda character: character.probability)
    if weakest.probability >= SURE:
        return None
    if weakest.digit:
        return f"the ink of the {weakest.text} could be cut or read another way"
    return f'the "{weakest.text}" may be stray ink' if weakest.text else "a speck may be a mark"
