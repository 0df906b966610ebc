"""Ink strength -> the pieces of ink that may be handwriting."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn.preprocessing.ink import ink_level, ink_strength
from digitknn.preprocessing.rulings import erase_lines, is_frame

FAINT, FIRM = 0.33, 0.55  # of a typical stroke: a piece is faint ink that touches firm ink
MAX_PIECES = 3000
TOUCHING = np.ones((3, 3), bool)


class Piece(NamedTuple):
    top: int
    left: int
    mask: np.ndarray  # of its box

    @property
    def height(self) -> int:
        return int(self.mask.shape[0])

    @property
    def width(self) -> int:
        return int(self.mask.shape[1])

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def borders_touched(self, shape: tuple[int, ...]) -> int:
        return sum((self.top == 0, self.left == 0, self.bottom == shape[0], self.right == shape[1]))


def stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the length of the outline."""
    padded = np.pad(mask, 1)
    steps = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    return 2 * np.count_nonzero(mask) / max(1, steps * np.pi / 4)


def find_strokes(grey: np.ndarray) -> tuple[np.ndarray, list[Piece]]:
    """The ink, with a typical stroke at 1 and printed lines erased, and its pieces."""
    widest = max(grey.shape) if max(grey.shape) <= 32 else int(0.45 * min(grey.shape))
    ink = ink_strength(grey, max(widest, 9) | 1)
    pieces: list[Piece] = []
    level = ink_level(ink)
    # The strongest marks may be a frame or the desk, and hide fainter writing.
    for _ in range(4):
        if level == 0:
            return ink, []
        pieces = _pieces(ink, level)
        if not _erase_clutter(ink, level, pieces):
            break
        strongest, level = level, ink_level(ink)
        if level < strongest / 10:
            level = 0
    return ink / max(level, 1), pieces


def _pieces(ink: np.ndarray, level: float) -> list[Piece]:
    labels, count = ndimage.label(ink > FAINT * level, TOUCHING)
    firm = np.bincount(labels[ink > FIRM * level], minlength=count + 1)
    windows = ndimage.find_objects(labels)
    pieces = []
    for label in np.argsort(-firm, kind="stable")[: min(MAX_PIECES, np.count_nonzero(firm))]:
        rows, columns = window = windows[label - 1]
        pieces.append(Piece(rows.start, columns.start, labels[window] == label))
    return pieces


def _erase_clutter(ink: np.ndarray, level: float, pieces: list[Piece]) -> bool:
    before = ink.copy()
    n_lines = erase_lines(ink, FAINT * level)
    if n_lines == 1 and _is_mostly_gone(before, ink, level) and ink.shape[0] > 1.5 * ink.shape[1]:
        ink[:], n_lines = before, 0  # a 1, tightly cropped
    if n_lines:
        return True
    erased = False
    for piece in pieces[:50]:
        if is_frame(piece.mask) and erase_lines(ink[piece.window], FAINT * level):
            erased = True
        elif _is_surroundings(piece, ink.shape):
            grown = np.zeros(ink.shape, bool)
            grown[piece.window] = piece.mask
            ink[ndimage.maximum_filter(grown, 7)] = 0
            erased = True
    return erased


def _is_mostly_gone(before: np.ndarray, after: np.ndarray, level: float) -> bool:
    return bool(np.count_nonzero(after > FIRM * level) < np.count_nonzero(before > FIRM * level) / 2)


def _is_surroundings(piece: Piece, shape: tuple[int, ...]) -> bool:
    """The desk, a finger or a shadow: it lies along the border, and keeps out of the middle."""
    if min(shape) <= 32 or not piece.borders_touched(shape):
        return False
    whole = np.zeros(shape, bool)
    whole[piece.window] = piece.mask
    contact = sum(map(np.count_nonzero, (whole[0], whole[-1], whole[:, 0], whole[:, -1])))
    outline = 2 * np.count_nonzero(piece.mask) / stroke_width(piece.mask)
    return bool(contact > 0.25 * outline and contact > 0.1 * min(shape))
