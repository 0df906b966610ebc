"""Long strokes -> whole rules, as curves.

All is written for level rules. Upright ones are the level ones of the transposed picture.
"""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.reading.tables.darkness import box

# Lengths are in pixels of the picture that is searched.
SHORTEST = 21  # of a piece of a rule; most strokes of writing bend sooner
GAP = 5  # a break in a rule, or between its dashes, that is simply closed
ASIDE = 4  # how far out of line the pieces of one rule may lie
STEP = 4  # between the points that are taken along a piece
SMOOTHED = 25  # points, which span a few digits
STEEPEST = 0.12  # slope against the other rules; more is writing, such as a leaning 1
LEAST_SHARE = 0.2  # of the longest rule's ink; less is a stroke or an underline
MOST_PIECES = 1500  # only the longest are linked, which bounds the work on a halftone
RIDGE = 1e-3  # keeps at 0 the terms of a bend that a single rule leaves open


class Bend(NamedTuple):
    """How perspective and a bent page move the rules: a polynomial in x and y.

    A point's level is its y without that movement, so all points of a rule have one level.
    """

    weights: np.ndarray
    size: int  # of the picture, which scales x and y to about -1..1

    def terms(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        u, v = 2 * x / self.size - 1, 2 * y / self.size - 1
        return np.stack([u, u * u, u * u * u, u * v, u * u * v, u * v * v], axis=-1)

    def level(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return y - self.terms(x, y) @ self.weights

    def curve(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The y at which each x has the given level, by fixed-point iteration."""
        y = levels
        for _ in range(4):
            y = levels + self.terms(x, y) @ self.weights
        return y


class Rules(NamedTuple):
    curves: np.ndarray  # (rules, width): y at every x, also past a rule's ends; top rule first
    ends: np.ndarray  # (rules, 2): the first and the last x with ink
    bend: Bend

    def only(self, kept: np.ndarray) -> "Rules":
        return Rules(self.curves[kept], self.ends[kept], self.bend)


def level_strokes(ink: np.ndarray) -> np.ndarray:
    """The ink that runs level for `SHORTEST` pixels: a morphological opening."""
    # Thickened, a thin rule still holds a level stretch when it slopes by 10 degrees.
    thick = cv2.dilate(ink, box(1, 3))
    joined = cv2.morphologyEx(thick, cv2.MORPH_CLOSE, box(GAP, 1))
    return cv2.morphologyEx(joined, cv2.MORPH_OPEN, box(SHORTEST, 1), borderValue=0)


def trace(strokes: np.ndarray) -> Rules | None:
    """Whatever may be a rule among level strokes. The grid decides which ones are."""
    pieces = _pieces(strokes)
    if not pieces:
        return None
    bend = _fit_bend(pieces, max(strokes.shape))
    rules = _link([(x, bend.level(x, y)) for x, y in pieces])
    if not rules:
        return None
    longest = max(len(x) for x, _ in rules)
    rules = [(x, levels) for x, levels in rules if len(x) >= LEAST_SHARE * longest]
    rules.sort(key=lambda rule: rule[1].mean())
    every_x = np.arange(strokes.shape[1], dtype=float)
    curves = [bend.curve(every_x, np.interp(every_x, x, _smooth(levels))) for x, levels in rules]
    return Rules(np.array(curves), np.array([x[[0, -1]] for x, _ in rules]), bend)


Points = tuple[np.ndarray, np.ndarray]  # x, ascending, and a y or a level for each


def _smooth(levels: np.ndarray) -> np.ndarray:
    """A running median, which passes over the places where a digit leans on the rule."""
    padded = np.pad(levels, SMOOTHED // 2, "symmetric")
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, SMOOTHED), axis=1)


def _pieces(strokes: np.ndarray) -> list[Points]:
    """The strokes' centre lines, longest first. One ends where writing pulls it aside."""
    columns = np.pad(strokes[:, ::STEP].T > 0, ((0, 0), (1, 1)))
    column, edge = np.nonzero(columns[:, 1:] != columns[:, :-1])
    column, y = column[::2], (edge[::2] + edge[1::2] - 1) / 2  # the middle of each run of ink
    centres = np.zeros((len(strokes), len(columns)), np.uint8)
    centres[y.astype(int), column] = 1
    _, labels = cv2.connectedComponents(cv2.dilate(centres, np.ones((2, 1), np.uint8)))
    piece = labels[y.astype(int), column]
    counts = np.bincount(piece)
    members = np.split(np.argsort(piece, kind="stable"), counts.cumsum()[:-1])
    longest = np.argsort(-counts, kind="stable")[:MOST_PIECES]
    chosen = (members[label] for label in longest if counts[label] * STEP >= SHORTEST)
    return [(column[points] * float(STEP), y[points]) for points in chosen]


def _fit_bend(pieces: list[Points], size: int) -> Bend:
    """The bend that makes the pieces most level, by iteratively reweighted least squares."""
    x, y = np.concatenate(pieces, axis=1)
    counts = np.array([len(x) for x, _ in pieces])

    def piece_means(values: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(values, counts.cumsum() - counts)
        return np.repeat(sums / counts[:, None], counts, axis=0)

    points = np.column_stack([Bend(np.zeros(6), size).terms(x, y), y])
    points -= piece_means(points)  # takes out each piece's own level, which is unknown
    terms, rise = points[:, :-1], points[:, -1]
    trust = np.ones(len(x))
    for _ in range(4):
        weighted = terms.T * trust
        weights = np.linalg.solve(weighted @ terms + RIDGE * np.eye(6), weighted @ rise)
        trust = 1 / (1 + piece_means((rise - terms @ weights)[:, None] ** 2)[:, 0])
    return Bend(weights, size)


def _link(pieces: list[Points]) -> list[Points]:
    """Greedy linking: each piece joins the rule that it is in line with, or starts one."""
    rules: list[Points] = []
    tops, bottoms = np.full((2, len(pieces)), np.nan)  # each rule's range of levels
    for x, levels in pieces:
        if abs(levels[-1] - levels[0]) > STEEPEST * (x[-1] - x[0]) + 1:
            continue
        top, bottom = levels.min(), levels.max()
        for index in np.flatnonzero((tops - ASIDE < bottom) & (top < bottoms + ASIDE)).tolist():
            if np.abs(levels - np.interp(x, *rules[index])).min() < ASIDE:
                x, levels = np.concatenate([rules[index], (x, levels)], axis=1)
                x, first = np.unique(x, return_index=True)  # where both have ink, the longer wins
                rules[index] = x, levels[first]
                break
        else:
            index = len(rules)
            rules.append((x, levels))
        tops[index], bottoms[index] = levels.min(), levels.max()
    return rules
