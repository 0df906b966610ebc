"""Finds a page's largest ruled table."""

from collections.abc import Iterator

import cv2
import numpy as np

from digitknn.preprocessing.components import stroke_width
from digitknn.reading.tables.darkness import FAINTEST, box, darkness_of, paper_of
from digitknn.reading.tables.grid import Grid, Table, grid_of
from digitknn.reading.tables.lookalikes import DARKER, SMALLEST, is_table, rule_darkness
from digitknn.reading.tables.rules import GAP, level_strokes, trace

SEARCHED_PIXELS = 1_500_000  # a larger picture is shrunk; its rules still show
# Lengths are in pixels of the picture that is searched.
THICKEST = 22  # of a rule; what is thicker is a bar, a shadow or the desk
BLUR = 0.7  # evens the grain, so that a pale rule stands out from it
EDGE = 0.45  # of the darkness close by; a blurred stroke ends at about half its own
FAINT = 0.6  # of the grain's darkness; the grain is often darker, but not all along a wall
SHADED = 16  # darkness; within 5 pixels, the light itself changes less
PAPERS_OWN = 0.25  # the quantile of the lines' darkness: so many at least are not drawn over
TRIES = 8  # patches of ink; the desk, the page's edge or a photo may be larger than the table
LENGTH = 35  # of all its rules together, in their own widths; a digit's strokes are mostly shorter
MOST_TURN = 35  # degrees, for each of the two directions
SPREAD = 8  # degrees to either side, by which perspective fans the rules out
FULL_VOTE = 80  # Sobel's answer to a pale rule; bold writing gets no more say than that
ALIGNED = 0.4  # of a patch's edges run in the two directions; of round writing's, 0.2 to 0.3
EACH_WAY = 0.05  # of them run in the rarer direction; of wood grain's or a 1's, fewer


def find_table(grey: np.ndarray) -> Table | None:
    """The largest table of at least 2 rows and 2 columns. `grey` is uint8, with dark ink."""
    shrink = int(np.ceil(np.sqrt(grey.size / SEARCHED_PIXELS)))
    if min(grey.shape) < SMALLEST * max(shrink, 1):
        return None
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (3, 3), BLUR)
    paper = paper_of(small, THICKEST)
    darkness, grain = darkness_of(small, paper)
    ink = _ink(darkness, grain)
    for grid in _grids(ink, darkness, cv2.convertScaleAbs(grain, alpha=FAINT), paper):
        table = grid.table if is_table(grid, ink, darkness, paper) else None
        if table is None or grid.framed.sum() <= 2:
            table = _drawn_over(grid.table, darkness, grain, paper) or table
        if table is not None:
            return Table((table.corners + 0.5) * shrink - 0.5, table.owners)
    return None


