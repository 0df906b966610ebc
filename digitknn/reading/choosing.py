"""Drafts of all guesses -> the one that is likeliest to be right, at each place of the page."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from digitknn.reading.drafts import Draft
from digitknn.reading.model import Measures, Model

SAME_PLACE = 0.4  # of the smaller of two boxes lies in the other
NEW_NUMBER = 0.9  # the probability that a second guess needs if the first found no number at all
PLAUSIBLE = 0.03  # a less likely draft gets no say in what a pattern or a label may choose
BOXES_AT_ONCE = 256  # keeps a full page's comparisons small

Views = Sequence[Sequence[Draft]]  # each guess's drafts, and the first guess's first


class Choice(NamedTuple):
    draft: Draft
    probability: float  # that it is right
    rivals: list[tuple[Draft, float]]  # the other drafts at its place, likeliest first

    @property
    def plausible(self) -> list[tuple[Draft, float]]:
        return [(self.draft, self.probability), *(r for r in self.rivals if r[1] > PLAUSIBLE)]


def overlaps(boxes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """(boxes, others): whether the two are at the same place."""
    a, b = np.reshape(boxes, (-1, 1, 4)), np.reshape(others, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = ((each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b))
    return np.asarray(shared.prod(axis=2) > SAME_PLACE * np.minimum(*areas))


def is_at_any(boxes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    parts = np.array_split(np.reshape(boxes, (-1, 4)), len(boxes) // BOXES_AT_ONCE + 1)
    return np.concatenate([overlaps(list(part), others).any(axis=1) for part in parts])


def find_rivals(views: Views) -> np.ndarray:
    """(drafts, drafts): whether two drafts of different guesses compete for the same ink."""
    boxes, guesses = [draft.box for drafts in views for draft in drafts], _guesses(views)
    return np.asarray(overlaps(boxes, boxes) & (guesses[:, None] != guesses))


def _guesses(views: Views) -> np.ndarray:
    return np.repeat(np.arange(len(views)), [len(drafts) for drafts in views])


def own_measures(drafts: Sequence[Draft]) -> Measures:
    return {
        name: np.array([d.measures[name] for d in drafts], float) for name in drafts[0].measures
    }


def rival_measures(views: Views, log_odds: np.ndarray, rivals: np.ndarray) -> Measures:
    """How each draft stands among its rivals. Entry (i, j) is about j's guess at i's place.

    That guess may have several drafts there. It has as much say as the least likely of them, and
    less if they leave some of the place unexplained.
    """
    drafts = [draft for view in views for draft in view]
    _, starts, guesses = np.unique(_guesses(views), return_index=True, return_inverse=True)
    texts = np.array([draft.text.replace(",", ".") for draft in drafts])
    widths = np.array([draft.box[2] - draft.box[0] for draft in drafts])
    own, agree = probability_of(log_odds), texts[:, None] == texts
    weakest = np.minimum.reduceat(np.where(rivals, own, 1), starts, axis=1)[:, guesses]
    covered = np.add.reduceat(rivals * widths / widths[:, None], starts, axis=1)[:, guesses]
    says = rivals * weakest * covered.clip(max=1) ** 2
    support, opposition = (says * agree).sum(axis=1), (says * ~agree).sum(axis=1)
    return {
        "always": np.ones(len(drafts)),
        "by itself": log_odds,
        "support": support,
        "share against": opposition / (own + support + opposition),
        "strongest opponent": (says * ~agree).max(axis=1),
        "behind an opponent": ((says - says.T) * ~agree).max(axis=1),
        "narrower than an opponent": (says * (1 - widths[:, None] / widths)).max(axis=1),
    }


def probability_of(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-log_odds.astype(float))))


def choose(views: Views, model: Model) -> list[Choice]:
    needed = np.inf if any(views[:1]) else NEW_NUMBER
    return [choice for band in _bands(views) for choice in _suppress(band, model, needed)]


def _bands(views: Views) -> Iterator[Views]:
    """Drafts that share no row of the page cannot be rivals, so they are compared apart."""
    drafts = sorted((draft for view in views for draft in view), key=lambda draft: draft.box[1])
    _, tops, _, bottoms = np.reshape([draft.box for draft in drafts], (-1, 4)).T
    starts = np.flatnonzero(tops[1:] >= np.maximum.accumulate(bottoms)[:-1]) + 1
    for start, stop in pairwise([0, *starts, len(drafts)] if drafts else []):
        band = set(drafts[start:stop])
        yield [[draft for draft in view if draft in band] for view in views]


def _suppress(views: Views, model: Model, needed: float) -> list[Choice]:
    """Non-maximum suppression. Away from the first guess's drafts, one needs to be so likely."""
    drafts = [draft for view in views for draft in view]
    are_rivals, log_odds = find_rivals(views), model.drafts(own_measures(drafts))[:, 0]
    if are_rivals.any():
        among_rivals = model.rivals(rival_measures(views, log_odds, are_rivals))[:, 0]
        log_odds = np.where(are_rivals.any(axis=1), among_rivals, log_odds)
    probabilities, is_first = probability_of(log_odds), np.arange(len(drafts)) < len(views[0])
    is_open = is_first | are_rivals[:, is_first].any(axis=1) | (probabilities >= needed)
    order, choices = np.argsort(-probabilities, kind="stable"), []
    for n in order:
        if is_open[n]:
            is_open &= ~are_rivals[n]
            rivals = [(drafts[m], probabilities[m]) for m in order[are_rivals[n, order]]]
            choices.append(Choice(drafts[n], probabilities[n], rivals))
    return choices
