"""What the reader found -> a reading: each digit gets its vote, and each number its place."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from digitknn._utils.constants import MethodName
from digitknn.preprocessing import NoDigitFound
from digitknn.reading.cells import TablePage
from digitknn.reading.choosing import Choice
from digitknn.reading.costs import NOTHING
from digitknn.reading.doubt import TURNED, is_in_doubt, reason_for, rival_of
from digitknn.reading.drafts import Unread
from digitknn.reading.glyphs import Glyph
from digitknn.reading.lines import into_rows
from digitknn.reading.orientation import is_turned
from digitknn.reading.patterns import best_match
from digitknn.reading.reader import Findings, Reader
from digitknn.reading.readings import Number, Reading
from digitknn.recognition.predictions import Prediction

Vote = Callable[[list[Glyph]], list[Prediction]]  # the recognizer's, on each digit


class _Voted(NamedTuple):
    choice: Choice
    text: str
    glyphs: list[Glyph]  # its digits and marks
    digits: list[Prediction]
    reason: str | None = None  # that a pattern gives


def readings_of(
    reader: Reader,
    found: Sequence[Findings],
    vote: Vote,
    method: MethodName,
    pattern: re.Pattern[str] | None,
) -> list[Reading | NoDigitFound]:
    """All pages' digits are voted on in one batch."""
    choices = [choice for page in found for choice in page.choices]
    voted = dict(zip((c.draft for c in choices), _vote_on(choices, vote), strict=True))
    if pattern:
        voted = {draft: _matched(each, pattern, vote) for draft, each in voted.items()}
    return [
        _reading(reader, page, [voted[choice.draft] for choice in page.choices], method)
        if page.choices or isinstance(page.page, TablePage)
        else NoDigitFound()
        for page in found
    ]


def _vote_on(choices: list[Choice], vote: Vote) -> list[_Voted]:
    read = [_read(choice.draft.glyphs) for choice in choices]
    digits = [glyph for glyphs in read for glyph in glyphs if glyph.is_digit]
    predictions = dict(zip(digits, vote(digits) if digits else [], strict=True))
    return [
        _Voted(
            choice,
            "".join(str(predictions[g].digit) if g.is_digit else g.text for g in glyphs),
            glyphs,
            [predictions[glyph] for glyph in glyphs if glyph.is_digit],
        )
        for choice, glyphs in zip(choices, read, strict=True)
    ]


def _read(glyphs: list[Glyph]) -> list[Glyph]:
    return [glyph for glyph in glyphs if glyph.symbol != NOTHING]


def _matched(voted: _Voted, pattern: re.Pattern[str], vote: Vote) -> _Voted:
    """A reading that only the pattern chose is never sure."""
    if pattern.fullmatch(voted.text):
        return voted
    match = best_match(voted.choice, pattern)
    if match is None:
        return voted._replace(reason="no likely reading matches the pattern")
    text, glyphs = match[0], _read(match[1])
    digits = [glyph for glyph in glyphs if glyph.is_digit]
    predictions = [
        prediction.overruled(glyph.symbol, f"the pattern chose it over {prediction.digit}")
        for glyph, prediction in zip(digits, vote(digits), strict=True)
    ]
    reason = f"the pattern chose it over {voted.text}"
    return _Voted(voted.choice, text, glyphs, predictions, reason)


def _reading(reader: Reader, found: Findings, voted: list[_Voted], method: MethodName) -> Reading:
    page, drafts = found.page, [each.choice.draft for each in voted]
    has_doubts = found.unread or any(map(is_in_doubt, found.choices))
    turned = TURNED if has_doubts and is_turned(reader.judge, found.views[0]) else None
    if isinstance(page, TablePage):
        order = sorted(range(len(drafts)), key=lambda n: (drafts[n].cell, drafts[n].box[0]))
        rows = [(n, (drafts[n].cell or (1, 1))[0] - 1) for n in order]
    else:
        in_rows = enumerate(into_rows([draft.line for draft in drafts]))
        rows = [(n, row) for row, members in in_rows for n in members]
    numbers = [_number(reader, voted[n], row, turned) for n, row in rows]
    near = (Unread(box, draft.cell) for draft in drafts for box in draft.unread)
    unread = list(itertools.chain(near, found.unread))
    return Reading(
        method=method,
        numbers=numbers,
        unread=list(dict.fromkeys(page.in_picture(each.box) for each in unread)),
        page=page,
        table_shape=page.shape if isinstance(page, TablePage) else None,
        unread_cells=frozenset(each.cell for each in unread if each.cell),
    )


def _number(reader: Reader, voted: _Voted, row: int, turned: str | None) -> Number:
    page, draft = voted.glyphs[0].lattice.layout.page, voted.choice.draft
    places = (page.in_picture(glyph.box) for glyph in voted.glyphs if glyph.is_digit)
    digits = [replace(digit, box=box) for digit, box in zip(voted.digits, places, strict=True)]
    of_digits = (
        digit.reason if len(digits) == 1 else f"for the {digit.digit}, {digit.reason}"
        for digit in digits
        if digit.reason
    )
    of_ink = reason_for(voted.choice, voted.text, reader.model.drafts)
    is_plain = draft.is_struck_out or draft.unread  # that explains a doubtful digit too
    reason = turned or voted.reason or (of_ink if is_plain else next(of_digits, of_ink))
    boxes = np.array([glyph.box for glyph in voted.glyphs])
    box = page.in_picture(np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]))
    rival = rival_of(voted.choice, voted.text) if reason else None
    return Number(voted.text, box, reason, row, digits, draft.cell, rival)
