"""A strip -> pieces of ink, and every run of pieces that might be one character."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn._utils.jit import kernel
from digitknn.preprocessing import seams
from digitknn.preprocessing.components import EIGHT_CONNECTED, stroke_width
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.rendering import render
from digitknn.preprocessing.strips import HEIGHT, Strip

INK = 0.25  # of an even stroke
SLANTS = np.linspace(-0.3, 0.9, 9)  # columns to the right, for each row up
# In heights of a digit.
CUT_WIDTH = 0.4  # narrower components are not cut
MIN_DIGIT_HEIGHT, MAX_DIGIT_WIDTH, MAX_INNER_GAP = 0.4, 1.7, 0.3
MAX_PIECES = 12  # of a candidate
MAX_MARK_PIECES = 4
DUST = 0.003  # of a digit's square


class Shapes(NamedTuple):
    """Measurements of runs of pieces, in heights of a digit. y is 0 at the line's middle."""

    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray  # with the line's slant taken out
    right: np.ndarray
    length: np.ndarray  # of stroke that its ink would make
    strength: np.ndarray  # against the line's typical stroke
    slant: np.ndarray  # against the line's
    spread: np.ndarray  # of its ink across its long axis, in pen widths
    cut: np.ndarray  # strokes that were cut to set it free
    gap: np.ndarray  # the widest one inside it
    parts: np.ndarray  # connected components
    border: np.ndarray  # strokes that the picture's border cuts


class Candidates(NamedTuple):
    """First each piece alone, to be skipped; then the possible characters."""

    n_pieces: int
    runs: np.ndarray  # (n, 2): start and stop among the pieces
    shapes: Shapes
    boxes: np.ndarray  # (n, 4): left, top, right and bottom in the picture's ink
    strip: Strip
    pieces: np.ndarray  # the number of each pixel's piece in the strip, or -1
    windows: np.ndarray  # (n, 4): top, left, bottom and right in the strip

    def images(self, which: np.ndarray) -> np.ndarray:
        """Of some runs, (n, 28, 28)."""
        return render(self.strip.even, self.pieces, self.runs[which], self.windows[which])


# The sums that `_add_up` takes over each piece.
MASS, STRENGTH, X, Y, XX, XY, YY, BORDER = range(8)


