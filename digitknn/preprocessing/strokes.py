"""Ink strength -> the pieces of ink that may be handwriting."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn.errors import InputError
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.ink import black_top_hat, ink_level
from digitknn.preprocessing.rulings import erase_lines, find_lines, is_frame

FAINT, FIRM = 0.33, 0.55  # of a typical stroke: a piece is faint ink that touches firm ink
PALE = 40  # grey levels
MAX_PIECES = 3000
TOUCHING = np.ones((3, 3), bool)


class Component(NamedTuple):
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
    steps = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(
        padded[:, 1:] != padded[:, :-1]
    )
    return 2 * np.count_nonzero(mask) / max(1, steps * np.pi / 4)


def find_strokes(grey: np.ndarray) -> tuple[np.ndarray, list[Component]]:
    """The ink, with a typical stroke at 1 and printed lines erased, and its pieces."""
    ink = black_top_hat(grey)
    pieces: list[Component] = []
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
    ink /= max(level, 1)
    return ink, [] if level < PALE and _is_texture(ink) else pieces


def _is_texture(ink: np.ndarray) -> bool:
    """Pale writing has even strokes on quiet paper. The paper's own texture has neither."""
    marked = ink > FAINT
    paper = ink[~dilated(marked, 5)]
    if not marked.any() or paper.size == 0:
        return True
    return bool(ink[marked].mean() < 0.64 or np.square(paper).mean() > 0.09**2)


def _pieces(ink: np.ndarray, level: float) -> list[Component]:
    labels, count = ndimage.label(ink > FAINT * level, TOUCHING)
    firm = np.bincount(labels[ink > FIRM * level], minlength=count + 1)
    windows = ndimage.find_objects(labels)
    firmest = np.argsort(-firm, kind="stable")[: np.count_nonzero(firm)]
    if len(firmest) > MAX_PIECES and firm[firmest[MAX_PIECES]] >= 12:  # more than dust is left
        raise InputError(f"the picture has more than {MAX_PIECES:,} marks: crop it to the digits")
    pieces = []
    for label in firmest[:MAX_PIECES]:
        rows, columns = window = windows[label - 1]
        pieces.append(Component(rows.start, columns.start, labels[window] == label))
    return pieces


def _erase_clutter(ink: np.ndarray, level: float, pieces: list[Component]) -> bool:
    if _erase_rulings(ink, level, pieces):
        return True
    erased = False
    for piece in pieces[:50]:
        if is_frame(piece.mask) and (lines := find_lines(piece.mask)):
            erase_lines(ink[piece.window], lines)
            erased = True
        elif _is_surroundings(piece, ink.shape):
            grown = np.zeros(ink.shape, bool)
            grown[piece.window] = piece.mask
            ink[dilated(grown, 7)] = 0
            erased = True
    return erased


def _erase_rulings(ink: np.ndarray, level: float, pieces: list[Component]) -> bool:
    """Erase lines across the picture, unless they are strokes of a tightly cropped digit."""
    mask = ink > FAINT * level
    lines = find_lines(mask)
    if not lines:
        return False
    unruled = ink.copy()
    erase_lines(unruled, lines)
    rest = unruled > FAINT * level
    main = max(pieces, key=lambda piece: piece.area)
    if len(lines) <= 3 and main.height > 0.8 * len(ink) and main.width < 1.3 * main.height:
        is_lone_stem = len(lines) == 1 and lines[0].upright and rest.sum() < 0.3 * mask.sum()
        reach = min(rest.any(axis=int(line.upright)).mean() for line in lines)
        erased = mask & ~rest
        pen = stroke_width(erased) * ink[erased].sum() / max(1, erased.sum())
        same_pen = not erased.any() or pen > 0.5 * stroke_width(rest) * level
        if is_lone_stem or (reach > 0.4 and same_pen and main.area > 0.7 * mask.sum()):
            return False
    ink[:] = unruled
    return True


def _is_surroundings(piece: Component, shape: tuple[int, ...]) -> bool:
    """The desk, a finger or a shadow: it lies along the border, and keeps out of the middle."""
    if min(shape) <= 32 or not piece.borders_touched(shape):
        return False
    whole = np.zeros(shape, bool)
    whole[piece.window] = piece.mask
    contact = sum(map(np.count_nonzero, (whole[0], whole[-1], whole[:, 0], whole[:, -1])))
    outline = 2 * np.count_nonzero(piece.mask) / stroke_width(piece.mask)
    is_blob = outline < 12 * stroke_width(piece.mask)
    middle = whole[tuple(slice(side // 3, -side // 3) for side in shape)]
    clings = contact > (0.12 if is_blob else 0.25) * outline and contact > 0.05 * min(shape)
    return bool(clings and not middle.any())
