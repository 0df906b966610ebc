"""One line's ink -> a level strip of standard height, as if written with an even pen."""

from typing import NamedTuple

import cv2
import numpy as np

from digitknn.preprocessing.filters import quantile
from digitknn.preprocessing.rendering import CORE, HEIGHT, MARGIN, cut_out, even_out
from digitknn.reading.guesses import Layout
from digitknn.reading.lines import Line

LEVEL = 2  # pixels; a line that rises by less from end to end is left as it is


class Strip(NamedTuple):
    ink: np.ndarray  # as strong as it was, with the line's typical stroke at 1
    even: np.ndarray  # from 0 to 1
    middle: float  # the row of the digits' middles
    transform: np.ndarray  # (2, 3): from (x, y, 1) here to (x, y) in the page's ink
    strength: float  # of the line's typical stroke, against the page's


def cut_strip(layout: Layout, line: Line) -> Strip:
    found, zoom = layout.found, HEIGHT / line.height
    ink, transform = cut_out(layout.ink, found, line.members, (zoom * layout.guess.width, zoom))
    (step_x, _, left), (_, step_y, top) = transform
    slope = line.slope * step_x / step_y
    if abs(slope) * ink.shape[1] > LEVEL:  # shear it level, into just as many rows as it needs
        drift = line.slope * (np.stack([found.left, found.right])[:, line.members] - left)
        first = ((found.top[line.members] - drift).min() - top) / step_y - MARGIN
        last = ((found.bottom[line.members] - drift).max() - top) / step_y + MARGIN
        shear, size = (
            np.array([[1, 0, 0], [slope, 1, first]]),
            (ink.shape[1], int(last - first) + 1),
        )
        ink = cv2.warpAffine(ink, shear, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        transform = transform @ np.vstack([shear, [0, 0, 1]])
    window = found.window(line.members)
    strength = quantile(layout.page.ink[window][found.mask(line.members, window)], CORE)
    middle = (line.middle_at(left) - transform[1, 2]) / step_y
    return Strip(ink, even_out(ink), middle, transform, strength)
