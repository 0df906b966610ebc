"""Pieces of ink -> digits, in reading order."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import ndimage

from digitknn.preprocessing.ink import TINY
from digitknn.preprocessing.strokes import TOUCHING, Component, stroke_width

MIN_HEIGHT = 5  # pixels
BODY = 0.6  # of the typical height; a shorter piece is at most a part of a digit
SMALLEST = 0.4  # of the typical height; what is still shorter after joining is no digit


def group_digits(
    pieces: list[Component], shape: tuple[int, ...], single: bool
) -> list[list[Component]]:
    """Rows of digits, from the top, each from the left."""
    while len(joined := _join_once(pieces, shape)) < len(pieces):
        pieces = joined
    digits = [piece for piece in pieces if _could_be_digit(piece, shape)]
    if not digits:
        return []
    height = _typical_height(digits)
    digits = [digit for digit in digits if digit.height >= SMALLEST * height]
    digits = _without_scraps(digits, shape)
    if single:
        main = max(digits, key=lambda digit: _prominence(digit, shape))
        return [[join([d for d in digits if _box_gap(main, d) <= 0.5 * main.height])]]
    return _rows(digits)


def join(pieces: list[Component]) -> Component:
    top, left = min(p.top for p in pieces), min(p.left for p in pieces)
    bottom, right = max(p.bottom for p in pieces), max(p.right for p in pieces)
    mask = np.zeros((bottom - top, right - left), bool)
    for piece in pieces:
        mask[piece._replace(top=piece.top - top, left=piece.left - left).window] |= piece.mask
    return Component(top, left, mask)


def ways_to_cut(piece: Component, alone: bool) -> Iterator[list[Component]]:
    """If a piece is wide enough to be digits that touch, the likely ways to part them."""
    aspect = piece.width / piece.height
    if aspect < (1.15 if alone else 0.8) or piece.height < 16:
        return
    thickness = piece.mask.sum(axis=0)
    columns = np.arange(piece.width)
    plans = [[0.3], [0.4], [0.5], [0.6], [0.7]]
    plans += [list(np.arange(1, n) / n) for n in range(max(3, int(aspect)), int(2 * aspect) + 1)]
    for plan in plans:
        give = piece.width * (0.1 if len(plan) == 1 else 0.3 / len(plan))
        drifts = (np.abs(columns - share * piece.width) / give for share in plan)
        cuts = [int(((thickness + 1) * (1 + drift**4)).argmin()) for drift in drifts]
        masks = (
            piece.mask & (columns >= a) & (columns < b)
            for a, b in pairwise([0, *cuts, piece.width])
        )
        parts = [_largest_part(piece, mask) for mask in masks if mask.any()]
        if len(parts) > len(plan) and min(part.height for part in parts) >= BODY * piece.height:
            yield parts


def _largest_part(piece: Component, mask: np.ndarray) -> Component:
    """Without the slivers that a cut takes off the next digit."""
    labels = ndimage.label(mask, TOUCHING)[0]
    areas = np.bincount(labels[mask])
    mask = (areas >= 0.2 * areas.max())[labels]
    rows, columns = ndimage.find_objects(mask.astype(np.uint8))[0]
    return Component(piece.top + rows.start, piece.left + columns.start, mask[rows, columns])


def _typical_height(pieces: list[Component]) -> float:
    """Weighed by size, so that a crowd of specks does not set it."""
    by_height = sorted(pieces, key=lambda piece: piece.height)
    weights = np.cumsum([piece.height * piece.area**0.5 for piece in by_height])
    return by_height[weights.searchsorted(0.6 * weights[-1])].height


def _join_once(pieces: list[Component], shape: tuple[int, ...]) -> list[Component]:
    """Join each piece to the nearest larger one that it belongs with."""
    if len(pieces) < 2:
        return pieces
    height = _typical_height(pieces)
    is_text = sum(BODY * height <= piece.height for piece in pieces) >= 5 and height >= 12
    if len(pieces) <= 3:  # perhaps the flat halves of one broken digit
        height = max(height, min(1.5 * height, max(piece.width for piece in pieces)))
    pieces = sorted(pieces, key=lambda piece: (-piece.height, -piece.area))
    groups = {number: [piece] for number, piece in enumerate(pieces)}
    owners = list(range(len(pieces)))
    for number, near in _near_pairs(pieces, reach=max(3, 0.4 * height)):
        part = pieces[number]
        gaps = sorted((_gap(pieces[other], part), other) for other in near)
        for gap, other in gaps:
            if _belong_together(pieces[other], part, gap, height, is_text, shape):
                owners[number] = owners[other]
                groups[owners[other]] += groups.pop(number)
                break
    return [join(group) for group in groups.values()]


def _near_pairs(pieces: list[Component], reach: float) -> Iterator[tuple[int, np.ndarray]]:
    """For each piece, the few earlier ones whose boxes are nearest and within reach."""
    boxes = np.array([(p.top, p.left, p.bottom, p.right) for p in pieces])
    for number, box in enumerate(boxes):
        gaps = np.maximum(boxes[:number, :2] - box[2:], box[:2] - boxes[:number, 2:]).max(axis=1)
        nearest = gaps.argsort(kind="stable")[:4]
        yield number, nearest[gaps[nearest] <= reach]


def _belong_together(
    body: Component,
    part: Component,
    gap: float,
    height: float,
    is_text: bool,
    shape: tuple[int, ...],
) -> bool:
    tall = max(body.bottom, part.bottom) - min(body.top, part.top)
    wide = max(body.right, part.right) - min(body.left, part.left)
    overlap = (body.width + part.width - wide) / min(body.width, part.width)
    if is_text and tall > 1.4 * max(height, body.height):
        return False
    if part.height >= BODY * tall:  # side by side: two digits, or the two strokes of a 4
        return gap <= (0.22 if overlap > 0.6 else 0.1) * tall and wide <= 1.1 * tall
    if part.borders_touched(shape) and not body.borders_touched(shape):  # likely a neighbour's
        return gap <= max(2, 0.1 * height)
    if part.height >= BODY * height:  # one above the other
        return gap <= max(2, 0.15 * tall)
    is_speck = max(part.mask.shape) < max(0.15 * height, 1.5 * stroke_width(body.mask))
    return gap <= max(2, (0.12 if is_speck else 0.33) * height)


def _box_gap(a: Component, b: Component) -> int:
    return max(a.top - b.bottom, b.top - a.bottom, a.left - b.right, b.left - a.right)


def _gap(a: Component, b: Component) -> float:
    """The blank distance between two pieces, from a sample of their outlines."""

    def outline(piece: Component) -> np.ndarray:
        rows, columns = np.nonzero(piece.mask & ~ndimage.binary_erosion(piece.mask))
        return (rows + piece.top + 1j * (columns + piece.left))[:: 1 + len(rows) // 200]

    return float(np.abs(outline(a)[:, None] - outline(b)).min()) - 1


def _could_be_digit(piece: Component, shape: tuple[int, ...]) -> bool:
    is_small = piece.height < max(0.1 * min(shape), 14 if min(shape) > TINY else 0)
    is_speck = is_small and max(piece.mask.shape) < 3.7 * stroke_width(piece.mask)
    return piece.height >= MIN_HEIGHT and piece.width < 6 * piece.height and not is_speck


def _prominence(digit: Component, shape: tuple[int, ...]) -> float:
    off_centre = np.hypot(
        (digit.top + digit.bottom) / shape[0] - 1, (digit.left + digit.right) / shape[1] - 1
    )
    return float(digit.height * digit.area**0.5 / (0.5 + off_centre) ** 2)


def _without_scraps(digits: list[Component], shape: tuple[int, ...]) -> list[Component]:
    """Drop what the border has cut off a neighbouring digit."""
    main = max(digits, key=lambda digit: _prominence(digit, shape))

    def is_scrap(digit: Component) -> bool:
        if digit is main or not digit.borders_touched(shape):
            return False
        if not main.borders_touched(shape) and len(digits) <= 3:
            return (
                digit.height < 0.8 * main.height
                or digit.area < 0.6 * main.area
                or digit.top == 0
                or digit.bottom == shape[0]
            )
        return digit.height < 0.7 * main.height

    return [digit for digit in digits if not is_scrap(digit)]


def _rows(digits: list[Component]) -> list[list[Component]]:
    """From the left, each digit continues the row whose last digit is most level with it."""

    def level(row: list[Component], digit: Component) -> float:
        shared = min(row[-1].bottom, digit.bottom) - max(row[-1].top, digit.top)
        return shared / min(row[-1].height, digit.height)

    rows: list[list[Component]] = []
    for digit in sorted(digits, key=lambda digit: digit.left + digit.right):
        levels = [level(row, digit) for row in rows]
        if levels and max(levels) > 0.25:
            rows[levels.index(max(levels))].append(digit)
        else:
            rows.append([digit])
    return sorted(rows, key=lambda row: np.mean([digit.top + digit.bottom for digit in row]))
