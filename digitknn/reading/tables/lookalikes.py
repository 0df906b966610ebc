"""Tells a table from other things with a grid: squared paper, a register's lines, writing."""

import cv2
import numpy as np

from digitknn.reading.tables.grid import Grid, Table

SMALLEST_CELL = 12  # pixels on the usual cell's shorter side; no digit in a smaller one is legible
MOST_INK = 0.4  # of the cells' insides; bold numbers cover 0.3, and a texture more
FEWEST_WRITTEN = 0.25  # of the cells, if there is no frame; the strokes of a 4 enclose no writing
WRITTEN = 0.02  # of a cell's inside: a thin 1
BEYOND = 8  # pixels past the ends of the rules, where the paper must go on
DESK = 0.75  # of the paper's brightness; no shadow falls off so much within twice `BEYOND`
EVEN = 1.35  # the sides of squared paper's cells differ by less than this factor, in a photo too
MOST_SQUARES = 200  # more even squares without a frame are squared paper, wherever they end
DARKER = 1.6  # times the rules' darkness; the rules themselves vary less
TALLEST_WRITING = 1.6  # rows; a digit may cross a rule, but taller writing ignores the rules


def is_table(grid: Grid, ink: np.ndarray, darkness: np.ndarray, paper: np.ndarray) -> bool:
    table = grid.table
    heights, widths = table.sizes()
    if min(np.median(heights), np.median(widths)) < SMALLEST_CELL:
        return False
    # Lines that run off the picture or the sheet may be the paper's own. They close no cells.
    cut = ~grid.framed & _sides_off_the_paper(table, paper)
    if len(heights) - cut[:2].sum() < 2 or len(widths) - cut[2:].sum() < 2:
        return False
    endless = cut.sum() >= 2 or (table.owners.size > MOST_SQUARES and not grid.framed.all())
    if endless and _are_squares(heights, widths):
        return False
    inked = _inked_shares(table, ink)
    if not grid.framed.all() and np.sum(inked > WRITTEN) < max(2, FEWEST_WRITTEN * inked.size):
        return False
    return (
        len(np.unique(table.owners)) > 2
        and inked.mean() < MOST_INK
        and _writing_height(table, darkness) < TALLEST_WRITING * np.median(heights)
    )


def darker_than_rules(table: Table, darkness: np.ndarray) -> np.ndarray:
    """A uint8 mask. The rules are measured where they cross, since no point there misses them."""
    return (darkness > DARKER * np.median(_at(darkness, table.corners[1:-1, 1:-1]))).view(np.uint8)


def _at(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels at points (n, m, 2), and 0 off the picture."""
    x, y = points.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(picture, x, y, cv2.INTER_NEAREST)


def _sides_off_the_paper(table: Table, paper: np.ndarray) -> np.ndarray:
    """Whether the paper ends at the top, bottom, left and right side."""
    rows, columns = table.corners, table.corners.swapaxes(0, 1)
    off = []
    for side, inner in rows[:2], rows[:-3:-1], columns[:2], columns[:-3:-1]:
        outwards = (side - inner) / np.linalg.norm(side - inner, axis=1, keepdims=True).clip(1)
        within, beyond = _at(paper, np.array([side - BEYOND * outwards, side + BEYOND * outwards]))
        off.append(np.mean(beyond <= DESK * within) > 0.5)
    return np.array(off)


def _are_squares(heights: np.ndarray, widths: np.ndarray) -> bool:
    quartiles = np.r_[np.quantile(heights, [0.25, 0.75]), np.quantile(widths, [0.25, 0.75])]
    return quartiles.max() < EVEN * quartiles.min()


def _inked_shares(table: Table, ink: np.ndarray) -> np.ndarray:
    """For each place, the share of ink among 12×12 points that keep clear of its walls."""
    along, down = np.reshape(np.meshgrid(*[np.linspace(0.18, 0.82, 12)] * 2), (2, -1, 1))
    corners = table.corners[:, :, None]
    on_rules = corners[:, :-1] + along * np.diff(corners, axis=1)
    points = on_rules[:-1] + down * np.diff(on_rules, axis=0)
    return _at(ink, points.reshape(table.owners.size, -1, 2)).mean(axis=1)


def _writing_height(table: Table, darkness: np.ndarray) -> float:
    """The median height, by area, of what is written in the table in darker ink than its rules."""
    inside = np.zeros_like(darkness)
    cv2.fillConvexPoly(inside, cv2.convexHull(table.corners.reshape(-1, 2).astype(np.int32)), 1)
    stats = cv2.connectedComponentsWithStats(inside & darker_than_rules(table, darkness))[2][1:]
    heights, areas = stats[:, cv2.CC_STAT_HEIGHT], stats[:, cv2.CC_STAT_AREA]
    return np.quantile(heights, 0.5, weights=areas, method="inverted_cdf") if len(stats) else 0
