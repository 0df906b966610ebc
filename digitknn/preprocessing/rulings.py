"""Erasing printed lines: ruled and squared paper, frames and the boxes of a form."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn.preprocessing.filters import dilated

SLOPES = np.linspace(-0.14, 0.14, 29)  # up to 8 degrees
MIN_LENGTH = 24  # pixels
COVERAGE = 0.85  # of the distance across
MAX_THICKNESS = 0.045  # of the length


class Line(NamedTuple):
    """From left to right; or, if `upright`, the same in the transposed picture."""

    upright: bool
    slope: float
    first: int  # rows, at the middle column
    last: int


def find_lines(mask: np.ndarray) -> list[Line]:
    """Thin straight lines that cross all of `mask`."""
    return _find_lines(mask, upright=False) + _find_lines(mask.T, upright=True)


def erase_lines(ink: np.ndarray, lines: list[Line]) -> None:
    crossings = np.zeros(ink.shape, np.uint8)
    for line in lines:
        band = _erase(ink.T if line.upright else ink, line.slope, line.first, line.last)
        (crossings.T if line.upright else crossings)[band] += 1
    # Where two lines cross, each looks like a stroke through the other. Real ink goes on beyond.
    if crossings.max() > 1:
        beyond = dilated(ink * (crossings == 0), 5)
        np.minimum(ink, beyond, out=ink, where=crossings > 1)


def _find_lines(mask: np.ndarray, upright: bool) -> list[Line]:
    height, width = mask.shape
    step = max(1, width // 128)
    sample = mask[:, ::step]
    if width < MIN_LENGTH or sample.any(axis=0).mean() < COVERAGE:
        return []
    give = 1 + width // 400  # a photographed line is never quite straight
    rows, columns = np.nonzero(ndimage.maximum_filter1d(sample, 2 * give + 1, axis=0))
    margin = width // 8
    shifts = SLOPES[:, None] * (np.arange(0, width, step) - width / 2)
    hits = np.stack(
        [
            np.bincount(rows - shift[columns] + margin, minlength=height + 2 * margin)
            for shift in shifts.round().astype(int)
        ]
    )
    # A tilted line may leave through the top or the bottom.
    middles = np.arange(height + 2 * margin) - margin
    reach = np.abs(SLOPES[:, None]) * width + 1e-6
    inside = np.clip((np.minimum(middles + 1, height - middles) + reach / 2) / reach, 0.6, 1)
    coverage = hits / (sample.shape[1] * inside)
    lines = []
    for (band,) in ndimage.find_objects(ndimage.label(coverage.max(axis=0) >= COVERAGE)[0]):
        best = np.square(coverage[:, band]).sum(axis=1).argmax()
        if band.stop - band.start - 2 * give <= max(2, MAX_THICKNESS * max(width, height)):
            lines.append(Line(upright, SLOPES[best], band.start - margin, band.stop - margin - 1))
    return lines


def _erase(ink: np.ndarray, slope: float, first: int, last: int) -> tuple[np.ndarray, ...]:
    """Returns the pixels of the line's band."""
    height, width = ink.shape
    columns = np.arange(width)
    rows = np.arange(first - 1, last + 2)[:, None] + np.round(slope * (columns - width / 2)).astype(
        int
    )
    inside = (rows >= 0) & (rows < height)
    band = ink[rows.clip(0, height - 1), columns] * inside
    strength = np.quantile(band.max(axis=0), 0.6)
    # What is darker than the line is a stroke. So is what goes on both above and below it.
    above, below = ndimage.maximum_filter1d(band[[0, -1]], len(band) // 2 | 1, axis=1)
    own = np.quantile(band, 0.6, axis=1, keepdims=True)
    crossing = np.minimum(above, below)
    clear = np.where(own < strength / 4, np.maximum(above, below), 0)
    kept = np.where(band > 1.35 * strength, band, np.minimum(band, np.maximum(crossing, clear)))
    pixels = rows[inside], np.broadcast_to(columns, rows.shape)[inside]
    ink[pixels] = kept[inside]
    return pixels


def is_frame(mask: np.ndarray) -> bool:
    """Whether a piece of ink runs along all four sides of its box, into the corners, thinly."""
    if min(mask.shape) < MIN_LENGTH:
        return False
    rim = max(2, min(mask.shape) // 16)
    sides = mask[:rim], mask[-rim:], mask.T[:rim], mask.T[-rim:]
    hollow = mask[2 * rim : -2 * rim, 2 * rim : -2 * rim].mean() < 0.2
    return bool(hollow and all(side.any(axis=0).mean() > 0.93 for side in sides))
