"""Connected components -> lines of writing. Which ink is a digit is not decided here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.components import Components, typical_height
from digitknn.preprocessing.rules import MIN_HEIGHT
from digitknn.preprocessing.single import is_writing

# In heights of the digits.
MAX_GAP = 1.5  # within a line
BODY = 0.55  # a shorter component says nothing of where its line runs
PART = 0.7  # a shorter one may be a mark, or a part of a digit
TALLEST_DIGIT = 1.15  # a taller component is a slash or a wall, and does not widen its line
ABOVE_OR_BELOW = 0.4  # how far outside of a line a mark may lie
BREAK, BREAK_OF_PART = 0.105, 0.225  # between two halves of a digit, and to a loose stroke
SAME_ROW = 0.76  # how far apart the middles of two lines in one row may be
# Neighbours in a line: the shorter has so much of the taller's height, and so much of it beside it.
ALIKE, BESIDE = 0.45, 0.4
# A component under so much of the largest one's area, or of the line's height, is a scrap.
SCRAP_AREA, SCRAP_HEIGHT = 0.12, 0.25
LONG_CHAIN = 5  # components; so many in a row are writing of their own, and no marks
PIXEL_GAP = 1.5  # a gap of one pixel is a break at any size


class Line(NamedTuple):
    """Writing without a wide gap."""

    members: np.ndarray  # indices of components
    height: float  # of its digits
    left: int
    right: int
    middle: float  # the row of the digits' middles, half way along
    slope: float

    def middle_at(self, x: float) -> float:
        return self.middle + self.slope * (x - (self.left + self.right) / 2)


def find_lines(found: Components) -> list[Line]:
    if len(found.labels) == 0:
        return []
    groups = _groups(_attach_parts(found, _chain(found))) if len(found.labels) > 1 else [[0]]
    lines = (measure_line(found, np.asarray(members)) for members in groups)
    return [line for line in lines if is_writing(found, line.members, line.height)]


def as_one_digit(found: Components, members: np.ndarray) -> Line:
    rows, columns = found.window(members)
    middle = (rows.start + rows.stop) / 2
    return Line(members, rows.stop - rows.start, columns.start, columns.stop, middle, 0)


def into_rows(lines: Sequence[Line]) -> list[list[int]]:
    """The indices of each row's lines, in reading order.

    From the left, each line continues the row whose end is most level with it.
    """
    rows: list[list[int]] = []
    ends = np.empty((len(lines), 3))  # middle, height and right of each row's last line
    for n, line in sorted(enumerate(lines), key=lambda pair: pair[1].left):
        middles, heights, rights = ends[: len(rows)].T
        apart = 2 * np.abs(middles - line.middle_at(line.left)) / (heights + line.height)
        apart[rights > line.left + line.height] = np.inf
        if not rows or apart.min() > SAME_ROW:
            rows.append([])
            apart = np.append(apart, -1)
        rows[apart.argmin()].append(n)
        ends[apart.argmin()] = line.middle_at(line.right), line.height, line.right
    return sorted(rows, key=lambda row: sum(lines[n].middle for n in row) / len(row))


def _groups(owners: np.ndarray) -> list[np.ndarray]:
    order = owners.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)


def _nearby(found: Components, reach: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each component from the left, with the others whose middles are within its reach in y."""
    middles = (found.top + found.bottom) / 2
    order = middles.argsort()
    starts, stops = middles[order].searchsorted([middles - reach, middles + reach + 1])
    for n in (found.left + found.right).argsort(kind="stable"):
        if stops[n] - starts[n] > 1:
            yield n, order[starts[n] : stops[n]]


def _chain(found: Components) -> np.ndarray:
    """Link each component to the next one of its size on its level. Returns each one's chain."""
    heights, centres = found.height, found.left + found.right
    chains, is_linked = np.arange(len(heights)), np.zeros(len(heights), bool)
    for n, near in _nearby(found, heights):
        shorter, taller = (
            np.minimum(heights[near], heights[n]),
            np.maximum(heights[near], heights[n]),
        )
        shared = np.minimum(found.bottom[near], found.bottom[n]) - np.maximum(
            found.top[near], found.top[n]
        )
        gaps = np.maximum(found.left[n] - found.right[near], 0)
        fits = (
            (shorter >= ALIKE * taller) & (shared >= BESIDE * shorter) & (gaps <= MAX_GAP * taller)
        )
        fits &= (centres[near] < centres[n]) & ~is_linked[near]
        if fits.any():
            before = near[np.where(fits, gaps - shared, np.inf).argmin()]
            chains[n], is_linked[before] = chains[before], True
    return chains


