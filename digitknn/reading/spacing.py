"""A row's glyphs -> those of each number: where the gaps and the walls are."""

from itertools import pairwise

import numpy as np

from digitknn.preprocessing.erasing import Rule
from digitknn.reading.accounting import is_digit_sized
from digitknn.reading.costs import NOTHING, POINT
from digitknn.reading.glyphs import Glyph, unread
from digitknn.reading.lines import MAX_GAP

# In heights of a digit.
NARROWEST = 0.5  # a 1 has room around it, so it counts as this wide
SPACE, WIDE_SPACE = 0.75, 1.15  # the first must also stand out among the row's gaps
COMB_PITCH = 3  # boxes of a comb are narrower
COMB_CROWDING = 1.35  # digits in a box of a comb on average, at most: it is meant for one


def into_numbers(row: list[Glyph], rules: list[Rule]) -> tuple[list[list[Glyph]], list[Glyph]]:
    """Each number's glyphs with the unread ink near it; and the unread ink that is near none."""
    read = [n for n, glyph in enumerate(row) if glyph.symbol != NOTHING]
    if not any(glyph.is_digit for glyph in row):
        return [], list(map(unread, row))
    spaces = _spaces([row[n] for n in read], [rule for rule in rules if rule.upright])
    groups = [group.tolist() for group in np.split(read, np.flatnonzero(spaces) + 1)]
    groups = [_without_full_stop(row, g) for g in groups if any(row[n].is_digit for n in g)]
    owners = {n: number for number, group in enumerate(groups) for n in group}
    spans = np.array([(row[group[0]].box[0], row[group[-1]].box[2]) for group in groups])
    numbers, apart = [list[Glyph]() for _ in groups], list[Glyph]()
    for n, glyph in enumerate(row):
        if n in owners:
            numbers[owners[n]].append(glyph)
            continue
        gaps = np.maximum(spans[:, 0] - glyph.box[2], glyph.box[0] - spans[:, 1])
        if gaps.min() >= MAX_GAP * glyph.size:
            apart.append(unread(glyph))
            continue
        # What stands between two numbers, as a colon does, casts doubt on both.
        for number in np.flatnonzero(gaps <= max(gaps.min(), SPACE * glyph.size)):
            numbers[number].append(unread(glyph))
    words = [number for number in numbers if _is_word(number)]
    apart += [unread(glyph) for word in words for glyph in word]
    return [number for number in numbers if number not in words], apart


def _is_word(glyphs: list[Glyph]) -> bool:
    """Among letters, an S is no 5 and an O no 0."""
    n_letters = sum(g.symbol == NOTHING and g.row >= 0 and is_digit_sized(g) for g in glyphs)
    return n_letters >= max(2, sum(glyph.is_digit for glyph in glyphs))


def _spaces(read: list[Glyph], walls: list[Rule]) -> np.ndarray:
    """Whether each glyph is in another number than the next."""
    gaps = np.array([_gap(a, b) for a, b in pairwise(read)])
    usual = np.sort(gaps)[len(gaps) // 4] if len(gaps) > 1 else np.inf
    is_space = (gaps > WIDE_SPACE) | (gaps > max(SPACE, 2 * usual))
    if not walls:
        return is_space
    crossings = _crossings(walls, read)
    boxes = crossings.searchsorted([glyph.box[::2].mean() for glyph in read])
    pitch = np.median(np.diff(crossings)) if len(crossings) > 2 else np.inf
    filled = [box for box, glyph in zip(boxes, read, strict=True) if glyph.is_digit]
    is_narrow = pitch < COMB_PITCH * max(glyph.size for glyph in read)
    if is_narrow and len(filled) < COMB_CROWDING * len(set(filled)):
        return np.asarray(np.diff(boxes) > 1)
    return np.asarray(is_space | (np.diff(boxes) > 0))


def _gap(a: Glyph, b: Glyph) -> float:
    size = max(a.size, b.size)
    room = sum(max(0, NARROWEST * size - (glyph.box[2] - glyph.box[0])) / 2 for glyph in (a, b))
    return float((b.box[0] - a.box[2] - room) / size)


def _crossings(walls: list[Rule], row: list[Glyph]) -> np.ndarray:
    """Where the walls cross a row, from the left. A double rule is one wall."""
    middles, reach = np.array([(g.box[:2] + g.box[2:]) / 2 for g in row]), row[0].size / 2
    places = []
    for trace in (wall.trace for wall in walls):
        y = float(np.interp(trace.middles.mean(), *middles.T))
        if trace.start - reach <= y <= trace.stop + reach:
            places.append(trace.row_at(y))
    crossings = np.sort(places)
    return np.asarray(crossings[np.diff(crossings, prepend=-np.inf) > reach])


def _without_full_stop(row: list[Glyph], group: list[int]) -> list[int]:
    """A dot after a lone digit is no mark."""
    return group[:1] if len(group) == 2 and row[group[1]].symbol == POINT else group
