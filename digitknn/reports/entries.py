"""What a person checks in a reading: its numbers, and the ink that was not read."""

import math
from difflib import SequenceMatcher
from typing import NamedTuple

from digitknn.preprocessing import Box
from digitknn.reading.readings import UNREAD, Number, Reading
from digitknn.recognition.predictions import Prediction

# In heights of the number. Unread ink this near may be one of its digits, or a sign.
BESIDE = 1.5
BESIDE_UNREAD = "ink beside it was not read"


class Entry(NamedTuple):
    text: str  # empty for unread ink
    box: Box | None  # None for a prepared image
    cell: tuple[int, int] | None
    reason: str | None  # why it is in doubt
    digits: list[Prediction]
    doubted: list[Box]  # the ink that the doubt is about
    context: list[Box]  # other ink that a person needs to see with it

    @property
    def box_with_context(self) -> Box:
        assert self.box is not None
        lefts, tops, rights, bottoms = zip(self.box, *self.context, strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)


def entries_of(reading: Reading) -> list[Entry]:
    """In reading order. Unread ink follows the number nearest to it."""
    if not reading.numbers:
        return [_unread_entry(box, None) for box in reading.unread]
    numbers = reading.numbers
    unread: list[list[Box]] = [[] for _ in numbers]
    for box in reading.unread:
        distances = [_distance(number, box) for number in numbers]
        unread[distances.index(min(distances))].append(box)
    entries, unsure_cells = [], reading.unsure_cells
    for number, boxes in zip(numbers, unread, strict=True):
        entries.append(_number_entry(number, boxes, number.cell in unsure_cells))
        # For ink amid a number's digits, a person corrects that number.
        entries += [_unread_entry(box, number) for box in boxes if not _is_amid(number, box)]
    return entries


def _number_entry(number: Number, unread: list[Box], is_in_unsure_cell: bool) -> Entry:
    """`unread` is nearer to this number than to any other."""
    # Outside a table, nothing but distance says whose ink it is.
    is_touched = bool(unread) if number.cell is None else is_in_unsure_cell
    reason = number.reason or (BESIDE_UNREAD if is_touched else None)
    beside = [box for box in unread if reason and _distance(number, box) <= BESIDE]
    doubted = _doubted_digits(number) + beside
    return Entry(number.text, number.box, number.cell, reason, number.digits, doubted, beside)


def _unread_entry(box: Box, nearest: Number | None) -> Entry:
    context = [nearest.box] if nearest and nearest.box and _distance(nearest, box) <= BESIDE else []
    return Entry("", box, None, UNREAD, [], [box], context)


def _doubted_digits(number: Number) -> list[Box]:
    """Those with an unsure vote, and those that the rival reading lacks."""
    own = "".join(str(digit.digit) for digit in number.digits)
    blocks = SequenceMatcher(None, own, number.rival or own).get_matching_blocks()
    shared = {start + n for start, _, size in blocks for n in range(size)}
    doubted = (digit for n, digit in enumerate(number.digits) if digit.unsure or n not in shared)
    return [digit.box for digit in doubted if digit.box]


def _is_amid(number: Number, box: Box) -> bool:
    assert number.box is not None
    left, top, right, bottom = number.box
    return left < (box[0] + box[2]) / 2 < right and top < (box[1] + box[3]) / 2 < bottom


def _distance(number: Number, box: Box) -> float:
    """The gap between a number and a box, in heights of the number."""
    assert number.box is not None
    left, top, right, bottom = number.box
    across, down = max(left - box[2], box[0] - right, 0), max(top - box[3], box[1] - bottom, 0)
    return math.hypot(across, down) / max(bottom - top, 1)
