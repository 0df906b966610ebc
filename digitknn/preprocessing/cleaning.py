"""Dark ink on light paper -> all of its ink, and a proposal of what is left without the rules."""

from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.components import HIGH, LOW, Components, find_components
from digitknn.preprocessing.erasing import Rule, erase
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.ink import black_top_hat, ink_level, local_level
from digitknn.preprocessing.paper import has_flat_paper
from digitknn.preprocessing.rules import HIDDEN_WRITING, MIN_HEIGHT, choose_rules
from digitknn.preprocessing.tracing import trace_dots, trace_lines

ROUNDS = 4  # the strongest marks may be a frame or the desk, and hide fainter rules and writing
VISIBLE = 0.25  # of the strokes nearby; rules are often fainter than the writing
PALE = 40  # grey levels; paler ink may be the paper's own texture
EVEN, QUIET = 0.6, 0.11  # of a typical stroke: pale writing's mean, and the noise around it
NOISE_MARGIN = 6  # times the noise, which a mark must reach: a point is often a light touch

# The desk, a finger or a shadow lies along the border for so much of the shorter side, and of its
# own outline. A blob, whose outline is at most so many widths, needs half as much.
CONTACT, CONTACT_OF_OUTLINE, BLOB = 0.05, 0.25, 12
MIN_SIDE, PHOTO_SIDE = 32, 100  # pixels: a smaller picture has no desk, or no shadow
SHADOW = 60  # grey levels; the edge of a shadow is paler
WALL = 3  # height over width, of a thick or double rule that runs past the writing
LARGEST_FEW = 20


class Ink(NamedTuple):
    """Both images have a typical stroke at 1."""

    whole: np.ndarray  # with nothing erased
    cleaned: np.ndarray  # `whole` itself, if there was nothing to erase
    level: float  # the grey levels of a typical stroke, or 0 if there is none
    lines: list[Rule]  # all that are straight
    rules: list[Rule]  # those that were erased
    is_drawing: bool


def find_ink(grey: np.ndarray) -> Ink:
    is_drawing = has_flat_paper(grey)
    whole = cleaned = black_top_hat(grey, is_drawing)
    level, lines, rules = ink_level(whole), list[Rule](), list[Rule]()
    for _ in range(ROUNDS):
        if level == 0:
            break
        relative = cleaned / local_level(cleaned, level)
        seen = _straight_lines(relative)
        chosen = choose_rules(seen, cleaned, relative > VISIBLE, level, is_drawing)
        lines, rules = lines + seen, rules + chosen
        if chosen:
            cleaned = erase(cleaned, chosen, level)
        elif not is_drawing and (intruders := _intruders(cleaned, level)).any():
            cleaned = cleaned * ~intruders
        else:
            break
        strongest, level = level, ink_level(cleaned)
        if level < strongest / HIDDEN_WRITING:
            cleaned, level = np.zeros_like(cleaned), strongest
            break
    scaled = whole / max(level, 1)
    cleaned = scaled if cleaned is whole else cleaned / max(level, 1)
    return Ink(scaled, cleaned, level, lines, rules, is_drawing)


def against_surroundings(ink: np.ndarray, level: float) -> np.ndarray:
    """With pale writing made up to full strength. `level` is what 1 stands for, in grey levels."""
    return np.asarray(ink * level / local_level(ink * level, level)) if level else ink


def find_strokes(ink: np.ndarray, level: float, low: float = LOW) -> Components:
    """The components of `ink`, or none if it is only the paper's texture."""
    marked = ink > LOW
    paper = ink[~dilated(marked, 5)]
    noise = float(np.sqrt(np.square(paper).mean())) if paper.size else 0
    is_texture = level < PALE and (not marked.any() or ink[marked].mean() < EVEN or noise > QUIET)
    high = min(max(NOISE_MARGIN * noise, low), HIGH * low / LOW)
    return find_components(ink, low, np.inf if is_texture or level == 0 else high)


def _straight_lines(ink: np.ndarray) -> list[Rule]:
    levels, uprights = trace_lines(ink > VISIBLE)
    return [
        *(Rule(trace, upright=False) for trace in levels),
        *(Rule(trace, upright=True) for trace in uprights),
        *(Rule(trace, upright=False, dotted=True) for trace in trace_dots(find_components(ink))),
    ]


def _intruders(ink: np.ndarray, level: float) -> np.ndarray:
    """The desk, a finger, a shadow or a wall: it lies along the border, and not in the middle."""
    (height, width), side = ink.shape, min(ink.shape)
    intruders = np.zeros(ink.shape, bool)
    if side <= MIN_SIDE or _contact(ink > LOW * level) <= CONTACT * side:
        return intruders
    found = find_components(ink / level)
    may_be_minus = (found.height < height / 4) & (found.width < height / 2)
    may_be_minus &= (found.top > height / 4) & (found.bottom < height * 3 / 4)
    at_border = np.flatnonzero(found.touches_border() & ~may_be_minus)
    for n in at_border[np.argsort(-found.area[at_border])[:LARGEST_FEW]]:
        own, pen = found.image == found.labels[n], found.pen([n])
        outline = 2 * found.area[n] / pen
        needed = CONTACT_OF_OUTLINE * outline / (2 if outline < BLOB * pen else 1)
        in_middle = own[height // 3 : -height // 3, width // 3 : -width // 3].any()
        crosses = found.height[n] == height or found.width[n] == width
        is_shadow = level < SHADOW and crosses and side > PHOTO_SIDE
        is_wall = found.height[n] == height and WALL * found.width[n] < height
        is_wall = is_wall and not in_middle and found.area[n] < found.area.sum() - pen * MIN_HEIGHT
        if is_shadow or is_wall or (_contact(own) > max(needed, CONTACT * side) and not in_middle):
            intruders |= own
    return dilated(intruders, 7 if side > 2 * MIN_SIDE else 3)


def _contact(mask: np.ndarray) -> int:
    """How many of its pixels lie on the border."""
    return sum(map(np.count_nonzero, (mask[0], mask[-1], mask[:, 0], mask[:, -1])))
