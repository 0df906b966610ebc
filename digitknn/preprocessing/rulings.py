"""Erasing rules: underlines, ruled and squared paper, cell walls, comb boxes and frames.

A straight stroke of a digit looks just like one. So a line counts only if it is part of a grid, or
much longer than the digits are high.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digitknn.preprocessing.components import (
    EIGHT_CONNECTED,
    HIGH,
    LOW,
    Components,
    find_components,
    stroke_width,
    typical_height,
)
from digitknn.preprocessing.filters import dilated
from digitknn.preprocessing.ink import ink_level
from digitknn.preprocessing.tracing import Trace, trace_lines

VISIBLE = 0.25  # of a typical stroke; rules are often fainter than the writing
# Lengths, in heights of a digit.
LEVEL_RULE, SPANNING_RULE = 1.7, 1.3
SPANNING = 0.7  # of the picture's side
ARCH = 4  # widths of a rule's band; it may hide the bottom of a loop this wide
OVERHANG = 0.15  # an underline reaches further past its digits
SAME_PEN = 0.9  # and is thinner than this share of their strokes
THIN = 12  # length over thickness, for a line that is in no grid


class Rule(NamedTuple):
    trace: Trace  # for an upright one, in the transposed picture
    upright: bool

    def pixels(self, shape: tuple[int, ...], margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of its band, both (across, along)."""
        trace, reach = self.trace, int(self.trace.thickness / 2 + margin + 0.5)
        across = np.rint(trace.middles).astype(int) + np.arange(-reach, reach + 1)[:, None]
        across = across.clip(0, shape[self.upright] - 1)
        along = np.broadcast_to(np.arange(trace.start, trace.stop), across.shape)
        return (along, across) if self.upright else (across, along)


def erase_rules(ink: np.ndarray, level: float, is_drawing: bool) -> list[Rule]:
    """Changes `ink`, and returns what was erased."""
    mask, height = ink > VISIBLE * level, len(ink)
    levels = [Rule(trace, upright=False) for trace in trace_lines(mask)]
    shortest = 0 if levels else SPANNING * height
    uprights = [Rule(trace, upright=True) for trace in trace_lines(mask.T, shortest)]
    rules = _in_grids(levels, uprights, mask)
    in_grid = set(map(id, rules))
    for base in (rule for rule in levels if id(rule) not in in_grid):
        if len(teeth := _teeth(base.trace, uprights)) >= 3:
            rules += [base, *teeth]
    in_grid = set(map(id, rules))
    suspects = [
        rule
        for rule in levels + uprights
        if id(rule) not in in_grid
        and rule.trace.length >= THIN * rule.trace.thickness
        and (not rule.upright or rule.trace.length >= SPANNING * height)
    ]
    if suspects:
        rules += _too_long(
            suspects, _without(ink, rules + suspects, level), mask, level, is_drawing
        )
    if rules:
        ink[:] = _without(ink, rules, level)
    return rules


def _in_grids(levels: list[Rule], uprights: list[Rule], mask: np.ndarray) -> list[Rule]:
    """The lines that each meet two others at right angles, which do so too."""
    if min(len(levels), len(uprights)) < 2:
        return []
    meet = np.array([[_meet(a.trace, b.trace) for b in uprights] for a in levels])
    while True:
        kept = meet & (meet.sum(axis=0) >= 2) & (meet.sum(axis=1, keepdims=True) >= 2)
        if np.array_equal(kept, meet):
            break
        meet = kept
    across = [levels[n] for n in np.flatnonzero(meet.any(axis=1))]
    down = [uprights[n] for n in np.flatnonzero(meet.any(axis=0))]
    if len(down) == 2 and len(across) <= 3:  # a box, or an angular 0, 6, 8 or 9
        rows, columns = (sorted(r.trace.middles.mean() for r in rules) for rules in (across, down))
        inset = int(2 * down[0].trace.thickness + 0.1 * (columns[1] - columns[0]))
        inside = mask[
            int(rows[0]) + inset : int(rows[1]) - inset,
            int(columns[0]) + inset : int(columns[1]) - inset,
        ]
        is_tall = max(r.trace.length for r in down) > 1.25 * max(r.trace.length for r in across)
        is_bold = min(r.trace.length / r.trace.thickness for r in across) < THIN
        if (is_tall or is_bold) and not inside.any():
            return []
    return across + down


