"""A table as if seen square on."""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.reading.tables.darkness import darkness_of, paper_of
from digitknn.reading.tables.erasing import erase_level_rules
from digitknn.reading.tables.grid import Table

# As shares of the usual cell's shorter side.
MARGIN = 0.4  # holds the part of a digit that crosses the frame
WIDEST_STROKE = 0.5  # also of a blot; a shaded cell is wider, and so counts as paper
REACH = 0.3  # how far a bent, thick or double rule lies from the line between its corners
WIDEST_PIXELS = 80  # a stroke in a huge cell is no wider, and a closing's work grows with it


class Straightened(NamedTuple):
    grey: np.ndarray  # uint8
    cells: np.ndarray  # int32: the owner of each pixel's place, and -1 outside the table
    rules: np.ndarray  # bool: the pixels that the rules cover
    ink: np.ndarray  # float32, without the rules: 0 is the paper, and 1 is black
    ys: np.ndarray  # (rows + 1,): where the level rules are in these pictures
    xs: np.ndarray  # (columns + 1,): the upright ones
    table: Table

    def source_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (n, 4: left, top, right, bottom) -> the boxes around them in the source.

        Right and bottom are exclusive. A box in the margin may reach outside the source.
        """
        left, top, right, bottom = np.reshape(boxes, (-1, 4)).T
        x, y = np.r_[left, right - 1, left, right - 1], np.r_[top, top, bottom - 1, bottom - 1]
        down, along = _weights(y, self.ys), _weights(x, self.xs)
        points = np.einsum("nr,rcd,nc->nd", down, self.table.corners, along, optimize=True)
        points = points.reshape(4, -1, 2).round().astype(int)
        return np.hstack([points.min(axis=0), points.max(axis=0) + 1])


def straighten(grey: np.ndarray, table: Table) -> Straightened:
    """Warps each cell to a rectangle, by bilinear interpolation between its corners."""
    heights, widths = table.sizes()
    side = min(np.median(heights), np.median(widths))
    margin, reach = round(MARGIN * side), round(REACH * side)
    ys, xs = (margin + np.r_[0, sizes.cumsum()].round().astype(int) for sizes in (heights, widths))
    down, along = (_weights(np.arange(rules[-1] + margin + 1), rules) for rules in (ys, xs))
    x, y = (down @ plane @ along.T for plane in table.corners.astype(np.float32).transpose(2, 0, 1))
    straight = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    places = np.pad(table.owners.astype(np.int32), 1, constant_values=-1)
    cells = places.repeat(np.diff(np.r_[0, xs, len(along)]), axis=1)
    cells = cells.repeat(np.diff(np.r_[0, ys, len(down)]), axis=0)

    paper = paper_of(cv2.blur(straight, (3, 3)), min(round(WIDEST_STROKE * side), WIDEST_PIXELS))
    ink, grains = darkness_of(straight, paper)
    grain = float(np.median(grains[::7, ::7]))
    ink, level = erase_level_rules(ink, ys, xs, places, reach, grain)
    ink, upright = erase_level_rules(cv2.transpose(ink), xs, ys, places.T, reach, grain)
    rules = (level | cv2.transpose(upright)).view(bool)
    return Straightened(straight, cells, rules, cv2.transpose(ink) / np.float32(255), ys, xs, table)


def _weights(positions: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """(positions, rules): linear interpolation between the rules, which goes on past the last."""
    before = (np.searchsorted(rules, positions) - 1).clip(0, len(rules) - 2)
    part = (positions - rules[before]) / np.diff(rules)[before].clip(1)
    weights = np.zeros((len(positions), len(rules)), np.float32)
    weights[np.arange(len(positions)), before] = 1 - part
    weights[np.arange(len(positions)), before + 1] = part
    return weights
