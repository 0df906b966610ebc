"""Runs of pieces -> 28×28 images, with a pen as wide as MNIST's."""

import math

import numpy as np

from digitknn._utils.constants import SIDE
from digitknn._utils.jit import allocating_kernel, inline
from digitknn.preprocessing.normalize import scale_and_centre

PEN = 0.115  # of a digit's size; thinner strokes are thickened to it


def render(even: np.ndarray, pieces: np.ndarray, runs: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """`pieces` numbers each pixel of a strip. Each run is (start, stop), and has a box."""
    images = np.zeros((len(runs), SIDE, SIDE), np.uint8)
    _render(even, pieces, runs, boxes, images)
    return images


@allocating_kernel
def _render(
    even: np.ndarray, pieces: np.ndarray, runs: np.ndarray, boxes: np.ndarray, images: np.ndarray
) -> None:
    for n in range(len(runs)):
        top, left, bottom, right = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        size = max(bottom - top, right - left)
        rim = int(PEN * size / 2) + 2
        shape = bottom - top + 2 * rim, right - left + 2 * rim
        own, thick = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        for y in range(top, bottom):
            for x in range(left, right):
                if runs[n, 0] <= pieces[y, x] < runs[n, 1]:
                    own[y - top + rim, x - left + rim] = even[y, x]
        _dilate(own, max(0.0, (PEN * size - _stroke_width(own)) / 2), thick)
        top, left, bottom, right = _box_of(thick)
        image = scale_and_centre(thick[top:bottom, left:right])
        for y in range(SIDE):
            for x in range(SIDE):
                images[n, y, x] = image[y, x]


@inline
def _stroke_width(ink: np.ndarray) -> float:
    """Twice the area over the length of the outline, which is the sum of the gradients."""
    area = outline = 0.0
    for y in range(ink.shape[0] - 1):
        for x in range(ink.shape[1] - 1):
            area += ink[y, x]
            outline += math.sqrt(
                (ink[y + 1, x] - ink[y, x]) ** 2 + (ink[y, x + 1] - ink[y, x]) ** 2
            )
    return 2 * area / outline


@inline
def _dilate(ink: np.ndarray, radius: float, out: np.ndarray) -> None:
    """By a cone, so that any fraction of a pixel counts and edges stay soft."""
    reach = int(radius + 0.99)
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            loss = np.float32(max(0.0, math.sqrt(dy * dy + dx * dx) - radius))
            if loss < 1:
                for y in range(reach, ink.shape[0] - reach):
                    source, target = ink[y, reach:], out[y + dy, reach + dx :]
                    for x in range(ink.shape[1] - 2 * reach):
                        target[x] = max(target[x], source[x] * (1 - loss))


@inline
def _box_of(ink: np.ndarray) -> tuple[int, int, int, int]:
    top, left, bottom, right = ink.shape[0], ink.shape[1], 0, 0
    for y in range(ink.shape[0]):
        for x in range(ink.shape[1]):
            if ink[y, x] > 0.2:
                top, left = min(top, y), min(left, x)
                bottom, right = max(bottom, y + 1), max(right, x + 1)
    return top, left, bottom, right
