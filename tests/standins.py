"""Readings with chosen doubts, so that a test of a page does not depend on the fitted model."""

from types import SimpleNamespace

import numpy as np

DIGIT_WIDTH, DIGIT_HEIGHT = 30, 40


def like(original, **changes):
    public = {name: getattr(original, name) for name in dir(original) if not name.startswith("_")}
    return SimpleNamespace(**public | changes)


def number(vote, text, left=100, top=100, reason=None, unsure_at=None, cell=None, rival=None):
    """Each digit shows the real `vote`. `unsure_at` is the index of one whose vote is unsure."""

    def box(start, stop):
        return left + DIGIT_WIDTH * start, top, left + DIGIT_WIDTH * stop, top + DIGIT_HEIGHT

    digits = [
        like(vote, digit=int(character), box=box(n, n + 1), unsure=n == unsure_at)
        for n, character in enumerate(text)
        if character.isdigit()
    ]
    return SimpleNamespace(
        text=text, box=box(0, len(text)), reason=reason, cell=cell, rival=rival, digits=digits
    )


def reading(numbers, unread=(), picture=None, region=(0, 0, 1000, 800), unsure_cells=()):
    picture = np.full((400, 500, 1), 230, np.uint8) if picture is None else picture
    return SimpleNamespace(
        numbers=numbers,
        unread=list(unread),
        unsure_cells=set(unsure_cells),
        page=SimpleNamespace(picture=picture, region=region),
    )
