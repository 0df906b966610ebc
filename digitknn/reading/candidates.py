"""A strip's pieces -> every run of them that might be one character, and its measurements."""

from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.rendering import HEIGHT, outline_of, with_mnists_pen
from digitknn.reading.guesses import Layout
from digitknn.reading.pieces import STRONGEST, Pieces, cut_up
from digitknn.reading.strips import Strip

# In heights of a digit.
MIN_DIGIT_HEIGHT, MAX_DIGIT_WIDTH, MAX_INNER_GAP = 0.33, 1.7, 0.3
MAX_MARK_HEIGHT = 0.5
MAX_WHOLE_WIDTH = 3  # all of a line is a candidate too, unless it is wider
MAX_PIECES, MAX_MARK_PIECES = 12, 4


class Shapes(NamedTuple):
    """Measurements of runs of pieces, in heights of a digit. y is 0 at the line's middle."""

    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray  # with the line's slant taken out
    right: np.ndarray
    length: np.ndarray  # of stroke that its ink would make
    strength: np.ndarray  # against the line's typical stroke
    pen: np.ndarray  # against the line's
    slant: np.ndarray  # against the line's
    spread: np.ndarray  # of its ink across its long axis, in pen widths
    cut: np.ndarray  # strokes that were cut to set it free
    gap: np.ndarray  # the widest one inside it
    parts: np.ndarray  # connected components
    border: np.ndarray  # strokes that the picture's border cuts

    @property
    def height(self) -> np.ndarray:
        return np.asarray(self.bottom - self.top)

    @property
    def width(self) -> np.ndarray:
        return np.asarray(self.right - self.left)


class Candidates(NamedTuple):
    """First each piece alone, which may be skipped; then the possible characters."""

    runs: np.ndarray  # (n, 2): start and stop among the pieces
    shapes: Shapes
    boxes: np.ndarray  # (n, 4): left, top, right and bottom in the page's ink
    windows: np.ndarray  # (n, 4): top, left, bottom and right in the strip
    strip: Strip
    pieces: Pieces

    @property
    def n_pieces(self) -> int:
        return len(self.pieces.components)

    def only(self, which: np.ndarray) -> "Candidates":
        return self._replace(
            runs=self.runs[which],
            shapes=Shapes(*(column[which] for column in self.shapes)),
            boxes=self.boxes[which],
            windows=self.windows[which],
        )

    def inks(self, which: np.ndarray) -> list[np.ndarray]:
        """Of some runs, each alone and ready for `scale_and_centre`."""
        pieces, inks = self.pieces.image, []
        # The soft edges of the strokes lie just outside the pieces.
        pieces = np.where(pieces < 0, dilated(pieces, 3), pieces)
        pens = (self.shapes.pen[which] * self.pieces.pen).tolist()
        for (start, stop), (top, left, bottom, right), pen in zip(
            self.runs[which].tolist(), self.windows[which].tolist(), pens, strict=True
        ):
            window = np.s_[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1]
            is_own = (pieces[window] >= start) & (pieces[window] < stop)
            inks.append(with_mnists_pen(self.strip.even[window] * is_own, pen))
        return inks


