"""Level and upright rules -> corners, walls and cells.

A wall is the stretch of a rule between two neighbouring corners.
"""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.reading.tables.rules import Rules

NARROWEST = 9  # pixels; no digit fits between rules that are closer, so they are a double rule
DOUBLE = 0.25  # of the usual cell's shorter side; the same, for a table seen from near by
USUAL_GAP = 0.75  # the quantile of the gaps between rules; lower ones may be double rules
OVERHANG = 0.6  # of that side; rules that run on further have cells between them, but no frame
# Shares of a rule's usual darkness.
PALEST_RULE = 0.2  # beside the other rules; lines that show through the page are paler
PALE = 0.2  # a wall may fade so far, as it does between shaded cells
EVEN = 0.6  # a whole wall stays darker, unlike a dotted line or a line of print
CORNER = 2  # pixels at each end of a wall, whose ink is the crossing rule's
# Shares of a wall's length that have ink.
WHOLE = 0.9  # a 1 in its cell is shorter
PRESENT = 0.7  # writing across a merged cell covers less
BROKEN = 0.35  # enough, if the ink reaches both corners
END = 0.2  # of a wall's length: the stretch at a corner
# A rule has this share of its walls whole, or so many in a row. Tall 1s in line have fewer.
WHOLE_WALLS = 0.4
WHOLE_IN_A_ROW = 3


class Table(NamedTuple):
    corners: np.ndarray  # (rows + 1, columns + 1, 2): x and y
    owners: np.ndarray  # (rows, columns): the flat index of the first place of each place's cell

    @property
    def shape(self) -> tuple[int, int]:
        return self.owners.shape[0], self.owners.shape[1]

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean height of each row, and the mean width of each column, in pixels."""
        down, along = (np.linalg.norm(np.diff(self.corners, axis=a), axis=2) for a in (0, 1))
        return down.mean(axis=1), along.mean(axis=0)


class Grid(NamedTuple):
    table: Table
    framed: np.ndarray  # (4,) bool: whether the top, bottom, left and right side have a rule


class Walls(NamedTuple):
    """Each is (curves, walls along a curve)."""

    inked: np.ndarray  # the share of its length
    present: np.ndarray
    whole: np.ndarray


def grid_of(level: Rules, upright: Rules, darkness: np.ndarray) -> Grid | None:
    """Drops what is no rule of the table, and measures the walls again, until all rules hold."""
    while len(level.curves) and len(upright.curves) and len(level.curves) + len(upright.curves) > 2:
        side = _usual_side(level, upright)
        ys, real_ys = _with_open_sides(level, upright, side, darkness.T)
        xs, real_xs = _with_open_sides(upright, level, side, darkness)
        if min(len(ys), len(xs)) < 3:
            break
        corners = _crossings(ys, xs)
        floors = _walls(ys, corners[..., 0], darkness)
        sides = _walls(xs, corners[..., 1].T, darkness.T)
        owners = _owners(floors.present, sides.present.T)
        # The first test that a rule fails ends the round, since it misleads the later ones.
        for keep_y, keep_x in (
            (_are_rules(floors), _are_rules(sides)),
            (_not_doubles(ys, floors, side), _not_doubles(xs, sides, side)),
            (_part_cells(owners), _part_cells(owners.T)),
            (_are_reached(sides, real_xs), _are_reached(floors, real_ys)),
        ):
            if not (keep_y[real_ys].all() and keep_x[real_xs].all()):
                level, upright = level.only(keep_y[real_ys]), upright.only(keep_x[real_xs])
                break
        else:
            return Grid(Table(corners, owners), np.r_[real_ys[[0, -1]], real_xs[[0, -1]]])
    return None


def _gaps(curves: np.ndarray) -> np.ndarray:
    return np.diff(curves.mean(axis=1))


def _usual_side(level: Rules, upright: Rules) -> float:
    """The shorter side of the usual cell."""
    sides = [
        np.quantile(gaps, USUAL_GAP)
        for gaps in map(_gaps, (level.curves, upright.curves))
        if len(gaps)
    ]
    # A lone rule has no gaps, but those that cross it are at least two cells long.
    return float(min(*sides, np.diff(level.ends).max() / 2, np.diff(upright.ends).max() / 2))


def _not_doubles(ys: np.ndarray, walls: Walls, side: float) -> np.ndarray:
    """Of two curves that lie too close, the one with more ink is the rule."""
    close = _gaps(ys) <= max(NARROWEST, DOUBLE * side)
    lower_is_better = np.diff(walls.inked.mean(axis=1)) > 0
    return ~(np.r_[close & lower_is_better, False] | np.r_[False, close & ~lower_is_better])


def _with_open_sides(
    rules: Rules, crossing: Rules, side: float, darkness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The curves, with one added at each side that has no frame; and which of them are rules.

    `darkness` is turned so that the crossing rules are level in it.
    """
    every_x = np.arange(rules.curves.shape[1], dtype=float)
    lengths = np.diff(crossing.ends)[:, 0]
    crossing = crossing.only(lengths >= lengths.max() / 2)  # the short ones may be writing
    added = []
    for end in 0, -1:
        y = crossing.ends[:, end]
        x = crossing.curves[np.arange(len(y)), y.astype(int)]
        outermost = np.interp(x, every_x, rules.curves[end])
        overhangs = np.column_stack((y, outermost) if end == 0 else (outermost, y))
        run_on = np.diff(overhangs)[:, 0] > max(OVERHANG * side, NARROWEST)
        if run_on.any():  # a title's strokes may be in line with a rule, but leave a gap
            run_on &= _walls(crossing.curves, overhangs, darkness).present[:, 0]
        if run_on.mean() >= 0.5:
            level = np.full_like(every_x, np.median(rules.bend.level(x, y)[run_on]))
            added.append([rules.bend.curve(every_x, level)])
        else:
            added.append([])
    real = [False] * len(added[0]) + [True] * len(rules.curves) + [False] * len(added[1])
    return np.array([*added[0], *rules.curves, *added[1]]), np.array(real)


