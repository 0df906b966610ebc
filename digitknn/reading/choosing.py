"""Drafts of all guesses -> the one that is likeliest to be right, at each place of the page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitknn.reading.drafts import Draft
from digitknn.reading.model import Additive, Measures

SAME_PLACE = 0.4  # of the smaller of two boxes lies in the other
NEW_NUMBER = 0.5  # the probability that a second guess needs if the first found no number at all


class Choice(NamedTuple):
    draft: Draft
    probability: float  # that it is right
    rivals: list[tuple[Draft, float]]  # the other drafts at its place, likeliest first
    measures: dict[str, float]  # that the probability came from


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


def measures_of(drafts: Sequence[Draft], are_rivals: np.ndarray) -> Measures:
    """Each draft's own, and how it stands among its rivals."""
    own = {name: np.array([d.measures[name] for d in drafts], float) for name in drafts[0].measures}
    texts = np.array([draft.text.replace(",", ".") for draft in drafts])
    agree = (are_rivals & (texts[:, None] == texts)).sum(axis=1)
    n_rivals, widths = are_rivals.sum(axis=1), np.array([d.box[2] - d.box[0] for d in drafts])

    def among_rivals(values: np.ndarray) -> np.ndarray:
        return np.asarray((are_rivals @ values + values) / (n_rivals + 1))

    return own | {
        "guesses that agree": agree,
        "guesses that differ": n_rivals - agree,
        "share that differs": (n_rivals - agree) / (n_rivals + 1),
        "wider than its rivals": np.log(widths / among_rivals(widths)),
        "more digits than its rivals": own["digits"] - among_rivals(own["digits"]),
        "more marks than its rivals": own["marks"] - among_rivals(own["marks"]),
        "further than its rivals": own["mean distance"] - among_rivals(own["mean distance"]),
    }


def choose(views: Sequence[Sequence[Draft]], model: Additive) -> list[Choice]:
    """Non-maximum suppression. `views` has each guess's drafts, and the first guess's first."""
    drafts = [draft for view in views for draft in view]
    if not drafts:
        return []
    are_rivals = find_rivals(views)
    measures = measures_of(drafts, are_rivals)
    probabilities = 1 / (1 + np.exp(-model(measures)[:, 0].astype(float)))
    is_first = np.arange(len(drafts)) < len(views[0])
    is_open = is_first | are_rivals[:, is_first].any(axis=1)
    is_open |= (probabilities >= NEW_NUMBER) & (not is_first.any())
    order, choices = np.argsort(-probabilities, kind="stable"), []
    for n in order:
        if is_open[n]:
            is_open &= ~are_rivals[n]
            rivals = [(drafts[m], probabilities[m]) for m in order[are_rivals[n, order]]]
            own = {name: values[n] for name, values in measures.items()}
            choices.append(Choice(drafts[n], probabilities[n], rivals, own))
    return choices
