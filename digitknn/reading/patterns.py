"""The likeliest reading of a number that matches a regular expression."""

import itertools
import math
import re
from collections.abc import Iterator

from digitknn.errors import InputError
from digitknn.reading.choosing import Choice
from digitknn.reading.costs import NOTHING
from digitknn.reading.glyphs import Glyph, Stretch

MAX_PATHS = 300  # of each draft
# In costs: a reading that is 3,000 times less likely than the best is not what was written.
NEAR = 8


def as_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"the pattern {pattern!r} is no regular expression: {error}") from error


def best_match(choice: Choice, pattern: re.Pattern[str]) -> tuple[str, list[Glyph]] | None:
    """Among the best paths of all drafts at its place. None if no near one matches."""
    best, room = None, NEAR - math.log(choice.probability)
    for draft, probability in choice.plausible:
        for extra, glyphs in _near_readings(draft.glyphs):
            if extra - math.log(probability) >= room:
                break
            if text := _matching_text(glyphs, pattern):
                best, room = (text, glyphs), extra - math.log(probability)
    return best


def _near_readings(glyphs: list[Glyph]) -> Iterator[tuple[float, list[Glyph]]]:
    """Each with what it costs more than the cheapest."""
    readings = itertools.islice(Stretch.under(glyphs).readings(), MAX_PATHS)
    least, first = next(readings)
    yield 0, first
    yield from ((cost - least, others) for cost, others in readings)


def _matching_text(glyphs: list[Glyph], pattern: re.Pattern[str]) -> str | None:
    """A point and a comma are hard to tell apart, so the pattern may have either."""
    digits = [glyph for glyph in glyphs if glyph.is_digit]
    if not digits or any(g.lattice.evidence.shares[g.row, g.symbol] == 0 for g in digits):
        return None
    text = "".join(glyph.text for glyph in glyphs if glyph.symbol != NOTHING)
    spellings = text, text.replace(",", "."), text.replace(".", ",")
    return next(filter(pattern.fullmatch, spellings), None)
