"""One line's ink -> a level strip of standard height, as if written with an even pen."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from digitknn.preprocessing.components import stroke_width
from digitknn.preprocessing.filters import blurred, dilated
from digitknn.preprocessing.lines import Line
from digitknn.preprocessing.strokes import Strokes

HEIGHT = 40  # pixels, of a digit in a strip
PAPER, FULL_INK = 0.3, 0.85  # of the strongest ink nearby; between them lies a stroke's soft edge
FAINTEST_STROKE = 0.5  # of a typical one; fainter ink is not made up to full strength
MARGIN = 2  # pixels of the picture


class Strip(NamedTuple):
    ink: np.ndarray  # as strong as it was, with the line's typical stroke at 1
    even: np.ndarray  # from 0 to 1
    middle: float  # the row of the digits' middles
    transform: np.ndarray  # (2, 3): from (x, y, 1) here to (x, y) in the picture's ink
    strength: float  # of the line's typical stroke, against the picture's


def cut_strip(strokes: Strokes, line: Line) -> Strip:
    found = strokes.components
    rows, columns = found.window(line.members)
    top, left = max(0, rows.start - 1), max(0, columns.start - 1)
    window = slice(top, rows.stop + 1), slice(left, columns.stop + 1)
    is_own = np.isin(found.image[window], found.labels[line.members], kind="table")
    ink = np.zeros((is_own.shape[0] + 2 * MARGIN, is_own.shape[1] + 2 * MARGIN), np.float32)
    ink[MARGIN:-MARGIN, MARGIN:-MARGIN] = strokes.ink[window] * dilated(is_own, 3)
    top, left = top - MARGIN, left - MARGIN
    values = np.sort(strokes.ink[window][is_own])
    strength = float(values[int(0.85 * len(values))])

    zoom = HEIGHT / line.height
    if zoom < 0.5:  # a hairline must not fade away
        ink = dilated(ink, max(1, int(1.3 / zoom - stroke_width(is_own) + 1)) | 1)
    size = max(1, round(ink.shape[1] * zoom)), max(1, round(ink.shape[0] * zoom))
    image = Image.fromarray(ink / strength).resize(size, Image.Resampling.BICUBIC)
    step_x, step_y = ink.shape[1] / size[0], ink.shape[0] / size[1]
    middle, slope, first = (line.middle_at(left) - top) / step_y, 0.0, 0.0
    if abs(line.slope) * size[0] > 2:
        slope = line.slope
        ends = np.concatenate([found.left[line.members], found.right[line.members]]) - left
        drift = slope * ends / step_x
        first = ((np.tile(found.top[line.members], 2) - top) / step_y - drift).min() - MARGIN
        last = ((np.tile(found.bottom[line.members], 2) - top) / step_y - drift).max() + MARGIN
        shear = 1, 0, 0, slope, 1, first
        image = image.transform(
            (size[0], int(last - first) + 1),
            Image.Transform.AFFINE,
            shear,
            Image.Resampling.BILINEAR,
        )
    ink = np.asarray(image)
    transform = np.array([[step_x, 0, left], [slope * step_y, step_y, top + first * step_y]])
    return Strip(ink, _even_out(ink), middle - first, transform, strength)


def _even_out(ink: np.ndarray) -> np.ndarray:
    """Where the pen pressed lightly, the ink is judged by the ink around it."""
    nearby = blurred(dilated(ink, 7))
    relative = ink / np.maximum(nearby, FAINTEST_STROKE * min(ink.max(), 1.0), out=nearby)
    return np.asarray(((relative - PAPER) / (FULL_INK - PAPER)).clip(0, 1))