def _attach_parts(found: Components, chains: np.ndarray) -> np.ndarray:
    """Give marks, loose strokes and the halves of broken digits to the chain that they lie in."""
    heights, weights, counts = np.empty((3, len(chains)))
    for members in _groups(chains):
        heights[members] = typical_height(found.height[members], found.area[members])
        weights[members], counts[members] = found.area[members].sum(), len(members)
    # A chain may join only a larger one: mostly a higher one, but its ink counts too.
    rank = np.lexsort((chains, heights**4 * weights)).argsort()
    is_text = (counts >= LONG_CHAIN) & (heights >= 2 * MIN_HEIGHT)
    hosts, nearest = np.arange(len(chains)), np.full(len(chains), np.inf)
    middles = (found.top + found.bottom) / 2
    for n, near in _nearby(found, found.height + heights / 2):
        if found.height[n] < BODY * heights[n]:
            continue
        beside = np.maximum(found.left[near] - found.right[n], found.left[n] - found.right[near])
        over = np.maximum(found.top[near] - found.bottom[n], found.top[n] - found.bottom[near])
        outside = (
            np.abs(middles[near] - middles[n])
            - min(found.height[n], TALLEST_DIGIT * heights[n]) / 2
        )
        is_alike = heights[near] >= PART * heights[n]
        reach = np.where(is_alike, 0, ABOVE_OR_BELOW * heights[n])
        belongs = (
            (is_alike | ~is_text[near]) & (outside <= reach) & (beside <= MAX_GAP * heights[n])
        )
        if counts[n] <= 2:
            whole = found.height[near] + found.height[n] + over
            belongs |= (counts[near] <= 2) & (
                np.maximum(beside, over)
                <= np.maximum(PIXEL_GAP, whole * np.where(is_alike, BREAK, BREAK_OF_PART))
            )
        gaps = np.maximum(beside, 0) + 2 * np.maximum(over, 0)
        is_better = (
            belongs & (rank[near] < rank[n]) & (chains[near] != chains[n]) & (gaps < nearest[near])
        )
        hosts[near[is_better]], nearest[near[is_better]] = n, gaps[is_better]
    # A chain of the same size goes as a whole, to the host that is nearest to any of it.
    for members in _groups(chains):
        host = hosts[members[nearest[members].argmin()]]
        if heights[members[0]] >= PART * heights[host] and chains[host] != chains[members[0]]:
            hosts[members] = host
    while not np.array_equal(hosts, hosts[hosts]):
        hosts = hosts[hosts]
    return np.asarray(chains[hosts])


def measure_line(found: Components, members: np.ndarray) -> Line:
    _, columns = found.window(members)
    heights, areas = found.height[members], found.area[members]
    # A cell's wall or a slash must not set the height.
    height = typical_height(heights, areas * np.minimum(1, 2 * found.width[members] / heights) ** 2)
    large = members[(areas >= SCRAP_AREA * areas.max()) & (heights >= SCRAP_HEIGHT * height)]
    core_rows, core_columns = found.window(large if len(large) else members)
    if core_columns.stop - core_columns.start < core_rows.stop - core_rows.start:  # one digit
        middle = (core_rows.start + core_rows.stop) / 2
        return Line(
            members, core_rows.stop - core_rows.start, columns.start, columns.stop, middle, 0
        )
    bodies = members[heights >= BODY * height]
    weights = found.area[bodies] / found.area[bodies].sum()
    x, y = (found.left + found.right)[bodies] / 2, (found.top + found.bottom)[bodies] / 2
    mean_x, mean_y = weights @ x, weights @ y
    # A short line is taken to be level.
    slope = weights @ ((x - mean_x) * (y - mean_y)) / (weights @ (x - mean_x) ** 2 + height**2)
    middle = mean_y + slope * ((columns.start + columns.stop) / 2 - mean_x)
    return Line(members, height, columns.start, columns.stop, middle, slope)