def _crossings(ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Where each level curve meets each upright one, by fixed-point iteration."""
    rows, columns = np.indices((len(ys), len(xs)))
    x = xs.mean(axis=1)[columns]
    for _ in range(4):
        y = ys[rows, x.round().astype(int).clip(0, ys.shape[1] - 1)]
        x = xs[columns, y.round().astype(int).clip(0, xs.shape[1] - 1)]
    return np.stack([x, y], axis=2)


def _walls(ys: np.ndarray, corners: np.ndarray, darkness: np.ndarray) -> Walls:
    """How much ink lies within a pixel of each curve. `corners` holds their x."""
    height, width = darkness.shape
    rows = (ys.round().astype(int) + np.array([-1, 0, 1])[:, None, None]).clip(0, height - 1)
    along = darkness[rows, np.arange(width)].max(axis=0)
    # Each rule is judged by its own darkness: the median where it has any.
    middle = width - 1 - np.count_nonzero(along, axis=1)[:, None] // 2
    usual = np.take_along_axis(np.sort(along, axis=1), middle, axis=1)
    usual = np.maximum(usual, PALEST_RULE * np.median(usual))

    inked, at_both_corners = _coverage(along > PALE * usual, corners)
    present = (inked > PRESENT) | (at_both_corners & (inked > BROKEN))
    inked, at_both_corners = _coverage(along > EVEN * usual, corners)
    return Walls(inked, present, (inked > WHOLE) | (at_both_corners & (inked > PRESENT)))


def _coverage(inked: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each wall, the share of it that is inked, and whether it is inked at both corners."""
    running_total = np.pad(inked.cumsum(axis=1), ((0, 0), (1, 0)))
    starts, lengths = corners[:, :-1] + CORNER, np.diff(corners) - 2 * CORNER

    def share(start: float, stop: float) -> np.ndarray:
        first, last = (
            (starts + part * lengths).round().astype(int).clip(0, inked.shape[1])
            for part in (start, stop)
        )
        before, after = (np.take_along_axis(running_total, x, axis=1) for x in (first, last))
        return (after - before) / np.maximum(last - first, 1)

    return share(0, 1), np.minimum(share(0, END), share(1 - END, 1)) > PRESENT


def _are_rules(walls: Walls) -> np.ndarray:
    whole = walls.whole
    running_total = np.pad(whole.cumsum(axis=1), ((0, 0), (1, 0)))
    in_a_row = running_total[:, WHOLE_IN_A_ROW:] - running_total[:, :-WHOLE_IN_A_ROW]
    enough = whole.sum(axis=1) >= max(1, WHOLE_WALLS * whole.shape[1])
    return enough | (in_a_row == WHOLE_IN_A_ROW).any(axis=1)


def _owners(level_walls: np.ndarray, upright_walls: np.ndarray) -> np.ndarray:
    """Places with no wall between them are one cell: connected components of a floor plan."""
    rows, columns = len(upright_walls), level_walls.shape[1]
    floor = np.zeros((2 * rows - 1, 2 * columns - 1), np.uint8)
    floor[::2, ::2] = 1
    floor[1::2, ::2] = ~level_walls[1:-1]
    floor[::2, 1::2] = ~upright_walls[:, 1:-1]
    cells = cv2.connectedComponents(floor, connectivity=4)[1][::2, ::2]
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    return first[cell].reshape(rows, columns)


def _part_cells(owners: np.ndarray) -> np.ndarray:
    """For each level curve. A line to write on ends within its cell, so it parts none."""
    return np.r_[True, (owners[1:] != owners[:-1]).any(axis=1), True]


def _are_reached(crossing: Walls, real: np.ndarray) -> np.ndarray:
    """The crossing rules reach a frame, but not the line under a title."""
    present, whole = crossing.present[real], crossing.whole[real]
    by_frame = whole[0] | whole[-1] | (present[0] & present[-1])  # all that a merged row has
    reached = by_frame | (present.mean(axis=0) >= 0.5)
    return np.r_[reached[0], np.ones(len(reached) - 1, bool), reached[-1]]
