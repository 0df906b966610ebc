"""Dark ink on light paper -> the ink that may be handwriting."""

from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.components import HIGH, LOW, Components, find_components, stroke_width
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.ink import black_top_hat, ink_level
from digitknn.preprocessing.paper import has_flat_paper
from digitknn.preprocessing.rulings import Rule, erase_rules

PALE = 40  # grey levels
# On quiet paper, fainter ink counts: a point is often a light touch.
NOISE_MARGIN = 6  # of the high threshold over the paper's noise


class Strokes(NamedTuple):
    ink: np.ndarray  # a typical stroke is 1
    components: Components
    walls: list[Rule]  # the upright rules that were erased
    is_drawing: bool


def find_strokes(grey: np.ndarray) -> Strokes:
    is_drawing = has_flat_paper(grey)
    ink = black_top_hat(grey, is_drawing)
    level, walls = ink_level(ink), []
    # The strongest marks may be a frame or the desk, and hide fainter writing.
    for _ in range(4):
        if level == 0:
            break
        rules = erase_rules(ink, level, is_drawing)
        walls += [rule for rule in rules if rule.upright]
        # A drawing has no desk.
        if not (rules or (not is_drawing and _erase_surroundings(ink, level))):
            break
        strongest, level = level, ink_level(ink)
        if level < strongest / 10:
            level = 0
    ink /= max(level, 1)
    marked = ink > LOW
    paper = ink[~dilated(marked, 5)]
    noise = float(np.sqrt(np.square(paper).mean())) if paper.size else 0
    # Pale writing has even strokes on quiet paper. The paper's own texture has neither.
    is_blank = not marked.any() or (level < PALE and (ink[marked].mean() < 0.6 or noise > 0.11))
    high = np.inf if is_blank or level == 0 else min(max(NOISE_MARGIN * noise, LOW), HIGH)
    return Strokes(ink, find_components(ink, LOW, high), walls, is_drawing)


def _erase_surroundings(ink: np.ndarray, level: float) -> bool:
    """The desk, a finger or a shadow: it lies along the border, and keeps out of the middle."""
    if min(ink.shape) <= 32 or _contact(ink > LOW * level) <= 0.05 * min(ink.shape):
        return False
    found, erased = find_components(ink, LOW * level, HIGH * level), False
    at_border = np.flatnonzero(found.touches_border())
    for n in at_border[np.argsort(-found.area[at_border])[:20]]:
        if (
            found.height[n] < len(ink) / 4 < found.top[n] < 0.7 * len(ink)
            and found.width[n] < len(ink) / 2
        ):
            continue  # it may be a minus sign
        whole, pen = found.image == found.labels[n], stroke_width(found.mask(n))
        outline = 2 * found.area[n] / pen
        is_blob = outline < 12 * pen
        middle = whole[tuple(slice(side // 3, -side // 3) for side in ink.shape)]
        needed = max((0.12 if is_blob else 0.25) * outline, 0.05 * min(ink.shape))
        is_shadows_edge = (
            level < 1.5 * PALE
            and (found.height[n] == len(ink) or found.width[n] == ink.shape[1])
            and min(ink.shape) > 100
        )
        if is_shadows_edge or (_contact(whole) > needed and not middle.any()):
            ink[dilated(whole, 7 if min(ink.shape) > 64 else 3)] = 0
            erased = True
    return erased


def _contact(mask: np.ndarray) -> int:
    """How many of its pixels lie on the border."""
    return sum(map(np.count_nonzero, (mask[0], mask[-1], mask[:, 0], mask[:, -1])))