def _meet(level: Trace, upright: Trace) -> bool:
    give = 2.5 + max(level.thickness, upright.thickness)
    x = upright.middles[upright.length // 2]
    for _ in range(2):
        y = level.middles[min(max(int(x) - level.start, 0), level.length - 1)]
        x = upright.middles[min(max(int(y) - upright.start, 0), upright.length - 1)]
    is_near = (
        level.start - give <= x <= level.stop + give
        and upright.start - give <= y <= upright.stop + give
    )
    return bool(
        is_near and abs(level.slope + upright.slope) < 0.05 + 1 / min(level.length, upright.length)
    )


def _too_long(
    suspects: list[Rule], rest: np.ndarray, mask: np.ndarray, level: float, is_drawing: bool
) -> list[Rule]:
    """`rest` is the ink without the suspects. It tells how high the digits are."""
    rest_level = min(level, ink_level(rest))
    level = rest_level if rest_level > level / 10 else level
    found = find_components(rest, LOW * level, HIGH * level)
    is_writing = found.height >= 5
    height = typical_height(found.height[is_writing], found.area[is_writing])
    rules: list[Rule] = []
    for rule in suspects:
        trace, side = rule.trace, mask.shape[not rule.upright]
        is_attached = np.isin(found.labels, found.image[rule.pixels(mask.shape, margin=2)])
        needed = (
            SPANNING_RULE
            if trace.length >= (SPANNING if rule.upright else 0.95) * side
            else LEVEL_RULE
        )
        if not rule.upright:
            is_rule = trace.length >= needed * found.height[is_attached].max(initial=height)
            is_rule = is_rule and not _is_part_of_writing(trace, found, np.flatnonzero(is_attached))
        elif (is_writing & ~(is_attached if rules else _joined(rule, found, mask))).any():
            is_rule = trace.length >= needed * height
        else:  # it may be the stem of the only digit
            place = trace.middles.mean() / mask.shape[1]
            is_rule = (bool(rules) and not height) or (abs(place - 0.5) > 0.35 and not is_drawing)
        if is_rule:
            rules.append(rule)
    return rules


def _joined(rule: Rule, found: Components, mask: np.ndarray) -> np.ndarray:
    """Which components hang together with a rule, if only through other suspects."""
    wholes = ndimage.label(mask, EIGHT_CONNECTED)[0]
    is_own = mask & np.isin(wholes, wholes[rule.pixels(mask.shape, margin=0)])
    return np.isin(found.labels, found.image[is_own])


def _is_part_of_writing(trace: Trace, found: Components, attached: np.ndarray) -> bool:
    """The feet of 222 make a line too. But it is of the same pen, and ends where they do."""
    attached = attached[found.height[attached] > 3 * trace.thickness]
    if len(attached) == 0:
        return False
    rows, columns = found.window(attached)
    overhang = max(columns.start - trace.start, 0) + max(trace.stop - columns.stop, 0)
    pen = stroke_width(np.isin(found.image[rows, columns], found.labels[attached]))
    return overhang < OVERHANG * (rows.stop - rows.start) and trace.thickness > SAME_PEN * pen


def _teeth(base: Trace, uprights: list[Rule]) -> list[Rule]:
    """The walls of a comb that is open at the top: all alike, and one at each end of its base."""
    standing = [r for r in uprights if r.trace.length < base.length and _meet(base, r.trace)]
    places = np.array([rule.trace.middles[-1] for rule in standing])
    if len(standing) < 3:
        return []
    first, last = standing[places.argmin()].trace, standing[places.argmax()].trace
    if max(places.min() - base.start, base.stop - places.max()) > 0.2 * first.length + 3:
        return []
    return [
        rule
        for rule in standing
        if abs(rule.trace.length - last.length) <= 0.12 * last.length + 2
        and rule.trace.thickness <= last.thickness + 1
        and rule.trace.length >= THIN * 0.75 * rule.trace.thickness
    ]


def _without(ink: np.ndarray, rules: list[Rule], level: float) -> np.ndarray:
    """A rule stays where a stroke touches it, where it closes a loop, and where it is darker."""
    bands = [rule.pixels(ink.shape, margin=0.9) for rule in rules]
    rest = ink.copy()
    for band in bands:
        rest[band] = 0
    strokes = ndimage.label(rest > LOW * level, EIGHT_CONNECTED)[0]
    in_bands = np.zeros(ink.shape, np.uint8)
    for rule, band in zip(rules, bands, strict=True):
        values = ink[band]
        rows, columns = rule.pixels(ink.shape, margin=1.9)
        above, below = strokes[rows[[0, -1]], columns[[0, -1]]]
        strength = np.sort(values.max(axis=0))[int(0.6 * rule.trace.length)]
        is_crossed = _widened(above > 0, len(values)) & _widened(below > 0, len(values))
        is_kept = (above > 0) | (below > 0) | is_crossed | (values > 1.4 * strength)
        if not rule.upright and strength > 0.7 * level:  # a fainter rule cannot hide a stroke
            is_kept |= _under_arches(above, longest=ARCH * len(values))
        kept = np.maximum(rest[band], values * is_kept)
        # Where two rules cross, each looks like a darker stroke on the other.
        in_bands[band] += 1
        is_bare = ~_widened((above > 0) | (below > 0), len(values) + 2)
        rest[band] = np.where((in_bands[band] > 1) & is_bare, 0, kept)
    return rest


def _widened(flags: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(dilated(flags[None], size | 1)[0])


def _under_arches(strokes: np.ndarray, longest: int) -> np.ndarray:
    """The columns between two feet of one stroke. `strokes` labels what stands on a rule."""
    feet = np.flatnonzero(strokes)
    is_arch = (np.diff(strokes[feet]) == 0) & (np.diff(feet) <= longest)
    return (
        np.asarray(
            np.concatenate([[False], is_arch, [False]])[feet.searchsorted(np.arange(len(strokes)))]
        )
        if len(feet)
        else strokes > 0
    )
