"""One guess's lattices -> drafts: numbers as it reads them, and all that speaks for them."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from digitknn.reading.accounting import account_for, is_digit_sized
from digitknn.reading.cells import TablePage
from digitknn.reading.costs import NOTHING, POINT
from digitknn.reading.glyphs import Glyph, best_glyphs, score
from digitknn.reading.guesses import SECOND, Layout
from digitknn.reading.lattices import Lattice
from digitknn.reading.lines import Line, into_rows
from digitknn.reading.model import Model
from digitknn.reading.readings import Cell
from digitknn.reading.spacing import into_numbers

UNLIKELY = 1e-3  # a smaller probability says no more
# Ink away from any number is worth a word if it is so high beside the page's writing, or if it is
# so likely to be a character.
NOTICEABLE, MAYBE_READ = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class Draft:
    glyphs: list[Glyph]  # from the left, with the unread ones near it
    text: str
    box: np.ndarray  # in the page's ink, like those of `unread`
    line: Line  # where it runs
    cell: Cell | None
    unread: list[np.ndarray]
    is_struck_out: bool
    measures: dict[str, float]


class Unread(NamedTuple):
    box: np.ndarray
    cell: Cell | None


class View(NamedTuple):
    """What one guess makes of a page, or of some of its lines."""

    layout: Layout
    drafts: list[Draft]
    unread: list[Unread]  # away from any number
    glyphs: list[Glyph]  # all of them, in reading order


def view_of(layout: Layout, lattices: list[Lattice], model: Model) -> View:
    page, paths = layout.page, [best_glyphs(score(lattice, model)) for lattice in lattices]
    is_table = isinstance(page, TablePage)
    rows = [[n] for n in range(len(paths))] if is_table else into_rows([x.line for x in lattices])
    drafts, unread, in_order = [], [], []
    for row in rows:
        glyphs = [glyph for n in row for glyph in paths[n]]
        members = lattices[row[0]].line.members
        cell = page.cell_of(layout.found, members) if isinstance(page, TablePage) else None
        numbers, apart = into_numbers(glyphs, page.found.rules)
        drafts += [draft_of(number, cell) for number in numbers]
        unread += [Unread(g.box, cell) for g in apart if _is_noticeable(g, bool(numbers))]
        in_order += glyphs
    return View(layout, drafts, unread, in_order)


def draft_of(glyphs: list[Glyph], cell: Cell | None) -> Draft:
    read = [glyph for glyph in glyphs if glyph.symbol != NOTHING]
    digits = [glyph for glyph in read if glyph.is_digit]
    boxes = np.array([glyph.box for glyph in read])
    box = np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    line = digits[len(digits) // 2].lattice.line
    line = line._replace(left=box[0], right=box[2], middle=line.middle_at(box[::2].mean()))
    account = account_for(glyphs, box)
    measures = _of_path(glyphs) | _of_digits(digits) | _of_place(digits, box) | account.measures
    text = "".join(glyph.text for glyph in read)
    return Draft(glyphs, text, box, line, cell, account.unread, account.is_struck_out, measures)


def _is_noticeable(glyph: Glyph, in_row_of_numbers: bool) -> bool:
    is_large = in_row_of_numbers or glyph.size >= NOTICEABLE * glyph.lattice.layout.digit_height
    return is_digit_sized(glyph) and (is_large or 1 - glyph.probabilities()[NOTHING] > MAYBE_READ)


def _of_path(glyphs: list[Glyph]) -> dict[str, float]:
    """How far other paths through the lattice are behind."""
    symbols = np.array([glyph.symbol for glyph in glyphs])
    probabilities = np.array([glyph.probabilities() for glyph in glyphs])
    rest = (1 - probabilities[np.arange(len(glyphs)), symbols]).clip(UNLIKELY, 1 - UNLIKELY)
    is_digit, is_skipped = symbols < POINT, symbols == NOTHING
    is_mark, marks = ~is_digit & ~is_skipped, (symbols[symbols != NOTHING] >= POINT)
    # A small piece hardly counts in its glyph's probability, though it may be a point or a 1.
    pieces = [glyph.scored.by_piece[glyph.pieces] for glyph in glyphs]
    hidden = [own[:, POINT:NOTHING].sum(axis=1).max() for own in compress(pieces, ~is_mark)]
    stray = [1 - own[:, symbol].min() for own, symbol in zip(pieces, symbols, strict=True)]
    return {
        "always": 1,
        "doubt of all": np.log(-np.log1p(-rest).sum()),
        "doubt of a digit": np.log(rest.max(where=is_digit, initial=UNLIKELY)),
        "doubt of a mark": np.log(rest.max(where=is_mark, initial=UNLIKELY)),
        "doubt of a skip": np.log(rest.max(where=is_skipped, initial=UNLIKELY)),
        "hidden mark": np.log(sum(hidden) + UNLIKELY),
        "doubt of a piece": np.log(np.max(stray, where=is_digit, initial=UNLIKELY)),
        "digits": is_digit.sum(),
        "marks": is_mark.sum(),
        "mark at an end": marks[0] or marks[-1],
    }


def _of_digits(digits: list[Glyph]) -> dict[str, float]:
    def found(name: str) -> np.ndarray:
        return np.array([getattr(g.lattice.evidence, name)[g.row] for g in digits])

    def shape(name: str) -> np.ndarray:
        return np.array([glyph.measure(name) for glyph in digits])

    far, height, bottom = np.log(found("to_digits")), shape("height"), shape("bottom")
    is_cut_one = np.array([glyph.symbol == 1 for glyph in digits]) & (shape("cut") > 0)
    dots = sum(g.lattice.terms.runs["holds a loose dot"][g.row] for g in digits)
    return {
        "furthest from digits": far.max(),
        "mean distance": far.mean(),
        "nearest to others": (far - np.log(found("to_others"))).max(),
        "most split vote": np.log(1 + UNLIKELY - found("shares").max(axis=1).min()),
        "cut": shape("cut").max(),
        "loose dots": dots,
        "loose dots, in a drawing": dots * digits[0].lattice.layout.page.found.is_drawing,
        "cut 1s": is_cut_one.sum(),
        "joined 1s": np.any(is_cut_one[1:] & is_cut_one[:-1]),
        "faintest digit": shape("strength").min(),
        "widest digit": shape("width").max(),
        "lowest digit": height.min() / height.max(),
        "raised digit": (bottom[0] - bottom[-1]) * (1 - height[-1] / height.max()),
        "smaller last two": 1 - height[-2:].max() / height[: max(1, len(height) - 2)].max(),
        "highest foot": (bottom.max() - bottom.min()) / height.max(),
        "cut by the border": shape("border").max(),
    }


def _of_place(digits: list[Glyph], box: np.ndarray) -> dict[str, float]:
    lattice = digits[0].lattice
    layout, size = lattice.layout, box[3] - box[1]
    gaps = np.diff(np.array([glyph.box[::2] for glyph in digits]).ravel())[1::2]
    return {
        "widest gap": gaps.max(initial=0) / size,
        "in a smaller line": np.log(layout.digit_height / lattice.line.height),
        "strength of its line": min(lattice.candidates.strip.strength, 1),
        "pixels of its line": np.log(size),
        "in a drawing": layout.page.found.is_drawing,
        **{f"guess: {guess.name}": layout.guess.name == guess.name for guess in SECOND},
    }
