"""One digit's ink -> a 28×28 image as MNIST has them."""

import numpy as np
from PIL import Image
from scipy import ndimage

from digitknn._utils.constants import SIDE
from digitknn.preprocessing.filters import dilated, resized
from digitknn.preprocessing.strokes import Component, stroke_width

BOX = 20
PEN = 0.115  # of a digit's size; thinner strokes are thickened to it
WORKING_SIZE = 80
PAPER, FULL_INK = 0.3, 0.85  # of the strongest ink nearby; between them lies a stroke's soft edge


def even_strokes(ink: np.ndarray, digit: Component) -> np.ndarray:
    """The digit alone, from 0 to 1, as if written with an even pen of MNIST's width."""
    own = dilated(np.pad(digit.mask, 1), 3)
    top, left = digit.top - 1, digit.left - 1
    crop = ink[max(top, 0) : digit.bottom + 1, max(left, 0) : digit.right + 1]
    before = int(top < 0), int(left < 0)
    padding = [
        (b, whole - part - b) for b, whole, part in zip(before, own.shape, crop.shape, strict=True)
    ]
    crop = np.pad(crop, padding) * own

    zoom = WORKING_SIZE / max(crop.shape)
    if zoom < 0.5:  # a hairline must not fade away
        crop = dilated(crop, max(1, int(1 / zoom - stroke_width(digit.mask) + 1)) | 1)
    height, width = (max(1, round(side * zoom)) for side in crop.shape)
    crop = resized(crop, (height, width), Image.Resampling.BICUBIC)
    # Where the pen pressed lightly, the ink is judged by the ink around it.
    nearby = ndimage.uniform_filter(dilated(crop, 11), 7)
    relative = crop / np.maximum(nearby, 0.5 * crop.max())
    even = np.clip((relative - PAPER) / (FULL_INK - PAPER), 0, 1)

    missing = PEN * WORKING_SIZE - stroke_width(even > 0.5)
    if missing <= 0:
        return even
    even = np.pad(even, int(missing))
    thickened: np.ndarray = np.clip(
        missing / 2 + 1 - ndimage.distance_transform_edt(even <= 0.5), 0, 1
    )
    return np.maximum(even, thickened)


def scale_and_centre(ink: np.ndarray) -> np.ndarray:
    """MNIST's recipe: crop, fit a 20×20 box by area, and put the centre of mass at (14, 14)."""
    rows, columns = (np.flatnonzero(ink.max(axis=axis) > 0.25 * ink.max()) for axis in (1, 0))
    ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    cell = max(ink.shape) / BOX
    small = _overlaps(ink.shape[0], cell) @ ink @ _overlaps(ink.shape[1], cell).T
    small = np.round(small * (255 / small.max()))
    top, left = (int(np.floor(SIDE / 2 + 0.5 - middle)) for middle in ndimage.center_of_mass(small))
    field = np.zeros((3 * SIDE, 3 * SIDE), np.uint8)  # a lopsided digit may stick out
    field[SIDE + top :, SIDE + left :][: small.shape[0], : small.shape[1]] = small
    return field[SIDE:-SIDE, SIDE:-SIDE].copy()


def _overlaps(length: int, cell: float) -> np.ndarray:
    """How much of each of `length` pixels falls in each cell, with the cells centred on them."""
    count = int(np.ceil(length / cell - 1e-9))
    edges = (np.arange(count + 1) - count / 2) * cell + length / 2
    overlaps: np.ndarray = np.diff(np.clip(edges[:, None] - np.arange(length), 0, 1), axis=0)
    return overlaps


def only_shrink(ink: np.ndarray) -> np.ndarray:
    """The whole picture squeezed to 28×28, as a naive recognizer would have it."""
    small = resized(ink, (SIDE, SIDE), Image.Resampling.BOX)
    return (small.clip(0, 1) * 255).round().astype(np.uint8)
