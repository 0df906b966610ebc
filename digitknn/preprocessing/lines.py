"""Connected components -> lines of writing. Which ink is a digit is not decided here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.components import Components, stroke_width, typical_height
from digitknn.preprocessing.ink import TINY

MIN_HEIGHT = 5  # pixels
# The rest are in heights of the digits.
MAX_GAP = 1.5  # within a line
BODY = 0.55  # a shorter component says nothing of where its line runs
PART = 0.7  # a shorter one may be a mark, or a part of a digit
ABOVE_OR_BELOW = 0.4  # how far outside of a line such a one may lie
BREAK = 0.15  # between the upper and lower half of a broken digit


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
    groups = _groups(_attach_parts(found, _chain(found)))
    return [line for members in groups if _is_writing(found, line := _measure(found, members))]


def into_rows(lines: list[Line]) -> list[list[Line]]:
    """From the left, each line continues the row whose end is most level with it."""
    rows: list[list[Line]] = []
    ends = np.empty((len(lines), 3))  # middle, height and right of each row's last line
    for line in sorted(lines, key=lambda line: line.left):
        middles, heights, rights = ends[: len(rows)].T
        apart = np.abs(middles - line.middle_at(line.left)) / (heights + line.height)
        apart[rights > line.left + line.height] = np.inf
        if not rows or apart.min() > 0.38:
            rows.append([])
            apart = np.append(apart, -1)
        rows[apart.argmin()].append(line)
        ends[apart.argmin()] = line.middle_at(line.right), line.height, line.right
    return sorted(rows, key=lambda row: sum(line.middle for line in row) / len(row))


def lone_digit(found: Components, lines: list[Line]) -> Line:
    """The most prominent component and those close to it, for a picture of one digit."""
    members = np.concatenate([line.members for line in lines])
    height, width = found.image.shape
    off_centre = np.hypot(
        (found.top + found.bottom) / height - 1, (found.left + found.right) / width - 1
    )
    main = members[(found.height * np.sqrt(found.area) / (0.5 + off_centre) ** 2)[members].argmax()]
    beside = np.maximum(found.left - found.right[main], found.left[main] - found.right)
    over = np.maximum(found.top - found.bottom[main], found.top[main] - found.bottom)
    is_small = np.maximum(found.height, found.width) < 0.2 * found.height[main]
    is_doubtful = is_small | (found.touches_border() & ~found.touches_border()[main])
    is_close = np.maximum(beside, over) <= np.where(is_doubtful, 0.05, 0.4) * found.height[main]
    members = members[is_close[members]]
    rows, columns = found.window(members)
    return Line(
        members,
        rows.stop - rows.start,
        columns.start,
        columns.stop,
        (rows.start + rows.stop) / 2,
        0,
    )


def _groups(owners: np.ndarray) -> list[np.ndarray]:
    order = owners.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)


def _nearby(found: Components, reach: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each component from the left, with the others whose middles are within its reach in y."""
    middles = (found.top + found.bottom) / 2
    order = middles.argsort()
    starts, stops = middles[order].searchsorted([middles - reach, middles + reach + 0.1])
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
        fits = (shorter >= 0.45 * taller) & (shared >= 0.4 * shorter) & (gaps <= MAX_GAP * taller)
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
    rank = np.unique(heights * weights**0.25 + chains * 1e-9, return_inverse=True)[1]
    is_text = (counts >= 5) & (heights >= 2 * MIN_HEIGHT)
    hosts, nearest = np.arange(len(chains)), np.full(len(chains), np.inf)
    middles = (found.top + found.bottom) / 2
    for n, near in _nearby(found, found.height + 0.5 * heights):
        if found.height[n] < BODY * heights[n]:
            continue
        beside = np.maximum(found.left[near] - found.right[n], found.left[n] - found.right[near])
        over = np.maximum(found.top[near] - found.bottom[n], found.top[n] - found.bottom[near])
        outside = np.abs(middles[near] - middles[n]) - min(found.height[n], 1.15 * heights[n]) / 2
        is_alike = heights[near] >= PART * heights[n]
        reach = np.where(is_alike, 0, ABOVE_OR_BELOW * heights[n])
        belongs = (
            (is_alike | ~is_text[near]) & (outside <= reach) & (beside <= MAX_GAP * heights[n])
        )
        if counts[n] <= 2:
            whole = found.height[near] + found.height[n] + over
            belongs |= (counts[near] <= 2) & (
                np.maximum(beside, over)
                <= np.maximum(1.5, BREAK * whole * np.where(is_alike, 0.7, 1.5))
            )
        gaps = np.maximum(beside, 0) + 2 * np.maximum(over, 0)
        is_better = belongs & (rank[near] < rank[n]) & (gaps < nearest[near])
        hosts[near[is_better]], nearest[near[is_better]] = n, gaps[is_better]
    # A chain of the same size goes as a whole, to the host that is nearest to any of it.
    for members in _groups(chains):
        host = hosts[members[nearest[members].argmin()]]
        if heights[members[0]] >= PART * heights[host] and chains[host] != chains[members[0]]:
            hosts[members] = host
    while not np.array_equal(hosts, hosts[hosts]):
        hosts = hosts[hosts]
    return np.asarray(chains[hosts])


def _measure(found: Components, members: np.ndarray) -> Line:
    _, columns = found.window(members)
    heights, areas = found.height[members], found.area[members]
    # A cell's wall or a slash must not set the height.
    height = typical_height(heights, areas * np.minimum(1, 2 * found.width[members] / heights) ** 2)
    large = members[(areas >= 0.12 * areas.max()) & (heights >= 0.25 * height)]
    core_rows, core_columns = found.window(large)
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


def _is_writing(found: Components, line: Line) -> bool:
    """It is not just specks, or just flat strokes."""
    if line.height < MIN_HEIGHT:
        return False
    side = min(found.image.shape)
    for n in line.members[np.argsort(-found.height[line.members])[:5]]:
        mask = found.mask(n)
        pen, (height, width) = stroke_width(mask), mask.shape
        is_small = line.height < max(0.1 * side, 14 if side > TINY else 0)
        is_speck = is_small and max(height, width) < 3.7 * pen
        is_flat = width > 4 * line.height and found.area[n] < 1.5 * pen * width
        if not (is_speck or is_flat):
            return True
    return False
