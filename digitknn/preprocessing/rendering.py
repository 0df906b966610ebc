"""Strokes as if written with an even pen that is as wide as MNIST's."""

import functools

import cv2
import numpy as np

from digitknn.preprocessing.components import Components, stroke_width
from digitknn.preprocessing.filters import blurred, dilated, quantile, resized

HEIGHT = 40  # pixels that digits are scaled to: twice MNIST's, so that a pen can grow finely
PEN = 0.105  # of a digit's size; thinner strokes are thickened to it, which MNIST's mostly are
PAPER, FULL_INK = 0.3, 0.85  # of the strongest ink nearby; between them lies a stroke's soft edge
INK = 0.25  # of an even stroke; anything fainter is its soft edge
NEARBY = 7  # pixels a side: a little wider than a stroke
FAINTEST_STROKE = 0.5  # of a typical one; fainter ink is not made up to full strength
CORE = 0.85  # the quantile of a stroke's pixels that gives its strength
HAIRLINE = 1.3  # pixels that a stroke keeps when it is shrunk, or it would fade away
MARGIN = 3  # pixels of the picture around the strokes, for their soft edges
EDGE = 0.3  # of its strongest ink; a digit is cropped to what is stronger


def cut_out(
    ink: np.ndarray, found: Components, members: np.ndarray, zoom: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Some components' ink, scaled by (x, y), with their typical stroke at 1.

    Also returns the transform (2, 3) from (x, y, 1) there to (x, y) in `ink`.
    """
    rows, columns = found.window(members)
    top, left = max(0, rows.start - 1), max(0, columns.start - 1)
    window = slice(top, rows.stop + 1), slice(left, columns.stop + 1)
    is_own = found.mask(members, window)
    own = ink[window] * dilated(is_own, 3) / quantile(ink[window][is_own], CORE)
    own = cv2.copyMakeBorder(own, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_CONSTANT)
    if zoom[1] < 1 / 2:
        own = dilated(own, max(1, int(HAIRLINE / zoom[1] - stroke_width(is_own) + 1)) | 1)
    height, width = max(1, round(len(own) * zoom[1])), max(1, round(own.shape[1] * zoom[0]))
    transform = [[own.shape[1] / width, 0, left - MARGIN], [0, len(own) / height, top - MARGIN]]
    return resized(own, (height, width)), np.array(transform)


def even_out(ink: np.ndarray) -> np.ndarray:
    """From 0 to 1. Where the pen pressed lightly, the ink is judged by the ink around it."""
    nearby = np.maximum(blurred(dilated(ink, NEARBY)), FAINTEST_STROKE * min(ink.max(), 1))
    return np.asarray(((ink / nearby - PAPER) / (FULL_INK - PAPER)).clip(0, 1))


def outline_of(even: np.ndarray) -> np.ndarray:
    """How much outline each pixel holds. Twice the area over its sum is the strokes' width."""
    across, down = (cv2.Sobel(even, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return cv2.magnitude(across, down)


def with_mnists_pen(even: np.ndarray, pen: float) -> np.ndarray:
    """One digit whose strokes are `pen` wide, thickened if need be, and cropped to its ink."""
    radius = (PEN * max(even.shape) - pen) / 2
    if radius > 0:
        rim = int(radius) + 1
        even = cv2.copyMakeBorder(even, rim, rim, rim, rim, cv2.BORDER_CONSTANT)
        # Between two whole radii, so that any fraction of a pixel counts and edges stay soft.
        thinner = cv2.dilate(even, _disc(rim - 1)) if rim > 1 else even
        even = cv2.addWeighted(thinner, rim - radius, cv2.dilate(even, _disc(rim)), radius % 1, 0)
    left, top, width, height = cv2.boundingRect((even > EDGE * even.max()).view(np.uint8))
    return even[top : top + height, left : left + width]


@functools.cache
def _disc(radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(x * x + y * y <= radius * (radius + 1) - 1, np.uint8)
