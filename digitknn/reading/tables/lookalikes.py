"""Tells a table from other things with a grid: squared paper, a register's lines, writing."""

import cv2
import numpy as np

from digitknn.reading.tables.grid import Grid, Table

SMALLEST = 48  # pixels on a table's shorter side: two rows of digits that can still be read
SMALLEST_CELL = 12  # pixels on the usual cell's shorter side
MOST_INK = 0.4  # of the cells' insides; bold numbers cover 0.3, and a texture more
MOST_MERGED = 0.5  # of the places; more are where a sheet's lines meet the grain of a desk
PENCIL = 30  # darkness; writing reaches it, unlike grain and bits of a pale line
INSET = 0.15  # of a cell's side; its inside begins there, clear of a thick or bent rule
WRITTEN = 0.02  # of a cell's inside: a thin 1
FEW_PLACES = 12  # lines that meet by chance make no more
FEWEST_WRITTEN = 3  # cells of such a grid, if it has no frame; a digit has only two neighbours
FEWEST_CELLS = 0.7  # of its places; chance leaves more walls out
BEYOND = 8  # pixels past the ends of the rules, where the paper must go on
DESK = 0.75  # of the paper's brightness; no shadow falls off so much within twice `BEYOND`
UNEVEN = 0.15  # of squared paper's pitch: how much its squares differ in a photo
MOST_SQUARES = 81  # a sudoku's; nobody rules more by hand, with lines that overshoot the frame
FILLED_IN = 0.4  # of the squares hold writing clear of the lines: squared paper used as a table
DARKER = 1.4  # times a rule's darkness, which varies less than that along it
TALLEST_WRITING = 1.6  # rows; a digit may cross a rule, but taller writing ignores the rules


def is_table(grid: Grid, ink: np.ndarray, darkness: np.ndarray, paper: np.ndarray) -> bool:
    table, framed = grid
    heights, widths = table.sizes()
    if (
        min(heights.sum(), widths.sum()) < SMALLEST
        or min(np.median(heights), np.median(widths)) < SMALLEST_CELL
        or len(np.unique(table.owners)) <= (1 - MOST_MERGED) * table.owners.size
        or _inked_shares(table, ink).mean() > MOST_INK
    ):
        return False

    written = _inked_shares(table, _clear_of_rules(table, ink) & (darkness > PENCIL)) > WRITTEN
    if written.size <= FEW_PLACES and not _is_small_table(grid, written):
        return False
    if not written.any() and np.median(rule_darkness(table, darkness)) < PENCIL:
        return False  # a scrap of squared paper, whose other lines are too pale to be seen
    # Lines that run on to the paper's edge, or past all writing, may be the paper's own.
    used = np.array([outer.any() for outer in (*written[[0, -1]], *written.T[[0, -1]])])
    off = _sides_off_the_paper(table, paper)
    runs_on = ~framed & (~used | off)
    if len(heights) - runs_on[:2].sum() < 2 or len(widths) - runs_on[2:].sum() < 2:
        return False
    overshot = _overshot_sides(table, ink)
    if written.size > MOST_SQUARES:
        endless = (~framed | overshot | off).any() or not _at(paper, table.corners).all()
    else:  # the frame may be drawn by hand, or the picture cropped to it
        endless = not framed.all() or (overshot.any() and np.sum(overshot | off) > 2)
    if endless and written.mean() < FILLED_IN and _are_squares(heights, widths):
        return False
    return bool(_writing_height(table, darkness) < TALLEST_WRITING * np.median(heights))


def _is_small_table(grid: Grid, written: np.ndarray) -> bool:
    """A few lines meet by chance in a 4, a word or a book's gutter, so more is asked of them."""
    table, framed = grid
    roomy = np.concatenate(table.sizes()).min() >= SMALLEST_CELL
    walled = len(np.unique(table.owners)) > FEWEST_CELLS * written.size
    return bool(roomy and (framed.all() or (walled and written.sum() >= FEWEST_WRITTEN)))


