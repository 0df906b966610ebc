"""Ways to see a page. Cleaning only proposes: where the first is in doubt, the others compete."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing import Page
from digitknn.preprocessing.cleaning import find_ink, find_strokes
from digitknn.preprocessing.components import LOW, Components, typical_height
from digitknn.preprocessing.paper import dark_on_light
from digitknn.preprocessing.single import lone_digit
from digitknn.reading.cells import TablePage, lines_in_cells
from digitknn.reading.lines import Line, as_one_digit, find_lines

# A second guess costs as much as the first, so it is tried only where that one's probability is
# under a limit. Those that seldom help have a lower one.
DOUBTFUL, EVEN_ODDS, UNLIKELY = 0.85, 0.5, 0.25


class Guess(NamedTuple):
    name: str
    tried_under: float = DOUBTFUL
    erases: bool = True  # rules, and what intrudes from the border
    cuts: bool = True  # connected ink, into pieces
    on_a_desk: bool = True  # if the paper seems to lie on one
    is_local: bool = True  # ink is judged against the ink around it, and not the page's
    low: float = LOW  # of a stroke; fainter ink is paper
    height: float = 1  # of a line's digits, against that of its components
    width: float = 1  # that the writing is stretched to
    is_one_digit: bool = False


FIRST = Guess("first")
ONE_DIGIT = Guess("one digit", low=0.2, is_one_digit=True)
NOTHING_ERASED = Guess("nothing erased", erases=False, cuts=False)
SECOND = (
    ONE_DIGIT,
    NOTHING_ERASED,
    Guess("no desk", on_a_desk=False),
    Guess("only dark ink", is_local=False, low=0.45),
    Guess("lower line", UNLIKELY, height=0.72),  # in old hands, 5, 7 and 9 hang below
    Guess("narrower", EVEN_ODDS, width=0.8),
    Guess("wider", UNLIKELY, width=1.25),
)


@dataclass(frozen=True, eq=False)
class Layout:
    """A page as one guess sees it."""

    guess: Guess
    page: Page
    ink: np.ndarray  # as the guess judges it
    found: Components
    lines: list[Line]

    @functools.cached_property
    def members(self) -> np.ndarray:
        """The components that are in a line."""
        return np.concatenate([line.members for line in self.lines])

    @functools.cached_property
    def digit_height(self) -> float:
        """Of the page's main writing: a line counts by the area of its ink, at a standard size."""
        heights = np.array([line.height for line in self.lines])
        areas = np.array([self.found.area[line.members].sum() for line in self.lines])
        return typical_height(heights, (areas / heights**2) ** 2)


def first_layout(page: Page) -> Layout:
    return _layout(FIRST._replace(is_one_digit=page.single), page, page.relative_ink, page.strokes)


def second_layout(first: Layout, guess: Guess) -> Layout | None:
    """None where the guess makes no difference."""
    page, guess = first.page, guess._replace(is_one_digit=guess.is_one_digit or first.page.single)
    if not guess.on_a_desk:
        if page.with_surroundings is None:
            return None
        ink = find_ink(dark_on_light(page.with_surroundings))
        page = replace(page, found=ink, with_surroundings=None)
    if not guess.erases:
        if page.found.whole is page.ink:
            return None
        page = replace(page, found=page.found._replace(cleaned=page.found.whole, rules=[]))
    if (guess.height, guess.width) != (1, 1):
        lines = [line._replace(height=guess.height * line.height) for line in first.lines]
        return replace(first, guess=guess, lines=lines)
    seen = page.relative_ink if guess.is_local else page.ink
    return _layout(guess, page, seen, find_strokes(seen, page.found.level, guess.low))


def _layout(guess: Guess, page: Page, ink: np.ndarray, found: Components) -> Layout:
    if isinstance(page, TablePage):
        lines = [] if guess.is_one_digit else lines_in_cells(page, found)
    elif guess.is_one_digit:
        members = lone_digit(found)
        lines = [as_one_digit(found, members)] if len(members) else []
    else:
        lines = find_lines(found)
    return Layout(guess, page, ink, found, lines)