def _ink(darkness: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """A uint8 mask of what is darker than `floor`, without the blur around dark strokes."""
    blur = cv2.convertScaleAbs(cv2.dilate(darkness, box(3, 3)), alpha=EDGE)
    return (darkness > cv2.max(floor, blur)).view(np.uint8)


def _grids(
    ink: np.ndarray, darkness: np.ndarray, floor: np.ndarray, paper: np.ndarray
) -> Iterator[Grid]:
    """Largest first. Rules are looked for in `ink`, and their walls in what is above `floor`."""
    for window, patch in _largest_patches(ink):
        axes = (
            _axes(darkness[window], patch)
            if patch.sum() > LENGTH * stroke_width(patch) ** 2
            else None
        )
        if axes is None:
            continue
        traces = _traces(darkness[window], floor[window], paper[window])
        if grid := _grid_along(axes, ink[window] & patch, traces):
            corners = grid.table.corners + np.array([window[1].start, window[0].start])
            yield Grid(Table(corners, grid.table.owners), grid.framed)


def _traces(darkness: np.ndarray, floor: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """What may show a wall where a rule is known to run, as a darkness (hysteresis).

    That is fainter ink, and the edge of a shaded cell, in which a thin rule gets lost.
    """
    step = cv2.divide(cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, box(5, 5)), paper, scale=255)
    return cv2.max(darkness * _ink(darkness, floor), step * (step > SHADED))


def _drawn_over(
    lines: Table, darkness: np.ndarray, grain: np.ndarray, paper: np.ndarray
) -> Table | None:
    """A framed table in darker ink, if the lines are those of ruled or squared paper."""
    levels = rule_darkness(lines, darkness)
    pale = np.quantile(levels[levels >= min(FAINTEST, levels.max())], PAPERS_OWN)
    floor = np.maximum(grain, min(int(DARKER * pale), 255))
    pen = _ink(darkness, floor)
    for grid in _grids(pen, darkness, floor, paper):
        # The paper's lines may just pass the floor in places. A pen passes it by far.
        is_pen = np.median(rule_darkness(grid.table, darkness)) > DARKER**2 * pale
        if is_pen and grid.framed.all() and is_table(grid, pen, darkness, paper):
            return grid.table
    return None


Window = tuple[slice, slice]


def _largest_patches(ink: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Connected components, by the area of their boxes. A table's rules all hang together."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(ink, box(GAP, GAP)))
    large = 1 + np.flatnonzero(stats[1:, 2:4].min(axis=1) >= SMALLEST)
    for label in sorted(large, key=lambda label: -stats[label, 2] * stats[label, 3])[:TRIES]:
        left, top, width, height, _ = stats[label]
        window = np.s_[top : top + height, left : left + width]
        yield window, labels[window] == label


def _axes(darkness: np.ndarray, patch: np.ndarray) -> np.ndarray | None:
    """Unit vectors along the rows and down the columns, as the columns of a matrix.

    They are the two peaks in a histogram of gradient directions. Writing has no such peaks.
    """
    points = np.flatnonzero(patch)[::3]
    dx, dy = (d.ravel()[points].astype(np.float32) for d in cv2.spatialGradient(darkness))
    degrees = np.rint(np.degrees(np.arctan2(dy, dx)) + 45).astype(int) % 180
    votes = np.minimum(np.hypot(dx, dy), FULL_VOTE)
    edges = np.bincount(degrees, votes, 180)  # upright ones at 45, level ones at 135
    near = np.convolve(edges, np.ones(2 * SPREAD + 1), "same")
    smooth = np.convolve(edges, np.bartlett(2 * SPREAD + 1), "same")
    turns = np.arange(-MOST_TURN, MOST_TURN + 1)
    upright, level = (turns[smooth[middle + turns].argmax()] for middle in (45, 135))
    aligned = near[[45 + upright, 135 + level]]
    if aligned.sum() <= ALIGNED * edges.sum() or aligned.min() <= EACH_WAY * edges.sum():
        return None
    upright, level = np.radians([upright, level])
    return np.array([[np.cos(level), -np.sin(upright)], [np.sin(level), np.cos(upright)]])


def _grid_along(axes: np.ndarray, ink: np.ndarray, traces: np.ndarray) -> Grid | None:
    """Turns a patch of ink to the axes, finds its grid, and turns that back."""
    height, width = ink.shape
    outline = np.array([(0, 0), (width, 0), (width, height), (0, height)]) @ np.linalg.inv(axes).T
    origin = axes @ outline.min(axis=0)
    size = np.ptp(outline, axis=0).astype(int).tolist()
    turn, flags = np.column_stack([axes, origin]), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    ink, traces = (cv2.warpAffine(picture, turn, size, flags=flags) for picture in (ink, traces))

    level, upright = level_strokes(ink), level_strokes(cv2.transpose(ink))
    network = _largest_network(level | cv2.transpose(upright))
    level_rules, upright_rules = trace(level & network), trace(upright & cv2.transpose(network))
    if level_rules is None or upright_rules is None:
        return None
    grid = grid_of(level_rules, upright_rules, traces)
    if grid is None:
        return None
    return Grid(Table(grid.table.corners @ axes.T + origin, grid.table.owners), grid.framed)


def _largest_network(strokes: np.ndarray) -> np.ndarray:
    """The most long strokes that hang together, which leaves out the print around a table."""
    _, labels = cv2.connectedComponents(cv2.dilate(strokes, box(GAP, GAP)))
    sizes = np.bincount(np.ravel(labels[::2, ::2]), minlength=2)
    return (labels == 1 + sizes[1:].argmax()).view(np.uint8)