def rule_darkness(table: Table, darkness: np.ndarray) -> np.ndarray:
    """Of each rule, level or upright: the median over the middles of its walls."""
    medians = []
    for corners in table.corners, table.corners.swapaxes(0, 1):
        middles = (corners[:, 1:] + corners[:, :-1]) / 2
        medians.append(np.median(_darkest_near(darkness, middles), axis=1))
    return np.concatenate(medians)


def _at(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels at points (..., 2), and 0 off the picture."""
    x, y = np.moveaxis(points.round().astype(int), -1, 0)
    height, width = picture.shape
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return picture[y.clip(0, height - 1), x.clip(0, width - 1)] * inside


def _darkest_near(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Looks along a short diagonal, which meets a level or upright rule that lies a bit aside."""
    return np.max([_at(picture, points + aside) for aside in range(-2, 3)], axis=0)


def _clear_of_rules(table: Table, ink: np.ndarray) -> np.ndarray:
    """The ink that is connected to none of the table's corners."""
    count, labels = cv2.connectedComponents(ink)
    is_clear = np.arange(count) > 0
    is_clear[_at(labels, table.corners)] = False
    return is_clear.take(np.asarray(labels, np.int32))


def _inked_shares(table: Table, ink: np.ndarray) -> np.ndarray:
    """For each place, the share of ink among 12×12 points that keep away from its walls."""
    along, down = np.reshape(np.meshgrid(*[np.linspace(INSET, 1 - INSET, 12)] * 2), (2, -1, 1))
    corners = table.corners[:, :, None]
    on_rules = corners[:, :-1] + along * np.diff(corners, axis=1)
    return _at(ink, on_rules[:-1] + down * np.diff(on_rules, axis=0)).mean(axis=2)


def _beyond_sides(table: Table, distance: float) -> list[np.ndarray]:
    """For the top, bottom, left and right side: points on its crossing rules, drawn further."""
    rows, columns = table.corners, table.corners.swapaxes(0, 1)
    return [
        side + distance * (side - inner) / np.linalg.norm(side - inner, axis=1)[:, None].clip(1)
        for side, inner in (rows[:2], rows[:-3:-1], columns[:2], columns[:-3:-1])
    ]


def _sides_off_the_paper(table: Table, paper: np.ndarray) -> np.ndarray:
    sides = zip(_beyond_sides(table, -BEYOND), _beyond_sides(table, BEYOND), strict=True)
    return np.array([np.mean(_at(paper, out) <= DESK * _at(paper, on)) > 0.5 for on, out in sides])


def _overshot_sides(table: Table, ink: np.ndarray) -> np.ndarray:
    """For each side, whether most rules go on past the outermost one that they cross."""
    ends = (_darkest_near(ink, points) for points in _beyond_sides(table, BEYOND))
    return np.array([inked.mean() > 0.5 for inked in ends])


def _are_squares(heights: np.ndarray, widths: np.ndarray) -> bool:
    """Whether one pitch fills much of both directions. Print and pen add other lines."""
    sizes = np.r_[heights, widths]
    pitch = _weighted_median(sizes, sizes)
    return all(s[abs(s - pitch) < UNEVEN * pitch].sum() > s.sum() / 3 for s in (heights, widths))


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _writing_height(table: Table, darkness: np.ndarray) -> float:
    """The median height, by area, of what is written in the table in darker ink than any rule."""
    inside = np.zeros_like(darkness)
    cv2.fillConvexPoly(inside, cv2.convexHull(table.corners.reshape(-1, 2).astype(np.int32)), 1)
    writing = inside & (darkness > int(DARKER * rule_darkness(table, darkness).max()))
    stats = cv2.connectedComponentsWithStats(writing)[2][1:]
    heights, areas = stats[:, cv2.CC_STAT_HEIGHT], stats[:, cv2.CC_STAT_AREA]
    return _weighted_median(heights, areas) if len(stats) else 0
