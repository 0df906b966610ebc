"""The part of a picture around some ink, and where it lies, so that boxes can be drawn on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing import Box, Page
from digitknn.reports.images import crop_url

# Across and down, in heights of the ink. A lost point or minus stands beside a number.
MARGINS = 0.7, 0.25


class Crop(NamedTuple):
    url: str
    box: Sequence[float]  # its edges in the upright picture


def crop_around(page: Page, box: Box) -> Crop:
    """`box` is in the upright picture, of which `page.picture` shows a part, perhaps shrunk."""
    start, stop = np.reshape(box, (2, 2))  # each is x, y
    margin = np.multiply(MARGINS, stop[1] - start[1])
    origin, end = np.reshape(page.region, (2, 2))
    size = np.array(page.picture.shape[1::-1])
    scale = size / (end - origin)
    left, top = np.floor((start - margin - origin) * scale).clip(0, size - 1).astype(int)
    right, bottom = np.floor((stop + margin - origin) * scale + 1).clip(1, size).astype(int)
    edges = origin + np.array([[left, top], [right, bottom]]) / scale
    return Crop(crop_url(page.picture[top:bottom, left:right]), edges.round(1).ravel().tolist())
