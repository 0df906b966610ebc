"""Forced alignment: the path through a number's ink that spells its label."""

import math

import numpy as np

from digitknn.preprocessing import Box
from digitknn.reading.choosing import is_at_any
from digitknn.reading.costs import SYMBOLS
from digitknn.reading.glyphs import Glyph, Stretch
from digitknn.reading.paths import cheapest_paths, spelling
from digitknn.reading.reader import Findings

# In costs: a label that is so much less likely than the best reading is not what was written.
MISFIT = 11
MAX_LABEL = 200  # characters


def symbols_of(text: str) -> list[int]:
    """Gaps are no symbols."""
    return [SYMBOLS.index(c) for c in text.replace(",", ".") if c in SYMBOLS]


def align(findings: Findings, text: str, box: Box | None) -> list[tuple[int, np.ndarray]] | None:
    """Each digit and its image, by the guess that fits best. `box` is in the picture's pixels."""
    symbols, best, least = symbols_of(text), None, float(MISFIT)
    plausible = {draft for choice in findings.choices for draft, _ in choice.plausible}
    first, *seconds = findings.views
    views = [first, *(view for view in seconds if plausible.intersection(view.drafts))]
    for view in views if len(text) <= MAX_LABEL else ():
        glyphs = view.glyphs
        if box:
            places = [np.array(view.layout.page.in_picture(glyph.box)) for glyph in glyphs]
            is_inside = is_at_any(places, [np.array(box)])
            glyphs = [glyph for glyph, inside in zip(glyphs, is_inside, strict=True) if inside]
        if glyphs and (found := _spell(Stretch.under(glyphs), symbols))[0] < least:
            least, best = found
    digits = [glyph for glyph in best or () if glyph.is_digit]
    return [(g.symbol, g.lattice.evidence.images[g.row]) for g in digits] or None


def _spell(stretch: Stretch, symbols: list[int]) -> tuple[float, list[Glyph]]:
    """The best path that spells them, and what it costs more than the best of all."""
    graph = spelling(stretch.runs, stretch.costs, symbols, marks_are_free=True)
    last = (stretch.n_pieces + 1) * (len(symbols) + 1) - 1
    cost, path = next(cheapest_paths(graph, stretch.costs, last), (math.inf, []))
    return cost - next(stretch.readings())[0], stretch.glyphs(path)
