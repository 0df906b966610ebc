"""One digit's ink -> a 28×28 image, scaled and centred as MNIST's were."""

import math

import numpy as np

from digitknn._utils.constants import SIDE
from digitknn._utils.jit import allocating_kernel

BOX = 20  # pixels that the longer side is scaled to


@allocating_kernel  # a line has dozens of candidates, so Numba compiles these loops
def scale_and_centre(ink: np.ndarray) -> np.ndarray:
    """`ink` is (height, width), cropped to the digit. Returns uint8 (28, 28)."""
    # 1. Fit a 20×20 box. Each pixel shares its ink among the cells that it overlaps.
    height, width = ink.shape
    zoom = BOX / max(height, width)
    top, left = -height * zoom % 1 / 2, -width * zoom % 1 / 2
    small = np.zeros((BOX + 2, BOX + 2))
    for y in range(height):
        for x in range(width):
            if ink[y, x] > 0:
                y0, x0 = top + y * zoom, left + x * zoom
                for row in range(int(y0), int(y0 + zoom) + 1):
                    tall = min(y0 + zoom, row + 1) - max(y0, row)
                    for column in range(int(x0), int(x0 + zoom) + 1):
                        wide = min(x0 + zoom, column + 1) - max(x0, column)
                        small[row, column] += ink[y, x] * tall * wide

    # 2. Find the centre of mass.
    mass = sum_y = sum_x = peak = 0.0
    for row in range(len(small)):
        for column in range(len(small)):
            value = small[row, column]
            mass, peak = mass + value, max(peak, value)
            sum_y, sum_x = sum_y + value * row, sum_x + value * column

    # 3. Move that to (14, 14), by whole pixels. A lopsided digit may stick out.
    down, across = (
        math.floor(SIDE / 2 + 0.5 - sum_y / mass),
        math.floor(SIDE / 2 + 0.5 - sum_x / mass),
    )
    image = np.zeros((SIDE, SIDE), np.uint8)
    for row in range(max(0, -down), min(len(small), SIDE - down)):
        for column in range(max(0, -across), min(len(small), SIDE - across)):
            image[row + down, column + across] = round(small[row, column] * 255 / peak)
    return image
