"""One digit's ink -> a 28×28 image, scaled and centred as MNIST's were."""

import functools
from collections.abc import Sequence

import numpy as np

from digitknn._utils.constants import SIDE

BOX = 20  # pixels that the longer side is scaled to


def scale_and_centre(ink: np.ndarray) -> np.ndarray:
    """`ink` is (height, width), cropped to the digit. Returns uint8 (28, 28)."""
    return np.asarray(scale_and_centre_all([ink])[0])


def scale_and_centre_all(inks: Sequence[np.ndarray]) -> np.ndarray:
    """The same for many, (n, 28, 28)."""
    # 1. Fit a 20×20 box. Each pixel shares its ink among the cells that it overlaps.
    small = np.zeros((len(inks), BOX, BOX), np.float32)
    for box, ink in zip(small, inks, strict=True):
        height, width = ink.shape
        longer = max(height, width)
        box[:] = _overlaps(height, longer) @ ink @ _overlaps(width, longer).T

    # 2. Find the centre of mass.
    places, mass = np.arange(BOX), small.sum(axis=(1, 2))
    centres = np.stack([small.sum(axis=2) @ places, small.sum(axis=1) @ places], 1) / mass[:, None]

    # 3. Move that to (14, 14), by whole pixels. A lopsided digit may stick out of the field.
    corners = np.floor(SIDE / 2 + 0.5 - centres).astype(int) + BOX
    shades = np.rint(small * (255 / small.max(axis=(1, 2), keepdims=True)))
    fields = np.zeros((len(inks), SIDE + 2 * BOX, SIDE + 2 * BOX), np.uint8)
    for field, box, (top, left) in zip(fields, shades, corners.tolist(), strict=True):
        field[top : top + BOX, left : left + BOX] = box
    return fields[:, BOX:-BOX, BOX:-BOX].copy()


@functools.lru_cache(4096)
def _overlaps(length: int, longer: int) -> np.ndarray:
    """(20, length): how much of each pixel of a side falls into each cell of the box."""
    zoom = BOX / longer
    spare = -length * BOX % longer / longer  # of the last cell; half of it goes before the first
    edges = (np.arange(BOX + 1) - spare / 2) / zoom
    return np.diff((edges[:, None] - np.arange(length)).clip(0, 1), axis=0).astype(np.float32)
