"""Reading pages: a first guess everywhere, and second guesses where that one is in doubt."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitknn.errors import InputError
from digitknn.preprocessing import Page
from digitknn.reading.accounting import is_digit_sized
from digitknn.reading.choosing import Choice, choose, is_at_any
from digitknn.reading.drafts import Unread, View, view_of
from digitknn.reading.evidence import Judge
from digitknn.reading.guesses import (
    NOTHING_ERASED,
    ONE_DIGIT,
    SECOND,
    Guess,
    Layout,
    first_layout,
    second_layout,
)
from digitknn.reading.lattices import Lattice, find_lattices
from digitknn.reading.lines import Line
from digitknn.reading.model import Model

ERASED = 0.1  # of a stroke; less is the blur of a rule that passes by
STRONG = 0.6  # of a line's typical stroke; another guess may take fainter ink for paper
ONE_DIGIT_WIDTH = 1.8  # heights; ink that is wider all together is not tried as one digit
# Characters. A longer row is always in doubt somewhere, so its probability cannot choose a guess.
LONGEST_NUMBER = 25
SAME_INK = 0.01  # two lines whose areas differ by less, and whose boxes do not, are read once

Doubts = dict[Guess, Sequence[np.ndarray]]  # for each second guess, the boxes where it is wanted
_Task = tuple[Layout, list[Line]]


class Findings(NamedTuple):
    page: Page
    choices: list[Choice]
    unread: list[Unread]  # away from any number
    views: list[View]  # of the first guess, and of those that were tried after it


class Reader(NamedTuple):
    judge: Judge
    model: Model

    def read(self, pages: Sequence[Page], pattern: re.Pattern[str] | None = None) -> list[Findings]:
        firsts = self.first_views(pages)
        seconds = self.second_views(firsts, [self._doubts(view, pattern) for view in firsts])
        return [self._findings([first, *own]) for first, own in zip(firsts, seconds, strict=True)]

    def first_views(self, pages: Sequence[Page]) -> list[View]:
        return self._views([(layout, layout.lines) for layout in map(first_layout, pages)])

    def second_views(self, firsts: Sequence[View], doubts: Sequence[Doubts]) -> list[list[View]]:
        """For each page, of the lines at its doubts."""
        tasks = list(map(_second_tasks, firsts, doubts))
        views = iter(self._views([task for own in tasks for task in own]))
        return [list(itertools.islice(views, len(own))) for own in tasks]

    def _views(self, tasks: list[_Task]) -> list[View]:
        lattices = {layout: list[Lattice]() for layout, _ in tasks}
        lines = ((layout, line) for layout, own in tasks for line in own)
        for lattice in find_lattices(self.judge, lines):
            lattices[lattice.layout].append(lattice)
        return [view_of(layout, own, self.model) for layout, own in lattices.items()]

    def _doubts(self, view: View, pattern: re.Pattern[str] | None) -> Doubts:
        if not view.drafts:
            return dict.fromkeys(SECOND, (everywhere(view.layout.page),))
        places = [(each.box, 0.0) for each in view.unread] + [
            (draft.box, probability if not pattern or pattern.fullmatch(draft.text) else 0)
            for draft, probability, _ in choose([view.drafts], self.model)
            if len(draft.text) <= LONGEST_NUMBER
        ]
        doubts = {guess: [box for box, p in places if p < guess.tried_under] for guess in SECOND}
        # However likely a draft is, its ink as a whole competes with it.
        cleaned = [d.box for d in view.drafts if d.measures["erased within"] > ERASED]
        in_parts = [d.box for d in view.drafts if len(d.glyphs) > 1 or d.measures["ink left out"]]
        always = {NOTHING_ERASED: cleaned, ONE_DIGIT: in_parts}
        return {guess: boxes + always.get(guess, []) for guess, boxes in doubts.items()}

    def _findings(self, views: list[View]) -> Findings:
        first = views[0]
        choices = choose([view.drafts for view in views], self.model)
        if not choices and first.layout.lines:  # an unsure digit says more than no answer
            lone = [view.drafts for view in views if view.layout.guess.is_one_digit]
            others = [view.drafts for view in views if not view.layout.guess.is_one_digit]
            choices = choose(lone + others, self.model) if any(lone) else []
        # What the first guess saw must not vanish because another guess won beside it.
        marks = first.unread + [
            Unread(glyph.box, draft.cell)
            for draft in first.drafts
            for glyph in draft.glyphs
            if glyph.is_digit or (is_digit_sized(glyph) and glyph.measure("strength") > STRONG)
        ]
        covered = [box for choice in choices for box in (choice.draft.box, *choice.draft.unread)]
        is_covered = is_at_any([mark.box for mark in marks], covered)
        unread = [mark for mark, hidden in zip(marks, is_covered, strict=True) if not hidden]
        return Findings(first.layout.page, choices, unread, views)


def everywhere(page: Page) -> np.ndarray:
    return np.array([0, 0, *page.ink.shape[::-1]])


def _second_tasks(first: View, doubts: Doubts) -> list[_Task]:
    tasks, seen = [], _Seen(first.layout)
    for guess, places in doubts.items():
        if not places or (guess is ONE_DIGIT and not _may_be_one_digit(first)):
            continue
        with contextlib.suppress(InputError):  # it sees too many marks, so it is no help
            if layout := second_layout(first.layout, guess):
                boxes = [_box_of(layout, line) for line in layout.lines]
                at_doubts = itertools.compress(layout.lines, is_at_any(boxes, places))
                tasks.append((layout, [line for line in at_doubts if seen.add(layout, line)]))
    return [task for task in tasks if task[1]]


def _may_be_one_digit(first: View) -> bool:
    if first.layout.guess.is_one_digit:
        return False
    boxes = np.array([draft.box for draft in first.drafts]).reshape(-1, 4)
    return not len(boxes) or np.ptp(boxes[:, ::2]) < ONE_DIGIT_WIDTH * np.ptp(boxes[:, 1::2])


def _box_of(layout: Layout, line: Line) -> np.ndarray:
    rows, columns = layout.found.window(line.members)
    return np.array([columns.start, rows.start, columns.stop, rows.stop])


class _Seen:
    """The lines that some guess has read already. Reading one again would only echo it."""

    def __init__(self, first: Layout) -> None:
        self.areas: dict[tuple[float, ...], list[int]] = {}
        for line in first.lines:
            self.add(first, line)

    def add(self, layout: Layout, line: Line) -> bool:
        """Whether it is new."""
        guess, area = layout.guess, layout.found.area[line.members].sum()
        key = *_box_of(layout, line), line.height, guess.width, guess.is_one_digit
        areas = self.areas.setdefault(key, [])
        is_new = all(abs(area - other) > SAME_INK * area for other in areas)
        areas.append(area)
        return is_new
