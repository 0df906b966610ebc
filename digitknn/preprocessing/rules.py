"""Which straight lines are rules: underlines, ruled and squared paper, walls, combs and frames.

A straight stroke of a digit looks just like one. So a line counts only if it is dotted, part of a
grid, or much longer than the digits are high.
"""

import numpy as np

from digitknn.preprocessing.components import Components, find_components, typical_height
from digitknn.preprocessing.erasing import Rule, erase
from digitknn.preprocessing.filters import labelled
from digitknn.preprocessing.ink import ink_level
from digitknn.preprocessing.tracing import Trace

# Lengths, in heights of a digit.
LEVEL_RULE, SPANNING_RULE = 1.7, 1.3  # a rule that spans the picture may go on beyond it
OVERHANG = 0.15  # an underline reaches further past its digits than their own feet do
# Shares of the picture's side.
SPANNING_LEVEL, SPANNING_UPRIGHT = 0.95, 0.7  # a wall ends at its cell, within the picture
AT_THE_SIDE = 0.35  # from the middle; a lone upright line further out is a wall, and no 1

SAME_PEN = 0.9  # of the strokes' width; an underline is thinner
THIN = 12  # length over thickness, for a line that is in no grid
THIN_TOOTH = 9  # the same for the teeth of a comb, which are short
MEETING = 2.5  # pixels by which two rules may fall short of each other
RIGHT_ANGLE = 0.05  # radians that they may be off
TALL_BOX = 1.25  # height over width; a taller empty box is an angular 0
BOX_INSET = 0.1  # of a box's width, which may hold the blur of its own walls
ALIKE_TEETH, END_TOOTH = 0.12, 0.2  # of a tooth's length: how they differ, and the base's overhang
MIN_HEIGHT = 5  # pixels; nothing lower can be read
MAX_STROKES = 4  # long and straight ones in a digit; ruled paper has more
HIDDEN_WRITING = 10  # writing may be so many times fainter than the rules around it


def choose_rules(
    lines: list[Rule], ink: np.ndarray, mask: np.ndarray, level: float, is_drawing: bool
) -> list[Rule]:
    """`lines` were traced in `mask`, which is the visible part of `ink`."""
    levels = [line for line in lines if not line.upright and not line.dotted]
    uprights = [line for line in lines if line.upright]
    rules = [line for line in lines if line.dotted] + _in_grids(levels, uprights, mask)
    for base in _others(levels, rules):
        if teeth := _teeth(base.trace, uprights):
            rules += [base, *_others(teeth, rules)]
    suspects = [
        line
        for line in _others(levels + uprights, rules)
        if line.trace.length >= THIN * line.trace.thickness
        and (not line.upright or line.trace.length >= SPANNING_UPRIGHT * len(ink))
    ]
    if not suspects:
        return rules
    rest = erase(ink, rules + suspects, level)
    return rules + _too_long(suspects, _writing_in(rest, level), mask, is_drawing)


def _others(lines: list[Rule], taken: list[Rule]) -> list[Rule]:
    ids = set(map(id, taken))
    return [line for line in lines if id(line) not in ids]


def _in_grids(levels: list[Rule], uprights: list[Rule], mask: np.ndarray) -> list[Rule]:
    """The lines that each meet two others at right angles, which do so too."""
    if min(len(levels), len(uprights)) < 2:
        return []
    meet = _meetings([line.trace for line in levels], [line.trace for line in uprights])
    while True:
        kept = meet & (meet.sum(axis=0) >= 2) & (meet.sum(axis=1, keepdims=True) >= 2)
        if np.array_equal(kept, meet):
            break
        meet = kept
    across = [levels[n] for n in np.flatnonzero(meet.any(axis=1))]
    down = [uprights[n] for n in np.flatnonzero(meet.any(axis=0))]
    if len(down) == 2 and len(across) <= 3 and _is_angular_digit(across, down, mask):
        return []
    return across + down


def _is_angular_digit(across: list[Rule], down: list[Rule], mask: np.ndarray) -> bool:
    """Whether an empty box is rather a 0, 6, 8 or 9 of straight strokes."""
    rows, columns = (sorted(int(r.trace.middles.mean()) for r in rules) for rules in (across, down))
    inset = int(2 * down[0].trace.thickness + BOX_INSET * (columns[1] - columns[0]))
    inside = mask[rows[0] + inset : rows[1] - inset, columns[0] + inset : columns[1] - inset]
    is_tall = max(r.trace.length for r in down) > TALL_BOX * max(r.trace.length for r in across)
    is_bold = min(r.trace.length / r.trace.thickness for r in across) < THIN
    return (is_tall or is_bold) and not inside.any()


