"""What lies around the paper: a scanner's black margin, or the desk under a sheet."""

import cv2
import numpy as np

from digitknn.preprocessing.filters import local_median, median, quantile, resized, thumbnail
from digitknn.preprocessing.ink import TINY
from digitknn.preprocessing.paper import border_level, has_flat_paper

BLACK = 0.4  # of the way from the darkest to the lightest; a margin is darker
SAMPLED_ROWS = 100
# A margin's edge is straight: so many of the rows end within so many pixels of a line, and a
# little more on a long side, where the paper bends.
STRAIGHT_ROWS, GIVE, GIVE_PER_ROW = 0.95, 3, 0.02
WIDEST_PEN = 0.06  # of a drawing's width; a narrower band along its side is a stroke
LEAST_PAPER, MOST_INK = 0.2, 0.35  # of the width beside a margin, and of the pixels there

THUMBNAIL = 72  # pixels a side, in which a sheet is looked for
DESK_CONTRAST = 50  # grey levels between a sheet and what it lies on
EXTREME = 0.1  # the share of a picture that stands for its dark or its light part
RECTANGULAR = 0.86  # of its bounding rectangle that a sheet fills; an ellipse fills 0.79
UNWRITTEN = 0.8  # of a sheet, at least
SMALLEST_SHEET = 0.1  # of the picture; a bold 8 among other digits is smaller
BAR = 0.42  # a rectangle narrower than this, for its length and for the picture, is a bold 1


def without_surroundings(grey: np.ndarray) -> np.ndarray:
    """With paper painted over them. If there are none, it is `grey` itself."""
    if min(grey.shape) <= TINY:
        return grey
    darkest, lightest = grey.min(), grey.max()
    if darkest <= BLACK * lightest:
        for turns in range(4):  # each side in turn is the left one
            view = np.rot90(grey, turns)
            edge = _edge_of_margin(view, darkest + BLACK * (lightest - darkest))
            if edge is not None:
                grey = np.ascontiguousarray(np.rot90(_painted_up_to(view, edge), -turns))
    sheet = _find_sheet(grey)
    return grey if sheet is None else _continued(grey, sheet)


def _edge_of_margin(grey: np.ndarray, black: float) -> np.ndarray | None:
    """For each row, where a dark band along all of the left side ends."""
    (height, width), step = grey.shape, len(grey) // SAMPLED_ROWS + 1
    if (grey[::step, 0] < black).mean() < 1 / 2:
        return None
    rows, is_dark = np.arange(0, height, step), grey[::step] < black
    depths = np.where(is_dark.all(axis=1), width, is_dark.argmin(axis=1))
    inner = (depths > 0) & (depths < width)  # the others may lie in another margin
    if inner.mean() < 1 / 2:
        return None
    edge = np.polyval(np.polyfit(rows[inner], depths[inner], 1), np.arange(height)).clip(0)
    give = GIVE + GIVE_PER_ROW * height
    is_straight = (np.abs(depths - edge[rows]) <= give)[depths < width].mean() > STRAIGHT_ROWS
    is_stroke = median(depths) < WIDEST_PEN * width and has_flat_paper(grey)
    rest = is_dark[inner, int(edge.max() + give) :]
    leaves_paper = rest.shape[1] > LEAST_PAPER * width and rest.mean() < MOST_INK
    return edge if is_straight and leaves_paper and not is_stroke else None


def _painted_up_to(grey: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """The paper is darker beside a margin, so the paint comes from further in."""
    height, width = grey.shape
    start = int(edge.max() + GIVE + GIVE_PER_ROW * height)
    beside = np.median(grey[::4, start : start + width // 8 + 1], axis=1, keepdims=True)
    paper = local_median(beside, 9).repeat(4, axis=0)[:height]
    return np.where(np.arange(width) < edge[:, None] + 2, paper, grey)


def _find_sheet(grey: np.ndarray) -> np.ndarray | None:
    """A thumbnail's mask of a sheet on a desk, or of a board on a wall."""
    small = thumbnail(grey, THUMBNAIL)
    dark, light = quantile(small, EXTREME), quantile(small, 1 - EXTREME)
    if min(small.shape) < TINY or light - dark < DESK_CONTRAST:
        return None
    border = border_level(small)
    is_light = light - border > border - dark
    like_it = ((small > (dark + light) / 2) == is_light).view(np.uint8)
    labels = cv2.connectedComponents(like_it, connectivity=4)[1]
    largest = labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1
    outlines = cv2.findContours(largest.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines[0]:
        return None
    sheet = cv2.fillPoly(np.zeros_like(like_it), outlines[0], [1])
    short, long = np.sort(cv2.minAreaRect(outlines[0][0])[1]) + 1
    is_rectangle = cv2.contourArea(cv2.convexHull(outlines[0][0])) > RECTANGULAR * (short - 1) * (
        long - 1
    )
    is_bar = short < BAR * min(long, *small.shape)
    # A shadow comes in from the border, and the lit part beside it touches three borders.
    touched = sum(side.any() for side in (sheet[0], sheet[-1], sheet[:, 0], sheet[:, -1]))
    if is_bar or sheet.mean() < SMALLEST_SHEET or not is_rectangle or touched > 2 * is_light:
        return None
    if largest.sum() < UNWRITTEN * max(sheet.sum(), RECTANGULAR * short * long):
        return None
    # From afar a block of writing looks like a dark board, but its paper is that around it.
    paper = cv2.resize(grey, small.shape[::-1], interpolation=cv2.INTER_NEAREST)[largest]
    return sheet if abs(median(paper) - border) > DESK_CONTRAST / 2 else None


def _continued(grey: np.ndarray, sheet: np.ndarray) -> np.ndarray:
    """Each place outside the sheet gets the paper of the nearest place on it."""
    inside = cv2.erode(sheet, np.ones((3, 3), np.uint8))
    nearest = cv2.distanceTransformWithLabels(
        1 - inside, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    papers = thumbnail(grey, THUMBNAIL)[inside > 0]
    blank = resized(local_median(papers[nearest.astype(int) - 1][::4, ::4], 5), grey.shape)
    is_kept = cv2.resize(inside, grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    # Beside perfectly smooth surroundings, the sheet's own grain would stand out as ink.
    grain = median(np.abs(np.diff(grey[::8], axis=1))[is_kept[::8, 1:]])
    noise = grain * np.random.default_rng(0).standard_normal(grey.shape, np.float32)
    return np.where(is_kept, grey, blank + noise)
