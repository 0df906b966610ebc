"""A ruled table as a page: it is seen square on, and each cell's ink is a line by itself."""

from dataclasses import dataclass

import cv2
import numpy as np

from digitknn.preprocessing import Box, Page, Picture
from digitknn.preprocessing.cleaning import Ink
from digitknn.preprocessing.components import Components, typical_height
from digitknn.preprocessing.decode import Decoded, decode
from digitknn.preprocessing.ink import ink_level
from digitknn.preprocessing.paper import ink_is_dark, to_grey
from digitknn.preprocessing.rules import MIN_HEIGHT
from digitknn.reading.lines import Line, measure_line
from digitknn.reading.tables import Straightened, Table, find_table, straighten

MIN_SIDE = 100  # pixels; a smaller picture has no room for a table
SHARP_ROW = 30  # pixels; a table with lower rows is looked at again, closer
# Of the height of the table's digits.
SPECK = 0.3  # a cell with nothing larger is empty
LOWEST_LINE = 0.6  # lower ink is judged as marks beside digits of this height


@dataclass(frozen=True, eq=False)
class TablePage(Page):
    """Its ink is that of the straightened table, and so is not level with `picture`."""

    straight: Straightened

    @property
    def shape(self) -> tuple[int, int]:
        return self.straight.table.shape

    @property
    def under_rules(self) -> np.ndarray:
        return self.straight.rules

    def in_picture(self, box: np.ndarray | Box) -> Box:
        in_source = self.straight.source_boxes(np.asarray(box))[0]
        return self.scaled_to_picture(in_source, self.picture.shape)

    def cell_of(self, found: Components, members: np.ndarray) -> tuple[int, int]:
        """The row and column, from 1, of the cell that holds most of some ink."""
        window = found.window(members)
        cells = self.straight.cells[window][found.mask(members, window)]
        row, column = divmod(int(np.bincount(cells + 1)[1:].argmax()), self.shape[1])
        return row + 1, column + 1


def table_page(
    decoded: Decoded, grey: np.ndarray, picture: Picture, page: int | None
) -> TablePage | None:
    """None if the picture has no table. `grey` is `decoded` after `to_grey`."""
    if not (found := _find(grey)):
        return None
    paper, table = found
    row_height = np.median(table.sizes()[0])
    zoom = np.tile(np.divide(decoded.region[2:], paper.shape[::-1]), 2)
    if row_height < SHARP_ROW and zoom.min() > 1:
        corners = table.corners.reshape(-1, 2)
        box = np.concatenate([corners.min(axis=0) - row_height, corners.max(axis=0) + row_height])
        left, top, right, bottom = (box * zoom).clip(0, decoded.region[2:] * 2).astype(int).tolist()
        closer = decode(picture, page, (left, top, right, bottom))
        if found := _find(to_grey(closer.values)):
            decoded, (paper, table) = closer, found
    straight = straighten(paper, table)
    level = ink_level(255 * straight.ink * (straight.cells >= 0))
    ink = 255 * straight.ink / max(level, 1)
    return TablePage(*decoded, Ink(ink, ink, level, [], [], False), False, None, straight)


def _find(grey: np.ndarray) -> tuple[np.ndarray, Table] | None:
    """The picture as dark bytes on light, and its table.

    Dark rules are always tried first, since a dark desk can make the ink seem light.
    """
    if min(grey.shape) < MIN_SIDE:
        return None
    paper = cv2.convertScaleAbs(grey)
    if table := find_table(paper):
        return paper, table
    table = None if ink_is_dark(grey) else find_table(255 - paper)
    return (255 - paper, table) if table else None


def lines_in_cells(page: TablePage, found: Components) -> list[Line]:
    """A component that crosses a rule belongs to the cell that holds most of it."""
    is_ink, n_places = found.image > 0, page.shape[0] * page.shape[1] + 1
    pairs, counts = np.unique(
        found.image[is_ink].astype(np.int64) * n_places + page.straight.cells[is_ink] + 1,
        return_counts=True,
    )
    labels, cells = np.divmod(pairs[counts.argsort(kind="stable")], n_places)
    owners = np.zeros(found.image.max() + 1, int)
    owners[labels] = cells  # the last, which is the largest share, stays
    owners = owners[found.labels] - 1
    inside = owners >= 0
    height = max(typical_height(found.height[inside], found.area[inside]), MIN_HEIGHT)
    is_large = np.maximum(found.height, found.width) >= SPECK * height
    lines = (
        measure_line(found, np.flatnonzero(owners == cell))
        for cell in np.unique(owners[inside & is_large])
    )
    return [line._replace(height=max(line.height, LOWEST_LINE * height)) for line in lines]