def _meetings(levels: list[Trace], uprights: list[Trace]) -> np.ndarray:
    """(levels, uprights): whether the two meet at a right angle."""

    def described(traces: list[Trace]) -> np.ndarray:
        return np.array([(t.start, t.stop, t.thickness, t.slope, t.middles[0]) for t in traces]).T

    left, right, thickness, slope, first_y = described(levels)[:, :, None]
    top, bottom, width, lean, first_x = described(uprights)[:, None]
    y = (first_y + slope * (first_x - lean * top - left)) / (1 - slope * lean)
    x, give = first_x + lean * (y - top), MEETING + np.maximum(thickness, width)
    is_near = (left - give <= x) & (x <= right + give) & (top - give <= y) & (y <= bottom + give)
    is_square = np.abs(slope + lean) < RIGHT_ANGLE + 1 / np.minimum(right - left, bottom - top)
    return np.asarray(is_near & is_square)


def _teeth(base: Trace, uprights: list[Rule]) -> list[Rule]:
    """The walls of a comb that is open at the top: all alike, and one at each end of its base."""
    shorter = [line for line in uprights if line.trace.length < base.length]
    if len(shorter) < 3:
        return []
    standing = [shorter[n] for n in np.flatnonzero(_meetings([base], [r.trace for r in shorter]))]
    if len(standing) < 3:
        return []
    places = np.array([line.trace.middles[-1] for line in standing])
    last = standing[places.argmax()].trace
    if max(places.min() - base.start, base.stop - places.max()) > END_TOOTH * last.length + MEETING:
        return []
    teeth = [
        line
        for line in standing
        if abs(line.trace.length - last.length) <= ALIKE_TEETH * last.length + MEETING
        and line.trace.thickness <= last.thickness + 1
        and line.trace.length >= THIN_TOOTH * line.trace.thickness
    ]
    return teeth if len(teeth) >= 3 else []


def _writing_in(rest: np.ndarray, level: float) -> Components:
    rest_level = min(level, ink_level(rest))
    return find_components(rest / (rest_level if rest_level > level / HIDDEN_WRITING else level))


def _too_long(
    suspects: list[Rule], found: Components, mask: np.ndarray, is_drawing: bool
) -> list[Rule]:
    """`found` is the ink without the suspects. It tells how high the digits are."""
    is_writing = found.height >= MIN_HEIGHT
    height = typical_height(found.height[is_writing], found.area[is_writing])
    wholes, rules = labelled(mask), list[Rule]()
    for line in suspects:
        trace, side = line.trace, mask.shape[not line.upright]
        is_attached = np.isin(found.labels, found.image[line.pixels(mask.shape, margin=2)])
        spans = trace.length >= (SPANNING_UPRIGHT if line.upright else SPANNING_LEVEL) * side
        needed = SPANNING_RULE if spans else LEVEL_RULE
        if not line.upright:
            is_rule = trace.length >= needed * found.height[is_attached].max(initial=height)
            is_rule = is_rule and not _is_part_of_writing(trace, found, np.flatnonzero(is_attached))
        else:
            if not rules:  # other suspects may be strokes of the same digit
                is_own = mask & np.isin(wholes, wholes[line.pixels(mask.shape, margin=0)])
                is_attached = np.isin(found.labels, found.image[is_own])
            if (is_writing & ~is_attached).any():
                is_rule = trace.length >= needed * height
            else:  # it may be the stem of the only digit
                is_aside = abs(trace.middles.mean() / mask.shape[1] - 1 / 2) > AT_THE_SIDE
                is_rule = (bool(rules) and not height) or (is_aside and not is_drawing)
        if is_rule and not (is_drawing and _is_stroke_of_digit(line, wholes, len(suspects))):
            rules.append(line)
    return rules


def _is_part_of_writing(trace: Trace, found: Components, attached: np.ndarray) -> bool:
    """The feet of 222 make a line too. But it is of the same pen, and ends where they do."""
    attached = attached[found.height[attached] > 3 * trace.thickness]
    if len(attached) == 0:
        return False
    rows, columns = found.window(attached)
    overhang = max(columns.start - trace.start, 0) + max(trace.stop - columns.stop, 0)
    is_same_pen = trace.thickness > SAME_PEN * found.pen(attached)
    return overhang < OVERHANG * (rows.stop - rows.start) and is_same_pen


def _is_stroke_of_digit(line: Rule, wholes: np.ndarray, n_suspects: int) -> bool:
    """Whether it is part of connected ink that has the proportions of one digit."""
    rows = np.flatnonzero((wholes == wholes[line.pixels(wholes.shape, margin=0)].max()).any(axis=1))
    return n_suspects <= MAX_STROKES and line.trace.length < SPANNING_RULE * len(rows)
