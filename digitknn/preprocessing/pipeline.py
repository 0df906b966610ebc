"""The stages in order: decode -> ink -> strokes -> digits -> 28×28."""

from typing import NamedTuple

import numpy as np

from digitknn.errors import InputError
from digitknn.preprocessing.decode import Box, Picture, decode
from digitknn.preprocessing.filters import thumbnail
from digitknn.preprocessing.normalize import even_strokes, only_shrink, scale_and_centre
from digitknn.preprocessing.paper import dark_on_light
from digitknn.preprocessing.segment import group_digits, join, ways_to_cut
from digitknn.preprocessing.strokes import Component, find_strokes, stroke_width

GLANCE = 150  # pixels a side; enough for most pictures, and several times faster
SHARP_HEIGHT = 24  # pixels; digits that shrinking made smaller are looked at again, closer


class NoDigitFound(InputError):
    def __init__(self, message: str = "no digit found") -> None:
        super().__init__(message)


class Glyph(NamedTuple):
    """One digit, not yet read."""

    box: Box  # in the upright picture
    row: int
    image: np.ndarray  # uint8 (28, 28)
    cuttable: Component | None  # its ink, if that may still turn out to be several digits


class Page(NamedTuple):
    """A picture's digits, and the stages that led to them."""

    picture: np.ndarray  # uint8 (height, width, 1 or 3); a large picture is shrunk
    ink: np.ndarray  # the same, or shrunk further; a typical stroke is 1
    region: Box  # the part of the upright picture that those two show
    glyphs: list[Glyph]

    def box_of(self, piece: Component, margin: int = 0) -> Box:
        left, top, right, bottom = self.region
        height, width = self.ink.shape
        x = np.interp([piece.left - margin, piece.right + margin], [0, width], [left, right])
        y = np.interp([piece.top - margin, piece.bottom + margin], [0, height], [top, bottom])
        return round(x[0]), round(y[0]), round(x[1]), round(y[1])

    def glyph_of(self, piece: Component, row: int, cuttable: bool) -> Glyph:
        image = scale_and_centre(even_strokes(self.ink, piece))
        return Glyph(self.box_of(piece), row, image, piece if cuttable else None)

    def cuts_of(self, glyph: Glyph) -> list[list[Glyph]]:
        """Other readings of `glyph`, as digits that touch. Only a recognizer can judge them."""
        ways = ways_to_cut(glyph.cuttable, len(self.glyphs) == 1) if glyph.cuttable else ()
        return [[self.glyph_of(part, glyph.row, cuttable=False) for part in way] for way in ways]


def preprocess(picture: Picture) -> np.ndarray:
    """Any picture of one digit -> uint8 (28, 28), scaled and centred as MNIST was."""
    return find_digits(picture, single=True).glyphs[0].image


def find_digits(picture: Picture, single: bool = False, normalize: bool = True) -> Page:
    page, pieces, rows = _look(picture, None, single)
    marks = [digit for row in rows for digit in row] or pieces[:1]
    if normalize and (region := _worth_a_closer_look(page, marks)):
        page, _, rows = _look(picture, region, single)
    if not rows:
        raise NoDigitFound
    if not normalize:
        return page._replace(glyphs=[Glyph(page.region, 0, only_shrink(page.ink), None)])
    glyphs = [page.glyph_of(digit, n, not single) for n, row in enumerate(rows) for digit in row]
    return page._replace(glyphs=glyphs)


def _look(
    picture: Picture, region: Box | None, single: bool
) -> tuple[Page, list[Component], list[list[Component]]]:
    values, region = decode(picture, region)
    grey = dark_on_light(values)
    coarse = thumbnail(grey, GLANCE)
    if coarse is not grey:
        ink, pieces = find_strokes(coarse)
        rows = group_digits(pieces, ink.shape, single)
        if _is_clear([digit for row in rows for digit in row], len(grey) / len(coarse)):
            return Page(values, ink, region, []), pieces, rows
    ink, pieces = find_strokes(grey)
    return Page(values, ink, region, []), pieces, group_digits(pieces, ink.shape, single)


def _is_clear(digits: list[Component], shrunk_by: float) -> bool:
    """Whether a glance has seen these digits as well as a longer look would."""
    is_bold = all(stroke_width(digit.mask) >= 4 for digit in digits)
    is_large = min((digit.height for digit in digits), default=0) >= 1.5 * SHARP_HEIGHT
    return is_large and (is_bold or shrunk_by <= 2)


def _worth_a_closer_look(page: Page, marks: list[Component]) -> Box | None:
    was_shrunk = page.ink.shape[1] < page.region[2]
    if not (marks and was_shrunk) or max(mark.height for mark in marks) >= SHARP_HEIGHT:
        return None
    return page.box_of(join(marks), margin=SHARP_HEIGHT)
