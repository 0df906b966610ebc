"""Taking rules out of the ink, and leaving the strokes that cross them."""

from typing import NamedTuple

import numpy as np

from digitknn.preprocessing.components import LOW
from digitknn.preprocessing.filters import dilated, labelled, quantile
from digitknn.preprocessing.tracing import Trace

SOFT_EDGE = 0.9  # pixels on each side of a rule, which are erased with it
RULE_QUANTILE = 0.6  # of the ink along a rule; the darker part is strokes that cross it
DARKER = 1.4  # than the rule; such ink is a stroke that lies along it
HIDES_STROKES = 0.7  # of a typical stroke; a fainter rule lets a stroke show
ARCH = 4  # widths of a rule's band; it may hide the bottom of a loop this wide


class Rule(NamedTuple):
    trace: Trace  # for an upright one, in the transposed picture
    upright: bool
    dotted: bool = False

    def pixels(self, shape: tuple[int, ...], margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of its band, both (across, along)."""
        trace, reach = self.trace, int(self.trace.thickness / 2 + margin + 0.5)
        across = np.rint(trace.middles).astype(int) + np.arange(-reach, reach + 1)[:, None]
        across = across.clip(0, shape[self.upright] - 1)
        along = np.broadcast_to(np.arange(trace.start, trace.stop), across.shape)
        return (along, across) if self.upright else (across, along)


def erase(ink: np.ndarray, rules: list[Rule], level: float) -> np.ndarray:
    """A rule stays where a stroke touches it, where it closes a loop, and where it is darker."""
    bands = [rule.pixels(ink.shape, SOFT_EDGE) for rule in rules]
    rest = ink.copy()
    for band in bands:
        rest[band] = 0
    strokes = labelled(rest > LOW * level)
    in_bands = np.zeros(ink.shape, np.uint8)
    for rule, band in zip(rules, bands, strict=True):
        values = ink[band]
        rows, columns = rule.pixels(ink.shape, SOFT_EDGE + 1)
        above, below = strokes[rows[[0, -1]], columns[[0, -1]]]
        is_touched = (above > 0) | (below > 0)
        is_kept = is_touched | (_widened(above > 0, len(values)) & _widened(below > 0, len(values)))
        strength = quantile(values.max(axis=0), RULE_QUANTILE)
        if not rule.upright and (strength > HIDES_STROKES * level or rule.dotted):
            is_kept |= _under_arches(above, longest=ARCH * len(values))
        is_darker = (values > DARKER * strength) & (not rule.dotted)
        kept = np.maximum(rest[band], values * (is_kept | is_darker))
        # Where two rules cross, each looks like a darker stroke on the other.
        in_bands[band] += 1
        is_bare = ~_widened(is_touched, len(values) + 2)
        rest[band] = np.where((in_bands[band] > 1) & is_bare, 0, kept)
    return rest


def _widened(flags: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(dilated(flags[None], size | 1)[0])


def _under_arches(strokes: np.ndarray, longest: int) -> np.ndarray:
    """The columns between two feet of one stroke. `strokes` labels what stands on a rule."""
    feet = np.flatnonzero(strokes)
    is_arch = (np.diff(strokes[feet]) == 0) & (np.diff(feet) <= longest)
    after_foot = feet.searchsorted(np.arange(len(strokes)))
    return np.asarray(np.concatenate([[False], is_arch, [False]])[after_foot])
