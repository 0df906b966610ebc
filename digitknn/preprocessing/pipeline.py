"""The stages in order: decode -> ink -> strokes -> digits -> 28×28."""

from typing import NamedTuple

import numpy as np

from digitknn.errors import InputError
from digitknn.preprocessing.decode import Box, Decoded, Picture, decode
from digitknn.preprocessing.ink import dark_on_light
from digitknn.preprocessing.normalize import even_strokes, only_shrink, scale_and_centre
from digitknn.preprocessing.segment import group_digits, join
from digitknn.preprocessing.strokes import Piece, find_strokes

SHARP_HEIGHT = 24  # pixels; digits that shrinking made smaller are looked at again, closer


class NoDigitFound(InputError):
    def __init__(self, message: str = "no digit found") -> None:
        super().__init__(message)


class Glyph(NamedTuple):
    """One digit, not yet read."""

    box: Box  # in the upright picture
    row: int
    strokes: np.ndarray  # its ink alone, evened out, from 0 to 1
    image: np.ndarray  # uint8 (28, 28)


class Page(NamedTuple):
    """A picture's digits, and the stages that led to them."""

    picture: np.ndarray  # uint8 (height, width, 1 or 3); a large picture is shrunk
    ink: np.ndarray  # (height, width); a typical stroke is 1
    region: Box  # the part of the upright picture that those two show
    glyphs: list[Glyph]


def preprocess(picture: Picture) -> np.ndarray:
    """Any picture of one digit -> uint8 (28, 28), scaled and centred as MNIST was."""
    return find_digits(picture, single=True).glyphs[0].image


def find_digits(picture: Picture, single: bool = False, normalize: bool = True) -> Page:
    decoded = decode(picture)
    ink, pieces = find_strokes(dark_on_light(decoded.values))
    rows = group_digits(pieces, ink.shape, single)
    if normalize and (region := _worth_a_closer_look(decoded, rows, pieces)):
        decoded = decode(picture, region)
        ink, pieces = find_strokes(dark_on_light(decoded.values))
        rows = group_digits(pieces, ink.shape, single)
    if not rows:
        raise NoDigitFound
    if normalize:
        found = [(n, d, even_strokes(ink, d)) for n, row in enumerate(rows) for d in row]
        glyphs = [Glyph(_box(decoded, d), n, s, scale_and_centre(s)) for n, d, s in found]
    else:
        glyphs = [Glyph(decoded.region, 0, ink.clip(0, 1), only_shrink(ink))]
    return Page(decoded.values.astype(np.uint8), ink, decoded.region, glyphs)


def _box(decoded: Decoded, piece: Piece, margin: int = 0) -> Box:
    left, top, right, bottom = decoded.region
    height, width = decoded.values.shape[:2]
    x = np.interp([piece.left - margin, piece.right + margin], [0, width], [left, right])
    y = np.interp([piece.top - margin, piece.bottom + margin], [0, height], [top, bottom])
    return round(x[0]), round(y[0]), round(x[1]), round(y[1])


def _worth_a_closer_look(decoded: Decoded, rows: list[list[Piece]], pieces: list[Piece]) -> Box | None:
    marks = [digit for row in rows for digit in row] or pieces[:1]
    was_shrunk = decoded.values.shape[1] < decoded.region[2]
    if not (marks and was_shrunk) or max(mark.height for mark in marks) >= SHARP_HEIGHT:
        return None
    writing = join(marks)
    is_small = writing.mask.size < decoded.values[..., 0].size / 4
    return _box(decoded, writing, margin=SHARP_HEIGHT) if is_small else None
