"""A picture of one digit -> its 28×28 image, without a search."""

import numpy as np

from digitknn.preprocessing.components import Components
from digitknn.preprocessing.decode import Picture, decode
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.ink import TINY
from digitknn.preprocessing.normalize import scale_and_centre
from digitknn.preprocessing.page import NoDigitFound, closer_if_needed, find_page
from digitknn.preprocessing.paper import to_grey
from digitknn.preprocessing.rendering import (
    HEIGHT,
    INK,
    cut_out,
    even_out,
    outline_of,
    with_mnists_pen,
)
from digitknn.preprocessing.rules import MIN_HEIGHT

# In heights of the digit's main stroke.
SCRAP = 0.2  # a smaller component may be dirt, and one at the border may be a neighbour's
NEAR, NEAR_SCRAP = 0.4, 0.05  # how far off another stroke of the digit may lie, and such a scrap
# A speck is under so many of its own widths long; and it is small, in pixels or for the picture.
SPECK_ASPECT, SPECK_HEIGHT, SPECK_SHARE = 3.7, 14, 0.1
FLAT = 4  # width over height, of a lone stroke that is no digit
ONE_STROKE = 1.5  # times the ink of a straight stroke across it, at most


def preprocess(picture: Picture, page: int | None = None) -> np.ndarray:
    """Any picture of one digit -> uint8 (28, 28), scaled and centred as MNIST was."""
    decoded = decode(picture, page)
    found = closer_if_needed(find_page(decoded, to_grey(decoded.values), True), picture, page)
    members = lone_digit(found.strokes)
    if len(members) == 0:
        raise NoDigitFound
    rows, _ = found.strokes.window(members)
    zoom = HEIGHT / (rows.stop - rows.start)
    even = even_out(cut_out(found.relative_ink, found.strokes, members, (zoom, zoom))[0])
    with_edges = dilated(even > INK, 3)
    pen = 2 * even[even > INK].sum() / (outline_of(even)[with_edges].sum() + 1)
    y, x = np.nonzero(with_edges)
    digit = (even * with_edges)[y.min() : y.max() + 1, x.min() : x.max() + 1]
    return scale_and_centre(with_mnists_pen(digit, pen))


def lone_digit(found: Components) -> np.ndarray:
    """The most prominent component, and the strokes that hang together with it."""
    if len(found.labels) == 0:
        return found.labels
    height, width = found.image.shape
    off_centre = np.hypot(
        (found.top + found.bottom) / height - 1, (found.left + found.right) / width - 1
    )
    main = (found.height * np.sqrt(found.area) / (1 / 2 + off_centre) ** 2).argmax()
    beside = np.maximum(found.left - found.right[main], found.left[main] - found.right)
    over = np.maximum(found.top - found.bottom[main], found.top[main] - found.bottom)
    is_scrap = np.maximum(found.height, found.width) < SCRAP * found.height[main]
    is_scrap |= found.touches_border() & ~found.touches_border()[main]
    reach = np.where(is_scrap, NEAR_SCRAP, NEAR) * found.height[main]
    members = np.flatnonzero(np.maximum(beside, over) <= reach)
    rows, _ = found.window(members)
    return members if is_writing(found, members, rows.stop - rows.start) else members[:0]


def is_writing(found: Components, members: np.ndarray, height: float) -> bool:
    """Some components that are `height` high together are not just specks, or flat strokes."""
    if height < MIN_HEIGHT:
        return False
    side = min(found.image.shape)
    is_small = height < max(SPECK_SHARE * side, SPECK_HEIGHT if side > TINY else 0)
    for n in members:
        tall, wide = found.bottom[n] - found.top[n], found.right[n] - found.left[n]
        if not is_small and wide <= FLAT * height:
            return True
        pen = found.pen([n])
        is_speck = is_small and max(tall, wide) < SPECK_ASPECT * pen
        is_flat = wide > FLAT * height and found.area[n] < ONE_STROKE * pen * wide
        if not (is_speck or is_flat):
            return True
    return False
