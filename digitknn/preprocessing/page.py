"""Any picture -> its ink, at the coarsest scale that shows the writing well."""

import functools
from dataclasses import dataclass

import numpy as np

from digitknn._utils.constants import SIDE
from digitknn.errors import InputError
from digitknn.preprocessing.cleaning import Ink, against_surroundings, find_ink, find_strokes
from digitknn.preprocessing.components import Components, stroke_width, typical_height
from digitknn.preprocessing.decode import Box, Decoded, Picture, decode
from digitknn.preprocessing.erasing import SOFT_EDGE
from digitknn.preprocessing.filters import dilated, resized, thumbnail
from digitknn.preprocessing.paper import dark_on_light, to_grey
from digitknn.preprocessing.surroundings import without_surroundings

# In pixels.
COARSE = 150  # a side; enough for most pictures, and several times faster
COARSE_HEIGHT, COARSE_PEN = 36, 4  # writing so high and so bold loses nothing at that scale
SHARP_HEIGHT = 24  # digits that shrinking made smaller are looked at again, closer

FEW_MARKS = 3  # so many small components may be smaller writing, and not the marks of a number
MANY_SPECKS = 20  # and so many may be a page of writing that shrinking made unreadable
GRAIN = 40  # grey levels; weaker detail may be a photo's grain
LOST_AT_EDGE = 1.3  # of a typical stroke; no edge is so much darker in the fine picture
CROP_MARGIN = 0.25  # of a box's height


class NoDigitFound(InputError):
    def __init__(self, message: str = "no digit found") -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class Page:
    """A picture and its ink."""

    picture: np.ndarray  # uint8 (height, width, 1 or 3); a large picture is shrunk
    region: Box  # the part of the upright picture that it shows
    found: Ink
    single: bool  # it is known to hold one digit
    with_surroundings: np.ndarray | None  # in grey, if a desk or a margin was painted over

    @property
    def ink(self) -> np.ndarray:
        """Of the size of `picture`, or shrunk further. A typical stroke is 1."""
        return self.found.cleaned

    @functools.cached_property
    def relative_ink(self) -> np.ndarray:
        """With the strokes around each pixel at 1."""
        return against_surroundings(self.ink, self.found.level)

    @functools.cached_property
    def strokes(self) -> Components:
        return find_strokes(self.relative_ink, self.found.level)

    @functools.cached_property
    def under_rules(self) -> np.ndarray:
        """The pixels that the erased rules covered."""
        mask = np.zeros(self.ink.shape, bool)
        for rule in self.found.rules:
            mask[rule.pixels(mask.shape, SOFT_EDGE + 1)] = True
        return mask

    def in_picture(self, box: np.ndarray | Box) -> Box:
        """From the ink's pixels to the upright picture's."""
        return self.scaled_to_picture(box, self.ink.shape)

    def scaled_to_picture(self, box: np.ndarray | Box, shape: tuple[int, ...]) -> Box:
        """From an image of `region` that has this shape."""
        (left, top, right, bottom), (height, width) = self.region, shape[:2]
        x0, x1 = (round(left + (right - left) * min(max(x / width, 0), 1)) for x in box[::2])
        y0, y1 = (round(top + (bottom - top) * min(max(y / height, 0), 1)) for y in box[1::2])
        return x0, y0, x1, y1

    def crop(self, box: Box) -> np.ndarray:
        """The part of `picture` in and around a box of the upright picture."""
        left, top, right, bottom = self.region
        zoom = np.array(self.picture.shape[1::-1]) / (right - left, bottom - top)
        first, last = (np.reshape(box, (2, 2)) - (left, top)) * zoom
        margin = CROP_MARGIN * (last[1] - first[1]) + 1
        (x0, y0), (x1, y1) = np.array([first - margin, last + margin]).clip(0).astype(int)
        return self.picture[y0:y1, x0:x1]

    def shrunk(self) -> np.ndarray:
        """All of the ink squeezed to 28×28, as a naive recognizer would have it."""
        ink = self.found.whole if self.found.is_drawing else self.ink
        return np.asarray((resized(ink, (SIDE, SIDE)).clip(0, 1) * 255).round().astype(np.uint8))


def find_page(decoded: Decoded, grey: np.ndarray, single: bool) -> Page:
    """`grey` is `decoded` after `to_grey`."""
    on_paper = without_surroundings(grey)
    paper = dark_on_light(on_paper)
    coarse = thumbnail(paper, COARSE)
    for view in [paper] if coarse is paper else [coarse, paper]:
        whole = None if on_paper is grey else resized(grey, view.shape)
        page = Page(*decoded, find_ink(view), single, whole)
        if view is paper or _is_clear(page, paper, coarse):
            break
    return page


def closer_if_needed(found: Page, picture: Picture, page: int | None) -> Page:
    """A close-up of the writing, if shrinking the picture made that too small."""
    strokes, (left, _, right, _) = found.strokes, found.region
    if found.picture.shape[1] >= right - left or not len(strokes.labels):
        return found
    height = typical_height(strokes.height, strokes.area)
    is_small = strokes.height * found.picture.shape[1] / found.ink.shape[1] < SHARP_HEIGHT
    is_writing = strokes.height >= height / 2
    if is_small.sum() >= MANY_SPECKS and not found.single:
        is_writing[:] = True
    elif not is_small[strokes.height == height].all():
        return found
    rows, columns = strokes.window(np.flatnonzero(is_writing))
    box = np.array([columns.start, rows.start, columns.stop, rows.stop])
    decoded = decode(picture, page, found.in_picture(box + SHARP_HEIGHT * np.array([-1, -1, 1, 1])))
    return find_page(decoded, to_grey(decoded.values), found.single)


def _is_clear(page: Page, fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether a coarse pass has seen this writing as well as a finer one would."""
    strokes, shrunk_by = page.strokes, round(len(fine) / len(coarse))
    is_large = typical_height(strokes.height, strokes.area) >= COARSE_HEIGHT
    if not is_large or np.sum(strokes.height < SHARP_HEIGHT) >= FEW_MARKS:
        return False
    if shrunk_by <= 2:
        return True
    # Small writing becomes an even grey. It shows as detail that is not at the edge of a stroke.
    is_ink, level = strokes.image > 0, page.found.level
    darkest = -resized(dilated(-fine, shrunk_by | 1), coarse.shape)
    is_edge = dilated(is_ink, 5) & dilated(~is_ink, 5)
    is_lost = coarse - darkest > np.where(is_edge, LOST_AT_EDGE * level, max(level / 2, GRAIN))
    return stroke_width(is_ink) >= COARSE_PEN and is_lost.sum() < MANY_SPECKS
