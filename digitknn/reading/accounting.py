"""Accounting for the ink. In and around a number, all of it is a digit, a mark, a rule or a speck.

Lengths are in heights of a digit, and amounts of ink in strokes of that length.
"""

from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np

from digitknn.preprocessing.components import LOW
from digitknn.preprocessing.filters import dilated, median
from digitknn.preprocessing.rendering import HEIGHT
from digitknn.reading.candidates import Candidates
from digitknn.reading.costs import LONGEST_DASH, NOTHING
from digitknn.reading.glyphs import Glyph

BESIDE, ABOVE_OR_BELOW = 0.6, 0.1  # how far "around" a number reaches
SPECK = 0.35  # less ink than this is one
DIGIT_SIZE = 0.6  # ink this high is no speck, however thin or far off
MID_LINE = 0.35  # above and below the middle; the dots of a colon lie within it
FAINT = 0.18  # of the number's strokes; fainter ink cannot be told from the paper
# A line that strikes a number out passes so near to its middle, covers so much of its width, and
# is so strong beside its strokes. It ends so near, or it is the paper's own.
STRIKE_OFF_MIDDLE, STRIKE_COVERS, STRIKE_STRENGTH, STRIKE_OVERHANG = 0.3, 0.85, 0.6, 2
STACKED = 0.15  # one dot above another is no further than this to its side
CROSSBAR = 1.2  # a shorter line through a lone digit is the bar of a 4 or a 7


class Account(NamedTuple):
    unread: list[np.ndarray]  # boxes of the ink that is none of those
    is_struck_out: bool
    measures: dict[str, float]


def account_for(glyphs: list[Glyph], box: np.ndarray) -> Account:
    """`glyphs` are a number's, with the unread ones near it. `box` is around the others."""
    lattice = next(glyph for glyph in glyphs if glyph.is_digit).lattice
    layout, size = lattice.layout, float(box[3] - box[1])
    stroke = lattice.candidates.pieces.pen * lattice.line.height / HEIGHT
    around = box + size * np.array([-BESIDE, -ABOVE_OR_BELOW, BESIDE, ABOVE_OR_BELOW])
    left, top, right, bottom = around.clip(0).round().astype(int).tolist()
    window = np.s_[top : bottom + 1, left : right + 1]
    strength = max(lattice.candidates.strip.strength, FAINT)
    ink = (layout.page.found.whole[window] / strength).clip(max=1)

    # What no line of this guess holds: it was erased, or too faint, or too far from the rest.
    is_held = dilated(layout.found.mask(layout.members, window), 2 * round(stroke / 2) + 3)
    outside = ink * ~is_held / (stroke * size)
    is_rule = layout.page.under_rules[window]
    is_lost = ~is_held & ~is_rule & (ink > LOW)
    x0, y0, x1, y1 = (box - [left, top, left, top]).clip(0).round().astype(int)
    erased = outside * is_rule * ink**2  # a rule as strong as the writing may have been a stroke

    skipped = [glyph for glyph in glyphs if glyph.symbol == NOTHING and not _is_underline(glyph)]
    near = [glyph for glyph in skipped if _holds(around, glyph.box) and not glyph.measure("cut")]
    between = [glyph for glyph in skipped if _holds(box, glyph.box)]
    unread = [g.box for g in skipped if is_digit_sized(g) or (g in near and _ink_of(g) >= SPECK)]
    if (lost := float(outside[is_lost].sum())) >= SPECK:
        x, y, width, height = cv2.boundingRect(is_lost.view(np.uint8))
        unread.append(np.array([left + x, top + y, left + x + width, top + y + height]))
    measures = {
        "ink left out": lost,
        "faint ink left out": outside[~is_rule & ~is_lost & (ink > FAINT)].sum(),
        "erased within": erased[max(0, y0 - 1) : y1 + 1, max(0, x0 - 1) : x1 + 1].sum(),
        "erased around": erased.sum(),
        "skipped within": sum(map(_ink_of, between)),
        "skipped around": sum(map(_ink_of, near)),
        "skipped at all": sum(map(_ink_of, skipped)),
        "strongest skipped": max((glyph.measure("strength") for glyph in near), default=0),
        "skipped mid-line": sum(
            g.measure("strength") * g.measure("pen") for g in near if not _is_aside(g)
        ),
        "skipped in a drawing": bool(near) and layout.page.found.is_drawing,
        "stacked dots": _stacked_dots(lattice.candidates, box),
        "unread": len(unread),
    }
    return Account(unread, _is_struck_out(glyphs, box, strength), measures)


def is_digit_sized(glyph: Glyph) -> bool:
    return glyph.measure("height") >= DIGIT_SIZE


def _ink_of(glyph: Glyph) -> float:
    return glyph.measure("length") * min(glyph.measure("strength"), 1)


def _is_aside(glyph: Glyph) -> bool:
    """It lies at the heads or the feet of the digits, where stray ends and rules are."""
    return abs(glyph.measure("top") + glyph.measure("bottom")) / 2 > MID_LINE


def _is_underline(glyph: Glyph) -> bool:
    """A guess that erases nothing still has its rules."""
    return glyph.measure("width") >= LONGEST_DASH and _is_aside(glyph) and not is_digit_sized(glyph)


def _stacked_dots(candidates: Candidates, box: np.ndarray) -> float:
    """The strength of a colon within the box. Each of its dots alone would pass for a speck."""
    shapes, n = candidates.shapes, candidates.n_pieces
    is_dot = (shapes.cut[:n] == 0) & (np.maximum(shapes.height, shapes.width)[:n] < SPECK)
    dots = [dot for dot in np.flatnonzero(is_dot) if _holds(box, candidates.boxes[dot])]
    return max(
        (
            min(shapes.strength[upper], shapes.strength[lower])
            for upper, lower in permutations(dots, 2)
            if shapes.bottom[upper] < shapes.top[lower]
            and abs(shapes.left[upper] - shapes.left[lower]) < STACKED
        ),
        default=0,
    )


def _holds(box: np.ndarray, other: np.ndarray) -> bool:
    """Whether the other's middle lies in it."""
    x, y = (other[:2] + other[2:]) / 2
    return bool(box[0] <= x <= box[2] and box[1] <= y <= box[3])


def _is_struck_out(glyphs: list[Glyph], box: np.ndarray, strength: float) -> bool:
    found, (left, top, right, bottom) = glyphs[0].lattice.layout.page.found, box
    size, n_digits = bottom - top, sum(glyph.is_digit for glyph in glyphs)
    for line in found.lines:
        trace = line.trace
        covered = min(trace.stop, right) - max(trace.start, left)
        if line.upright or line.dotted or covered < STRIKE_COVERS * (right - left):
            continue
        off_middle = abs(trace.row_at((left + right) / 2) - (top + bottom) / 2) / size
        if off_middle > STRIKE_OFF_MIDDLE or (n_digits == 1 and trace.length < CROSSBAR * size):
            continue
        ends_near = min(left - trace.start, trace.stop - right) < STRIKE_OVERHANG * size
        is_ruling = trace.length >= found.whole.shape[1] - 2 or not ends_near
        ink = median(found.whole[line.pixels(found.whole.shape, margin=0)].max(axis=0))
        if not is_ruling and ink >= STRIKE_STRENGTH * strength:
            return True
    return False
