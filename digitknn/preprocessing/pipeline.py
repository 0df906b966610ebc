"""The stages in order: decode -> ink -> lines -> strips -> candidates as 28×28 images."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from digitknn._utils.constants import SIDE
from digitknn.errors import InputError
from digitknn.preprocessing.candidates import Candidates, find_candidates
from digitknn.preprocessing.components import stroke_width, typical_height
from digitknn.preprocessing.decode import Box, Picture, decode
from digitknn.preprocessing.filters import resized, thumbnail
from digitknn.preprocessing.lines import Line, find_lines, into_rows, lone_digit
from digitknn.preprocessing.paper import dark_on_light
from digitknn.preprocessing.strips import cut_strip
from digitknn.preprocessing.strokes import Strokes, find_strokes

COARSE = 150  # pixels a side; enough for most pictures, and several times faster
SHARP_HEIGHT = 24  # pixels; digits that shrinking made smaller are looked at again, closer


class NoDigitFound(InputError):
    def __init__(self, message: str = "no digit found") -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class Page:
    """A picture's lines of writing, and the stages that led to them."""

    picture: np.ndarray  # uint8 (height, width, 1 or 3); a large picture is shrunk
    strokes: Strokes
    region: Box  # the part of the upright picture that those two show
    rows: list[list[Line]]  # from the top, each from the left
    single: bool  # the one line is one digit

    @property
    def ink(self) -> np.ndarray:
        """Of the size of `picture`, or shrunk further. A typical stroke is 1."""
        return self.strokes.ink

    @functools.cached_property
    def lines(self) -> list[Line]:
        return [line for row in self.rows for line in row]

    @functools.cached_property
    def digit_height(self) -> float:
        lines, areas = self.lines, self.strokes.components.area
        heights = np.array([line.height for line in lines])
        return typical_height(
            heights, np.array([areas[line.members].sum() ** 2 for line in lines]) / heights**4
        )

    def candidates(self) -> Iterator[Candidates]:
        """For each of `lines`."""
        for line in self.lines:
            yield find_candidates(cut_strip(self.strokes, line), self.ink.shape, self.single)

    def in_picture(self, box: np.ndarray | Box) -> Box:
        """From the ink's pixels to the upright picture's."""
        left, top, right, bottom = self.region
        height, width = self.ink.shape
        x0, x1 = (round(left + (right - left) * min(max(x / width, 0), 1)) for x in box[::2])
        y0, y1 = (round(top + (bottom - top) * min(max(y / height, 0), 1)) for y in box[1::2])
        return x0, y0, x1, y1

    def crop(self, box: Box) -> np.ndarray:
        """The part of `picture` in and around a box of the upright picture."""
        left, top, right, _ = self.region
        edges = (np.array(box) - [left, top, left, top]) * self.picture.shape[1] / (right - left)
        margin = 0.25 * (edges[3] - edges[1]) + 1
        x0, y0, x1, y1 = (edges + margin * np.array([-1, -1, 1, 1])).clip(0).astype(int)
        return self.picture[y0:y1, x0:x1]

    def shrunk(self) -> np.ndarray:
        """All of the ink squeezed to 28×28, as a naive recognizer would have it."""
        small = resized(self.ink, (SIDE, SIDE), Image.Resampling.BOX)
        return np.asarray((small.clip(0, 1) * 255).round().astype(np.uint8))


def preprocess(picture: Picture, page: int | None = None) -> np.ndarray:
    """Any picture of one digit -> uint8 (28, 28), scaled and centred as MNIST was."""
    candidates = next(find_writing(picture, single=True, page=page).candidates())
    return np.asarray(candidates.images(np.array([-1]))[0])


def find_writing(
    picture: Picture, single: bool = False, page: int | None = None, close_up: bool = True
) -> Page:
    """Without `close_up`, the result shows all of the picture however small the writing is."""
    found = _look(picture, page, None, single)
    if close_up and (region := _worth_a_closer_look(found)):
        found = _look(picture, page, region, single)
    if not found.rows:
        raise NoDigitFound
    return found


def _look(picture: Picture, page: int | None, region: Box | None, single: bool) -> Page:
    values, region = decode(picture, page, region)
    grey = dark_on_light(values)
    coarse = thumbnail(grey, COARSE)
    for view in [grey] if coarse is grey else [coarse, grey]:
        strokes = find_strokes(view)
        lines = find_lines(strokes.components)
        if view is grey or _is_clear(strokes, lines, len(grey) / len(view)):
            break
    if single and lines:
        lines = [lone_digit(strokes.components, lines)]
    return Page(values, strokes, region, into_rows(lines), single)


def _is_clear(strokes: Strokes, lines: list[Line], shrunk_by: float) -> bool:
    """Whether the coarse pass has seen this writing as well as a finer one would."""
    found = strokes.components
    if not lines or min(line.height for line in lines) < 1.5 * SHARP_HEIGHT:
        return False
    stray = len(found.labels) - sum(len(line.members) for line in lines)
    return stray < 3 and (shrunk_by <= 2 or stroke_width(found.image > 0) >= 4)


def _worth_a_closer_look(page: Page) -> Box | None:
    found, lines = page.strokes.components, page.lines
    if page.picture.shape[1] >= page.region[2] or not len(found.labels):
        return None
    scale = page.picture.shape[1] / page.ink.shape[1]
    members = (
        np.concatenate([line.members for line in lines])
        if lines
        else np.array([found.area.argmax()])
    )
    has_many_specks = (
        len(found.labels) - len(members) >= 20 and not page.single
    )  # writing, from afar
    if has_many_specks:
        members = np.arange(len(found.labels))
    elif min((line.height for line in lines), default=0) * scale >= SHARP_HEIGHT:
        return None
    rows, columns = found.window(members)
    margin = SHARP_HEIGHT
    return page.in_picture(
        (columns.start - margin, rows.start - margin, columns.stop + margin, rows.stop + margin)
    )
