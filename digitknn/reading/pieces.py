"""A strip -> its ink in pieces, from the left. No piece should hold parts of two characters."""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.preprocessing.components import stroke_width
from digitknn.preprocessing.rendering import HEIGHT, INK
from digitknn.reading import seams
from digitknn.reading.strips import Strip

SLANTS = np.linspace(-0.3, 0.9, 9)  # columns to the right, for each row up
SLANT_PRIOR = 1 - 0.08 * np.abs(SLANTS - 0.1)  # most hands lean a little to the right
DUST = 0.4  # of a square as wide as the pen
# Seams prefer faint ink, but only so much: a faint stroke is still a stroke.
FAINTEST, STRONGEST = 0.3, 1.2
# In heights of a digit.
CUT_WIDTH = 0.4  # narrower components are not cut
# A flat stroke that ends so far above the middle is the bar of a 5 or a 7. It reaches over the
# next digit, so it is placed by a point near its left end.
BAR_HEIGHT, BAR_ABOVE, BAR_PLACE = 0.3, 0.1, 0.3
# Lower ink may be a mark. It is placed by the ink that is so near to its own level.
MARK_HEIGHT, MARK_LEVEL = 0.5, 0.15

_Pixels = dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]  # y, x and upright x, by component


class Pieces(NamedTuple):
    image: np.ndarray  # the number of each pixel's piece in the strip, or -1
    components: np.ndarray  # the connected component of each piece
    pen: float  # the width of the strokes, in pixels
    slant: float


def cut_up(strip: Strip, cut: bool) -> Pieces:
    """Without `cut`, each connected component is one piece."""
    mask = strip.even > INK
    pen, slant = max(1, stroke_width(strip.even > 1 / 2)), _slant(mask, strip.middle)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    shifts = np.rint(slant * (np.arange(len(mask)) - strip.middle)).astype(int)
    resistance = strip.even * strip.ink.clip(FAINTEST, STRONGEST)
    smallest = min(DUST * pen**2, stats[1:, cv2.CC_STAT_AREA].max(initial=0))

    pixels, wide = {}, {}
    for label, (left, top, width, height, area) in enumerate(stats[1:].tolist(), 1):
        if area >= smallest:
            rows, columns = np.nonzero(labels[top : top + height, left : left + width] == label)
            y, x = rows + top, columns + left
            upright = x + shifts[y]
            pixels[label] = y, x, upright
            if cut and np.ptp(upright) >= CUT_WIDTH * HEIGHT:
                wide[label] = np.zeros((height, np.ptp(upright) + 1), np.float32)
                wide[label][rows, upright - upright.min()] = resistance[y, x]
    cuts = dict(zip(wide, seams.cut(list(wide.values()), pen), strict=True))

    image, components, places = np.full(mask.shape, -1, np.int32), list[int](), list[float]()
    marks = []
    for label, (y, x, upright) in pixels.items():
        left = upright.min()
        own = cuts[label][y - y[0], upright - left] if label in cuts else np.zeros_like(y)
        own = (np.bincount(own) > 0).cumsum()[own] - 1  # seams that cross leave a number unused
        image[y, x] = own + len(places)
        centres = np.bincount(own, upright) / np.bincount(own)
        if y[-1] - y[0] < BAR_HEIGHT * HEIGHT and y[-1] < strip.middle - BAR_ABOVE * HEIGHT:
            centres = left + (centres - left) * BAR_PLACE
        elif y[-1] - y[0] < MARK_HEIGHT * HEIGHT:
            marks.append(label)
        places += np.maximum.accumulate(centres).tolist()
        components += [label] * len(centres)
    order = _order(np.array(places), np.array(components), pixels, marks)
    numbers = np.append(order.argsort(), -1).astype(np.int16)
    return Pieces(numbers[image], np.array(components)[order], pen, slant)


def _order(
    places: np.ndarray, components: np.ndarray, pixels: _Pixels, marks: list[int]
) -> np.ndarray:
    """A mark among the pieces of one digit could only be read as part of it, so it steps aside.

    A point under the bar of a 7 is right of the 7's ink at its own level, so it goes after the 7.
    """
    placed = places.copy()
    for mark in marks:
        (y, _, upright), own = pixels[mark], components == mark
        before, after = components[places < places[own][-1]], components[places > places[own][0]]
        for label in np.setdiff1d(np.intersect1d(before, after), marks):
            rows, _, columns = pixels[label]
            level = columns[np.abs(rows - y.mean()) < MARK_LEVEL * HEIGHT + np.ptp(y) / 2]
            if len(level) and upright.mean() < level.min():
                placed[own] = places[components == label][0] - 1 / 2
            elif len(level) and upright.mean() > level.max():
                placed[own] = places[components == label][-1] + 1 / 2
    return placed.argsort(kind="stable")


def _slant(mask: np.ndarray, middle: float) -> float:
    """The shear that makes the columns sharpest."""
    rows, columns = np.nonzero(mask[::2])
    upright = (columns + SLANTS[:, None] * (2 * rows - middle)).astype(int)
    upright -= upright.min(initial=0)
    width = upright.max(initial=0) + 1
    bins = (upright + width * np.arange(len(SLANTS))[:, None]).ravel()
    counts = np.bincount(bins, minlength=width * len(SLANTS)).reshape(len(SLANTS), -1)
    return float(SLANTS[(np.square(counts).sum(axis=1) * SLANT_PRIOR).argmax()])