def find_candidates(strip: Strip, layout: Layout) -> Candidates:
    shape, whole = layout.ink.shape, layout.guess.is_one_digit
    pieces = cut_up(strip, cut=layout.guess.cuts and not whole)
    n, (sums, extents) = len(pieces.components), _add_up(strip, pieces, shape)
    cuts = _cuts(strip, pieces)

    # Each run grows from its first piece. These have the shape (start, number of pieces - 1, ...).
    starts = np.arange(1 if whole else n)[:, None]
    stops = starts + np.arange(n if whole else min(n, MAX_PIECES)) + 1
    members = np.minimum(stops, n) - 1
    bounds, totals = np.minimum.accumulate(extents[members], axis=1), sums[members].cumsum(axis=1)
    gaps = np.zeros(members.shape)
    gaps[:, 1:] = extents[members[:, 1:], 2] + bounds[:, :-1, 5]
    gaps = np.maximum.accumulate(gaps, axis=1) / HEIGHT
    parts = (_earlier_of_same(pieces.components)[members] < starts).cumsum(axis=1)

    height, _, width = np.moveaxis(-bounds[..., 3:] - bounds[..., :3], 2, 0) / HEIGHT
    is_all = (starts == 0) & (stops == n)
    may_be_digit = (
        (height >= MIN_DIGIT_HEIGHT) & (width <= MAX_DIGIT_WIDTH) & (gaps <= MAX_INNER_GAP)
    )
    may_be_mark = (stops - starts <= MAX_MARK_PIECES) & (parts == 1) & (height < MAX_MARK_HEIGHT)
    may_be_mark &= np.minimum(cuts[starts], cuts[members + 1]) == 0
    is_possible = (may_be_digit | may_be_mark | (is_all & (width < MAX_WHOLE_WIDTH))) & (stops <= n)
    chosen = np.nonzero(is_all if whole else is_possible)

    alone = np.stack([np.arange(n), np.arange(n) + 1], axis=1)
    runs = np.concatenate([alone, np.stack([chosen[0], stops[chosen]], axis=1)])
    bounds, totals = (
        np.concatenate([extents, bounds[chosen]]),
        np.concatenate([sums, totals[chosen]]),
    )
    mass, outline, border, strength, x, y, xx, xy, yy = totals.T
    xx, xy, yy = (xx - x * x / mass) / mass, (xy - x * y / mass) / mass, (yy - y * y / mass) / mass
    narrowest = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)  # the covariance's smaller eigenvalue
    shapes = Shapes(
        top=(bounds[:, 0] - strip.middle) / HEIGHT,
        bottom=(-bounds[:, 3] - strip.middle) / HEIGHT,
        left=bounds[:, 2] / HEIGHT,
        right=-bounds[:, 5] / HEIGHT,
        length=mass / (pieces.pen * HEIGHT),
        strength=strength / mass,
        pen=2 * mass / (outline + 1) / pieces.pen,
        slant=-xy / (yy + 1) - pieces.slant,
        spread=np.sqrt(narrowest.clip(0)) / pieces.pen,
        cut=cuts[runs].sum(axis=1),
        gap=np.concatenate([np.zeros(n), gaps[chosen]]),
        parts=np.concatenate([np.ones(n), parts[chosen]]),
        border=border / pieces.pen**2,
    )
    windows = np.concatenate([bounds[:, :2], -bounds[:, 3:5]], axis=1).astype(int)
    return Candidates(runs, shapes, _in_page(strip, windows), windows, strip, pieces)


def _add_up(strip: Strip, pieces: Pieces, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each piece, sums over its ink; and its least y, x and upright x, then the greatest.

    The greatest are negated, so that the minimum joins all six.
    """
    with_edges = np.where(pieces.image < 0, dilated(pieces.image, 3), pieces.image)
    outlines = np.bincount(with_edges.ravel() + 1, outline_of(strip.even).ravel())[1:]
    y, x = np.nonzero(pieces.image >= 0)
    order = pieces.image[y, x].argsort(kind="stable")
    y, x = y[order], x[order]
    firsts = pieces.image[y, x].searchsorted(np.arange(len(pieces.components)))
    page_x, page_y = strip.transform @ [x + 1 / 2, y + 1 / 2, np.ones(len(x))]
    inset = np.minimum(np.minimum(page_x, shape[1] - page_x), np.minimum(page_y, shape[0] - page_y))
    is_at_border = inset < max(1, 2 * strip.transform[0, 0])
    terms = [np.ones(len(x)), is_at_border, strip.ink[y, x], x, y, x * x, x * y, y * y]
    sums = np.add.reduceat(np.array(terms) * strip.even[y, x], firsts, axis=1)
    places = np.array([y, x, x + pieces.slant * (y - strip.middle)])
    extents = np.minimum.reduceat(np.vstack([places, -places - 1]), firsts, axis=1)
    return np.vstack([sums[:1], outlines, sums[1:]]).T, extents.T


def _cuts(strip: Strip, pieces: Pieces) -> np.ndarray:
    """Before each piece and after the last: how many strokes join the two sides there."""
    n = len(pieces.components)
    changes = np.zeros(n + 1)
    for here, before in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1])):
        a, b = pieces.image[here], pieces.image[before]
        touch = np.nonzero((a != b) & (np.minimum(a, b) >= 0))
        ink = strip.even[here][touch] * strip.ink[here][touch].clip(max=STRONGEST)
        changes += np.bincount(np.minimum(a[touch], b[touch]) + 1, ink, n + 1)
        changes -= np.bincount(np.maximum(a[touch], b[touch]) + 1, ink, n + 1)
    return np.asarray(changes.cumsum().round(4) / pieces.pen)


def _earlier_of_same(components: np.ndarray) -> np.ndarray:
    """For each piece, the one before it of the same component, or -1."""
    last, earlier = dict[int, int](), []
    for n, component in enumerate(components.tolist()):
        earlier.append(last.get(component, -1))
        last[component] = n
    return np.array(earlier)


def _in_page(strip: Strip, windows: np.ndarray) -> np.ndarray:
    (step_x, _, left), (drift, step_y, top) = strip.transform
    x = windows[:, 1::2]
    y = windows[:, ::2] * step_y + top + drift * x.mean(axis=1, keepdims=True)
    return np.stack([x * step_x + left, y], axis=2).reshape(-1, 4)
