"""Whether a page lies upside down or sideways: its characters are then nearer to digits, turned."""

import numpy as np

from digitknn.reading.accounting import is_digit_sized
from digitknn.reading.drafts import View
from digitknn.reading.evidence import Judge

FEWEST, MOST = 4, 24  # characters; fewer may well look alike both ways, and more say no more
NEARER = 0.97  # the turned characters' distance over the upright ones', in the geometric mean


def is_turned(judge: Judge, view: View) -> bool:
    glyphs = [glyph for glyph in view.glyphs if glyph.row >= 0 and is_digit_sized(glyph)]
    if len(glyphs) < FEWEST or len(view.layout.lines) < 2:
        return False
    glyphs = glyphs[:: -(-len(glyphs) // MOST)]
    images = np.array([glyph.lattice.evidence.images[glyph.row] for glyph in glyphs])
    turned = np.concatenate([np.rot90(images, turns, axes=(1, 2)) for turns in (1, 2, 3)])
    upright = np.array([glyph.lattice.evidence.to_digits[glyph.row] for glyph in glyphs])
    ratios = np.log(judge.examine(turned).to_digits.reshape(3, -1) / upright)
    return bool(np.exp(ratios.mean(axis=1).min()) < NEARER)
