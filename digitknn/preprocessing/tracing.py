"""Finding thin lines that are nearly level, solid or dotted, by the run lengths of a mask."""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.preprocessing.components import Components, typical_height
from digitknn.preprocessing.filters import labelled, median

MAX_SLOPE = 0.17  # 8 degrees, and a little for a bend
FLAT = 4  # a pixel of such a line lies in a run so much longer than the line is thick
MIN_LENGTH = 12  # pixels
MIN_ASPECT = 7  # length over thickness
BREAK = 3  # pixels that a faint line may be missing for
MAX_TRACES = 400  # the longest; any more are the strokes of a page of digits
CLEAR = 0.4  # of a line's length, at least, has no stroke on it
# How far a line's middle and thickness vary: in pixels, and as a share of its thickness.
RAGGED, RAGGED_SHARE = 1.2, 0.3
# How far its middle strays from a parabola on average: in pixels, and as a share of its length.
STRAY, STRAY_SHARE = 0.5, 0.003
MAX_SAG = 0.03  # of its length, as on a page that does not lie flat

DOT = 0.3  # of the writing's height, at most; a dash of a dashed line may be wider
SOLID = 3  # stroke widths that a dot is high, at most; a small digit is higher
MIN_DOTS = 6  # fewer may be the marks of a date


class Trace(NamedTuple):
    start: int
    thickness: float
    middles: np.ndarray  # the line's row in each column from `start` on

    @property
    def length(self) -> int:
        return len(self.middles)

    @property
    def stop(self) -> int:
        return self.start + self.length

    @property
    def slope(self) -> float:
        return float(self.middles[-1] - self.middles[0]) / self.length

    def row_at(self, x: float) -> float:
        return float(self.middles[min(max(int(x) - self.start, 0), self.length - 1)])


def trace_lines(mask: np.ndarray) -> tuple[list[Trace], list[Trace]]:
    """The level lines, and the upright ones as they lie in the transposed picture."""
    turned = cv2.transpose(mask.view(np.uint8)).view(bool)
    wide, tall = _run_lengths(mask), _run_lengths(turned)
    return _trace(wide, cv2.transpose(tall)), _trace(tall, cv2.transpose(wide))


def trace_dots(found: Components) -> list[Trace]:
    """Dotted and dashed lines: many low components in a straight row."""
    height = typical_height(found.height, found.area)
    dots = np.flatnonzero(found.height <= DOT * height)
    if len(dots) < MIN_DOTS:
        return []
    x, y = (found.left + found.right)[dots] // 2, (found.top + found.bottom - 1)[dots] / 2
    everywhere = slice(None), slice(None)
    reach = np.ones((3, 2 * int(height) + 1), np.uint8)  # across a digit that stands on the line
    rows = labelled(cv2.dilate(found.mask(dots, everywhere).view(np.uint8), reach))
    owners, traces = rows[y.astype(int), x], []
    for row in np.flatnonzero(np.bincount(owners) >= MIN_DOTS):
        own = owners == row
        thickness, columns = median(found.height[dots[own]]), found.window(dots[own])[1]
        is_on_it = np.abs(found.height[dots[own]] - thickness) <= RAGGED + RAGGED_SHARE * thickness
        # Marks between digits are a digit's width apart, or more.
        is_dense = median(np.diff(np.sort(x[own]))) < 2 * DOT * height
        if is_on_it.sum() >= MIN_DOTS and is_dense and thickness <= SOLID * found.pen(dots[own]):
            trace = _fit(columns, x[own][is_on_it], y[own][is_on_it], thickness, MIN_DOTS)
            traces += [trace] if trace else []
    return traces


def _run_lengths(mask: np.ndarray) -> np.ndarray:
    """For each pixel of ink, the length of the unbroken run that it has in its row; else 0."""
    flat = cv2.copyMakeBorder(mask.view(np.uint8), 0, 0, 1, 0, cv2.BORDER_CONSTANT).ravel()
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [len(flat)]])
    lengths = np.diff(edges)
    values = (lengths * flat[edges[:-1]]).astype(np.float32)
    return values.repeat(lengths).reshape(len(mask), -1)[:, 1:]


def _trace(along: np.ndarray, across: np.ndarray) -> list[Trace]:
    """The arguments are the run lengths in the lines' direction, and at right angles to it."""
    is_ink = across > 0
    is_clear = is_ink & (along >= FLAT * across)
    if not is_clear.any():
        return []
    # A run with a clear pixel goes on under the strokes that cross it.
    runs = (is_ink[:, 1:] > is_ink[:, :-1]).nonzero()
    starts = np.zeros(is_ink.shape, np.int32)
    starts[:, 0], starts[runs[0], runs[1] + 1] = 1, 1
    numbers = starts.cumsum(dtype=np.int32).reshape(starts.shape)
    has_clear = np.zeros(numbers[-1, -1] + 1, bool)
    has_clear[numbers[is_clear]] = True
    lines = (has_clear[numbers] & is_ink).view(np.uint8)
    joined = cv2.morphologyEx(lines, cv2.MORPH_CLOSE, np.ones((1, BREAK + 2), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    lengths, areas = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_AREA]
    is_long = (lengths >= MIN_LENGTH) & (lengths.astype(float) ** 2 >= (MIN_ASPECT - 2) * areas)
    longest = np.flatnonzero(is_long[1:]) + 1
    traces = []
    for label in longest[np.argsort(-lengths[longest], kind="stable")[:MAX_TRACES]]:
        left, top, width, height, _ = stats[label].tolist()
        window = slice(top, top + height), slice(left, left + width)
        is_own = labels[window] == label
        is_seen = is_own & (is_clear[window] | (across[window] == is_own.sum(axis=0)))
        counts = is_seen.sum(axis=0)
        thickness = median(counts[counts > 0])
        is_alike = np.abs(counts - thickness) <= RAGGED + RAGGED_SHARE * thickness
        x = np.flatnonzero(is_alike & (counts > 0))
        y = top + np.arange(height) @ is_seen[:, x] / counts[x]
        if width >= MIN_ASPECT * thickness:
            trace = _fit(window[1], left + x, y, thickness, CLEAR * width)
            traces += [trace] if trace else []
    return traces


def _fit(
    columns: slice, x: np.ndarray, y: np.ndarray, thickness: float, fewest: float
) -> Trace | None:
    """A parabola through the line's middles, and then again through those that are near it."""
    length = columns.stop - columns.start
    powers = np.vander(np.linspace(-1, 1, length), 3)
    for _ in range(2):
        if len(x) < fewest:
            return None
        known = powers[x - columns.start]
        sag, rise, _ = curve = np.linalg.lstsq(known, y)[0]
        strays = np.abs(known @ curve - y)
        is_near = strays <= max(RAGGED + RAGGED_SHARE * thickness, median(strays))
        if is_near.all():
            break
        x, y = x[is_near], y[is_near]
    is_straight = strays.mean() < STRAY + STRAY_SHARE * length + RAGGED_SHARE * thickness / 3
    if not is_straight or abs(sag) > MAX_SAG * length + STRAY or abs(rise) > MAX_SLOPE * length / 2:
        return None
    middles = powers @ curve
    if strays.mean() > STRAY:  # where a wavy line is clear, it is where it was seen
        order = x.argsort()
        offsets = y - middles[x - columns.start]
        middles = middles + np.interp(
            np.arange(columns.start, columns.stop), x[order], offsets[order]
        )
    return Trace(columns.start, thickness, middles)