def find_candidates(strip: Strip, shape: tuple[int, ...], whole: bool = False) -> Candidates:
    """`shape` is that of the picture's ink. With `whole`, all of the strip is the one candidate."""
    mask = strip.even > INK
    pen, slant = stroke_width(strip.even > 0.5), _slant(mask, strip.middle)
    pieces, components = _cut_up(strip, mask, pen, slant, cut=not whole)
    n = len(components)
    sums, contacts = np.zeros((n, 8)), np.zeros((n, n), np.float32)
    extents = np.full((n, 6), np.inf)  # least y, x and upright x; then the greatest, negated
    _add_up(strip, pieces, slant, (float(shape[0]), float(shape[1])), sums, extents, contacts)

    # Each run grows from its first piece: (start, number of pieces - 1, ...).
    members = np.minimum(np.arange(n)[:, None] + np.arange(n if whole else MAX_PIECES), n - 1)
    stops = np.arange(n)[:, None] + np.arange(members.shape[1]) + 1
    bounds, totals = np.minimum.accumulate(extents[members], axis=1), sums[members].cumsum(axis=1)
    gaps = np.zeros(members.shape)
    gaps[:, 1:] = np.maximum.accumulate(
        extents[members[:, 1:], 2] + bounds[:, :-1, 5], axis=1
    ).clip(0)
    earlier = np.array(
        [np.flatnonzero(components[:i] == c).max(initial=-1) for i, c in enumerate(components)]
    )
    parts = (earlier[members] < np.arange(n)[:, None]).cumsum(axis=1)
    through = np.triu(contacts + contacts.T).cumsum(axis=0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    cuts = np.concatenate([[0], through.diagonal(1), [0]]) / pen

    height, width = (
        (-bounds[..., 3] - bounds[..., 0]) / HEIGHT,
        (-bounds[..., 5] - bounds[..., 2]) / HEIGHT,
    )
    n_pieces, is_all = stops - members[:, :1], (members[:, :1] == 0) & (stops == n)
    may_be_digit = (
        (height >= MIN_DIGIT_HEIGHT) & (width <= MAX_DIGIT_WIDTH) & (gaps <= MAX_INNER_GAP * HEIGHT)
    )
    is_free = np.minimum(cuts[members[:, :1]], cuts[stops.clip(max=n)]) == 0
    may_be_mark = (n_pieces <= MAX_MARK_PIECES) & (parts == 1) & is_free & (height < 0.5)
    is_possible = (
        is_all if whole else (may_be_digit | may_be_mark | (is_all & (width < 3))) & (stops <= n)
    )
    starts, sizes = np.nonzero(is_possible)
    chosen = np.concatenate([np.arange(n), starts]), np.concatenate([np.zeros(n, int), sizes])
    runs, bounds, totals = (
        np.stack([chosen[0], stops[chosen]], axis=1),
        bounds[chosen],
        totals[chosen],
    )

    means = totals.T / totals[:, MASS]
    xx, xy, yy = (
        means[XX] - means[X] ** 2,
        means[XY] - means[X] * means[Y],
        means[YY] - means[Y] ** 2,
    )
    narrowest = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    shapes = Shapes(
        top=(bounds[:, 0] - strip.middle) / HEIGHT,
        bottom=(-bounds[:, 3] - strip.middle) / HEIGHT,
        left=bounds[:, 2] / HEIGHT,
        right=-bounds[:, 5] / HEIGHT,
        length=totals[:, MASS] / (pen * HEIGHT),
        strength=means[STRENGTH],
        slant=-xy / (yy + 1) - slant,
        spread=np.sqrt(narrowest.clip(0)) / pen,
        cut=cuts[runs].sum(axis=1),
        gap=gaps[chosen] / HEIGHT,
        parts=parts[chosen],
        border=totals[:, BORDER] / pen**2,
    )
    # The soft edges of the strokes lie just outside the pieces.
    windows = np.concatenate([bounds[:, :2] - 1, 1 - bounds[:, 3:5]], axis=1).astype(np.int64)
    windows = windows.clip(0, np.tile(pieces.shape, 2))
    pieces = np.where(pieces < 0, dilated(pieces, 3), pieces)
    return Candidates(n, runs, shapes, _in_picture(strip, bounds), strip, pieces, windows)


def _slant(mask: np.ndarray, middle: float) -> float:
    """The shear that makes the columns sharpest."""
    rows, columns = np.nonzero(mask[::2])
    upright = (columns + SLANTS[:, None] * (2 * rows - middle)).astype(int)
    upright -= upright.min()
    width = upright.max() + 1
    counts = np.bincount(
        (upright + width * np.arange(len(SLANTS))[:, None]).ravel(), minlength=width * len(SLANTS)
    )
    sharpness = np.square(counts).reshape(len(SLANTS), -1).sum(axis=1)
    return float(SLANTS[(sharpness * (1 - 0.08 * np.abs(SLANTS - 0.1))).argmax()])


def _cut_up(
    strip: Strip, mask: np.ndarray, pen: float, slant: float, cut: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's piece, numbered from the left, and each piece's component."""
    labels = ndimage.label(mask, EIGHT_CONNECTED)[0]
    shifts = np.rint(slant * (np.arange(len(mask)) - strip.middle)).astype(int)
    pieces, components = np.full(mask.shape, -1, np.int32), []
    places: list[float] = []
    smallest = min(DUST * HEIGHT**2, np.bincount(labels[mask]).max())
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        rows, columns = np.nonzero(labels[window] == label)
        if len(rows) < smallest:
            continue
        y, x = rows + window[0].start, columns + window[1].start
        upright = x + shifts[y]
        own: np.ndarray = np.zeros(len(rows), np.int32)
        left, right = upright.min(), upright.max()
        if cut and right - left >= CUT_WIDTH * HEIGHT:
            ink = np.zeros((rows[-1] + 1, right - left + 1), np.float32)
            ink[rows, upright - left] = strip.even[y, x] * strip.ink[y, x].clip(0.3, 1.2)
            own = np.unique(seams.cut(ink, pen, HEIGHT)[rows, upright - left], return_inverse=True)[
                1
            ]
        pieces[y, x] = own + len(places)
        centres = np.bincount(own, upright) / np.bincount(own)
        if rows[-1] < 0.3 * HEIGHT and y[-1] < strip.middle - 0.1 * HEIGHT:  # the bar of a 5
            centres = left + (centres - left) * 0.3
        places += np.maximum.accumulate(centres).tolist()
        components += [label] * len(centres)
    order = np.argsort(places, kind="stable")
    return np.append(order.argsort(), -1).astype(np.int32)[pieces], np.array(components)[order]


def _in_picture(strip: Strip, bounds: np.ndarray) -> np.ndarray:
    (step_x, _, left), (drift, step_y, top) = strip.transform
    x = np.stack([bounds[:, 1], -bounds[:, 4]])
    y = np.stack([bounds[:, 0], -bounds[:, 3]]) * step_y + top + drift * x.mean(axis=0)
    x = x * step_x + left
    return np.stack([x[0], y[0], x[1], y[1]], axis=1)


@kernel
def _add_up(
    strip: Strip,
    pieces: np.ndarray,
    slant: float,
    shape: tuple[float, float],
    sums: np.ndarray,
    extents: np.ndarray,
    contacts: np.ndarray,
) -> None:
    to_x, to_y = strip.transform[0], strip.transform[1]
    for y in range(pieces.shape[0]):
        for x in range(pieces.shape[1]):
            n = pieces[y, x]
            if n < 0:
                continue
            mass, upright = np.float64(strip.even[y, x]), x + slant * (y - strip.middle)
            real_x, real_y = (
                to_x[0] * (x + 0.5) + to_x[2],
                to_y[0] * x + to_y[1] * (y + 0.5) + to_y[2],
            )
            inset = min(real_x, real_y, shape[1] - real_x, shape[0] - real_y)
            is_at_border = 1.0 if inset < max(1.0, 2 * to_x[0]) else 0.0
            terms = (
                1.0,
                np.float64(strip.ink[y, x]),
                1.0 * x,
                1.0 * y,
                1.0 * x * x,
                1.0 * x * y,
                1.0 * y * y,
                is_at_border,
            )
            for i, term in enumerate(terms):
                sums[n, i] += mass * term
            for i, value in enumerate((1.0 * y, 1.0 * x, upright)):
                extents[n, i] = min(extents[n, i], value)
                extents[n, 3 + i] = min(extents[n, 3 + i], -value - 1)
            for other in (pieces[y, x - 1] if x else n, pieces[y - 1, x] if y else n):
                if other >= 0 and other != n:
                    contacts[n, other] += mass * min(strip.ink[y, x], 1.2)
