"""Connected components of ink, by hysteresis thresholding."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn.errors import InputError

LOW, HIGH = 0.33, 0.55  # of a typical stroke
MAX_COMPONENTS = 30_000
EIGHT_CONNECTED = np.ones((3, 3), bool)


class Components(NamedTuple):
    """Each array but the first has one entry for each component."""

    image: np.ndarray  # a component's label in each of its pixels
    labels: np.ndarray
    top: np.ndarray
    left: np.ndarray
    bottom: np.ndarray
    right: np.ndarray
    area: np.ndarray

    @property
    def height(self) -> np.ndarray:
        return np.asarray(self.bottom - self.top)

    @property
    def width(self) -> np.ndarray:
        return np.asarray(self.right - self.left)

    def window(self, which: np.ndarray | list[int]) -> tuple[slice, slice]:
        """The box around some components."""
        rows = slice(int(self.top[which].min()), int(self.bottom[which].max()))
        return rows, slice(int(self.left[which].min()), int(self.right[which].max()))

    def mask(self, n: int) -> np.ndarray:
        return np.asarray(self.image[self.window([n])] == self.labels[n])

    def touches_border(self) -> np.ndarray:
        height, width = self.image.shape
        at_start = (self.top == 0) | (self.left == 0)
        return np.asarray(at_start | (self.bottom == height) | (self.right == width))


def find_components(ink: np.ndarray, low: float, high: float) -> Components:
    """Each is ink over `low` that somewhere reaches `high`."""
    image, count = ndimage.label(ink > low, EIGHT_CONNECTED)
    strong = np.bincount(image[ink > high], minlength=count + 1)
    labels = np.flatnonzero(strong)
    if len(labels) > MAX_COMPONENTS:
        labels = np.flatnonzero(strong >= 12)  # the rest is dust
    if len(labels) > MAX_COMPONENTS:
        raise InputError(f"the picture has over {MAX_COMPONENTS:,} marks: crop it to the digits")
    windows = ndimage.find_objects(image)
    boxes = [(y.start, x.start, y.stop, x.stop) for y, x in (windows[n - 1] for n in labels)]
    top, left, bottom, right = np.array(boxes, np.int64).reshape(-1, 4).T
    area = np.bincount(image[image > 0], minlength=count + 1)[labels]
    return Components(image, labels, top, left, bottom, right, area)


def typical_height(heights: np.ndarray, areas: np.ndarray) -> float:
    """A quantile, weighed by size so that a crowd of specks does not set it."""
    if len(heights) == 0:
        return 0
    order = heights.argsort()
    weights = (heights * np.sqrt(areas))[order].cumsum()
    return float(heights[order[weights.searchsorted(0.6 * weights[-1])]])


def stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    inner = np.count_nonzero(mask[1:] & mask[:-1]) + np.count_nonzero(mask[:, 1:] & mask[:, :-1])
    area = np.count_nonzero(mask)
    return 2 * area / max(1, (4 * area - 2 * inner) * np.pi / 4)
