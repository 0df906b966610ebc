"""Drafts of all guesses -> the one that is likeliest to be right, at each place of the page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitknn.reading.drafts import Draft
from digitknn.reading.model import Measures, Model

SAME_PLACE = 0.4  # of the smaller of two boxes lies in the other
NEW_NUMBER = 0.8  # the probability that a second guess needs if the first found no number at all


class Choice(NamedTuple):
    draft: Draft
    probability: float  # that it is right
    rivals: list[tuple[Draft, float]]  # the other drafts at its place, likeliest first


def overlaps(boxes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """(boxes, others): whether the two are at the same place."""
    a, b = np.reshape(boxes, (-1, 1, 4)), np.reshape(others, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = ((each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b))
    return np.asarray(shared.prod(axis=2) > SAME_PLACE * np.minimum(*areas))


def is_at_any(boxes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    return np.asarray(overlaps(boxes, others).any(axis=1))


def find_rivals(views: Sequence[Sequence[Draft]]) -> np.ndarray:
    """(drafts, drafts): whether two drafts of different guesses compete for the same ink."""
    boxes = [draft.box for drafts in views for draft in drafts]
    guesses = np.repeat(np.arange(len(views)), [len(drafts) for drafts in views])
    return np.asarray(overlaps(boxes, boxes) & (guesses[:, None] != guesses))


def own_measures(drafts: Sequence[Draft]) -> Measures:
    return {
        name: np.array([d.measures[name] for d in drafts], float) for name in drafts[0].measures
    }


def rival_measures(drafts: Sequence[Draft], log_odds: np.ndarray, rivals: np.ndarray) -> Measures:
    """How each draft stands among its rivals. One that is unlikely by itself has little say."""
    texts = np.array([draft.text.replace(",", ".") for draft in drafts])
    own, agree = probability_of(log_odds), texts[:, None] == texts
    says = rivals * own
    support, opposition = (says * agree).sum(axis=1), (says * ~agree).sum(axis=1)
    widths = np.array([draft.box[2] - draft.box[0] for draft in drafts])
    return {
        "always": np.ones(len(drafts)),
        "by itself": log_odds,
        "support": support,
        "share against": opposition / (own + support + opposition),
        "strongest opponent": (says * ~agree).max(axis=1),
        "narrower than an opponent": (says * (1 - widths[:, None] / widths)).max(axis=1),
    }


def probability_of(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-log_odds.astype(float))))


def choose(views: Sequence[Sequence[Draft]], model: Model) -> list[Choice]:
    """Non-maximum suppression. `views` has each guess's drafts, and the first guess's first."""
    drafts = [draft for view in views for draft in view]
    if not drafts:
        return []
    are_rivals, log_odds = find_rivals(views), model.drafts(own_measures(drafts))[:, 0]
    if len(views) > 1:
        among_rivals = model.rivals(rival_measures(drafts, log_odds, are_rivals))[:, 0]
        log_odds = np.where(are_rivals.any(axis=1), among_rivals, log_odds)
    probabilities, is_first = probability_of(log_odds), np.arange(len(drafts)) < len(views[0])
    is_open = is_first | are_rivals[:, is_first].any(axis=1)
    is_open |= (probabilities >= NEW_NUMBER) & (not is_first.any())
    order, choices = np.argsort(-probabilities, kind="stable"), []
    for n in order:
        if is_open[n]:
            is_open &= ~are_rivals[n]
            rivals = [(drafts[m], probabilities[m]) for m in order[are_rivals[n, order]]]
            choices.append(Choice(drafts[n], probabilities[n], rivals))
    return choices
