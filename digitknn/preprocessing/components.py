"""Connected components of ink, by hysteresis thresholding."""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.errors import InputError

LOW, HIGH = 0.33, 0.55  # of a typical stroke: ink is over the first, and somewhere over the second
MAX_COMPONENTS = 30_000
DUST = 12  # pixels; on a page with too many components, smaller ones are left out
TYPICAL = 0.6  # the quantile of heights; above the median, since parts of digits are shorter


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

    def only(self, which: np.ndarray) -> "Components":
        return Components(self.image, *(column[which] for column in self[1:]))

    def window(self, which: np.ndarray | list[int]) -> tuple[slice, slice]:
        """The box around some components."""
        rows = slice(int(self.top[which].min()), int(self.bottom[which].max()))
        return rows, slice(int(self.left[which].min()), int(self.right[which].max()))

    def mask(self, which: np.ndarray | list[int], window: tuple[slice, slice]) -> np.ndarray:
        """The pixels of some components, within a window."""
        is_chosen = np.zeros(self.labels.max(initial=0) + 2, bool)
        is_chosen[self.labels[which]] = True
        return is_chosen.take(self.image[window], mode="clip")

    def pen(self, which: np.ndarray | list[int]) -> float:
        """The width of some components' strokes."""
        return stroke_width(self.mask(which, self.window(which)))

    def touches_border(self) -> np.ndarray:
        height, width = self.image.shape
        at_start = (self.top == 0) | (self.left == 0)
        return np.asarray(at_start | (self.bottom == height) | (self.right == width))


def find_components(ink: np.ndarray, low: float = LOW, high: float = HIGH) -> Components:
    """Each is ink over `low` that somewhere reaches `high`."""
    count, image, stats, _ = cv2.connectedComponentsWithStats((ink > low).view(np.uint8))
    strong = np.bincount(image[ink > max(low, high)].astype(int), minlength=count)
    labels = np.flatnonzero(strong)
    if len(labels) > MAX_COMPONENTS:
        labels = np.flatnonzero(strong >= DUST)
    if len(labels) > MAX_COMPONENTS:
        raise InputError(f"the picture has over {MAX_COMPONENTS:,} marks: crop it to the digits")
    left, top, width, height, area = stats[labels].astype(np.int64).T
    return Components(image, labels, top, left, top + height, left + width, area)


def typical_height(heights: np.ndarray, areas: np.ndarray) -> float:
    """A quantile, weighed by size so that a crowd of specks does not set it."""
    if len(heights) == 0:
        return 0
    order = heights.argsort()
    weights = (heights * np.sqrt(areas))[order].cumsum()
    return float(heights[order[weights.searchsorted(TYPICAL * weights[-1])]])


def stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    inner = np.count_nonzero(mask[1:] & mask[:-1]) + np.count_nonzero(mask[:, 1:] & mask[:, :-1])
    area = np.count_nonzero(mask)
    return 2 * area / max(1, (4 * area - 2 * inner) * np.pi / 4)
